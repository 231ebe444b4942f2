"""The range of each coefficient, and the kink that regression's term epsilon |c| puts at zero."""

from typing import NamedTuple, Self

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask


class Box(NamedTuple):
    """Coefficients lie between `lower` and `upper`, and each unit of their size costs `epsilon`.

    With an `epsilon` above zero a coefficient can rest at zero, just as it can at a bound.
    """

    lower: Floats
    upper: Floats
    epsilon: float

    def take(self, variables: Ints) -> Self:
        return type(self)(self.lower[variables], self.upper[variables], self.epsilon)

    def is_free(self, coefs: Floats) -> Mask:
        inside = (self.lower < coefs) & (coefs < self.upper)
        return inside & (coefs != 0) if self.epsilon else inside

    def rise_offsets(self, coefs: Floats) -> Floats:
        """Return what to add to the gradient g to get the gain from rising. It is -inf at the bound."""
        return np.where(coefs < self.upper, np.where(coefs < 0, self.epsilon, -self.epsilon), -np.inf)

    def fall_offsets(self, coefs: Floats) -> Floats:
        """Return what to add to -g to get the gain from falling. It is -inf at the bound."""
        return np.where(coefs > self.lower, np.where(coefs > 0, self.epsilon, -self.epsilon), -np.inf)

    def smooth_range(self, coefs: Floats) -> tuple[Floats, Floats]:
        """Return how far down and up each coefficient can go without meeting a bound or the kink."""
        if not self.epsilon:
            return self.lower, self.upper
        return np.where(coefs < 0, self.lower, 0.0), np.where(coefs > 0, self.upper, 0.0)
