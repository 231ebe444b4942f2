"""The three families of a regression, as in a generalised linear model (McCullagh and Nelder, 1989).

Each has its canonical link, so a loss's slope in the margin is the mean less the target, and its curvature is
the variance function. No distribution is assumed beyond that (quasi-likelihood). Targets here have no unit.
"""

import math
from abc import ABC, abstractmethod

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.specs.loss import LinkName

_TINY = 1e-12
# The exponential of a larger margin could overflow once it has its unit.
LARGEST_EXPONENT = 100.0
_MOST_STEPS, _CLOSE_ENOUGH = 32, 1e-7


class Family(ABC):
    @abstractmethod
    def means(self, margins: Floats) -> Floats: ...

    @abstractmethod
    def margin_of(self, mean: float) -> float: ...

    @abstractmethod
    def variances(self, means: Floats) -> Floats:
        """Give how a target's variance grows with its mean, up to one factor: the dispersion."""

    @abstractmethod
    def losses(self, margins: Floats, targets: Floats) -> Floats: ...

    @abstractmethod
    def least_losses(self, targets: Floats) -> Floats:
        """Give the loss of a perfect prediction. What a loss has above this is half the deviance."""

    def shift_to(self, mean: float, margins: Floats, weights: Floats) -> float:
        """Find what must be added to all the margins for their predictions to have this weighted `mean`."""
        shift, shares = 0.0, weights / weights.sum()
        for _ in range(_MOST_STEPS):
            means = self.means(margins + shift)
            step = float((mean - (shares * means).sum()) / (shares * self.variances(means)).sum())
            # Newton's method converges for these families if no step is over 1.
            shift += min(1, max(-1, step))
            if abs(step) < _CLOSE_ENOUGH:
                break
        return shift


class _Normal(Family):
    def means(self, margins: Floats) -> Floats:
        return margins

    def margin_of(self, mean: float) -> float:
        return mean

    def variances(self, means: Floats) -> Floats:
        return np.ones_like(means)

    def losses(self, margins: Floats, targets: Floats) -> Floats:
        return (margins - targets) ** 2 / 2

    def least_losses(self, targets: Floats) -> Floats:
        return np.zeros_like(targets)


class _Binomial(Family):
    def means(self, margins: Floats) -> Floats:
        return np.asarray((1 + np.tanh(margins / 2)) / 2)

    def margin_of(self, mean: float) -> float:
        return math.log(max(mean, _TINY) / max(1 - mean, _TINY))

    def variances(self, means: Floats) -> Floats:
        return np.maximum(means * (1 - means), _TINY)

    def losses(self, margins: Floats, targets: Floats) -> Floats:
        return np.asarray(np.maximum(margins, 0) + np.log1p(np.exp(-np.abs(margins))) - targets * margins)

    def least_losses(self, targets: Floats) -> Floats:
        return -_times_own_log(targets) - _times_own_log(1 - targets)


class _Poisson(Family):
    def means(self, margins: Floats) -> Floats:
        return np.exp(np.minimum(margins, LARGEST_EXPONENT))

    def margin_of(self, mean: float) -> float:
        return math.log(max(mean, _TINY))

    def variances(self, means: Floats) -> Floats:
        return np.maximum(means, _TINY)

    def losses(self, margins: Floats, targets: Floats) -> Floats:
        return self.means(margins) - targets * margins

    def least_losses(self, targets: Floats) -> Floats:
        return targets - _times_own_log(targets)


def _times_own_log(values: Floats) -> Floats:
    return np.asarray(values * np.log(np.maximum(values, 1e-300)))


FAMILIES: dict[LinkName, Family] = {"identity": _Normal(), "logit": _Binomial(), "log": _Poisson()}
