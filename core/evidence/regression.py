"""A ridge regression that chooses its own penalties from the rows that it is fitted on.

The coefficients fall into groups, and those of one group share a Gaussian prior. Its variance moves to
where the marginal likelihood is highest (MacKay, 1992), so no held-out row has a say in it.

It shares its solver and its estimate of the Hessian with the lookup tables.
"""

from dataclasses import dataclass

import numpy as np

from svmq.core.arrays import Array, Floats, Ints, sum_by
from svmq.core.compute.threads import Crew
from svmq.core.evidence.design import Design
from svmq.core.parts.tables.curvature import Curvature, Inverse
from svmq.core.parts.tables.descent import Descent
from svmq.core.parts.tables.newton import SampledNewton

TUNING_ROUNDS, STEPS_IN_A_ROUND, MOST_STEPS = 4, 6, 100
_LONGEST_STRIDE = 2.0
PROBES, PROBE_STEPS = 2, 6
# A group's initial variance acts as a prior with this many degrees of freedom, which stabilises a group that
# has few of its own.
_FIRST_DOF = 0.2
# A descent ends with the first step that gains less than this share of the objective.
_TUNING_TOLERANCE, _TOLERANCE = 3e-4, 1e-5
_LEAST_DISPERSION = 1e-3
_INTERCEPT_VARIANCE = 1e4  # In effect, the intercept has no penalty.


@dataclass(frozen=True)
class _EachOutput:
    """Preconditions every output's coefficients with the same inverse."""

    inverse: Inverse

    def times(self, vector: Floats) -> Floats:
        return self.inverse.times(vector.reshape(-1, len(self.inverse.diagonal))).ravel()

    def scale(self, step: Floats, turn: Floats) -> float:
        return float(step @ turn / (turn @ self.times(turn)))


class Regression:
    """A weighted multinomial regression. A weight of 1 is one row, and only `outputs` have coefficients."""

    dispersion = 1.0

    def __init__(self, design: Design, truth: Ints, weights: Floats, outputs: list[int]) -> None:
        self._design, self._weights = design, weights
        self._targets: Array = truth == np.array(outputs)[:, None]
        rates = (self._targets @ weights / weights.sum()).clip(1e-9, 1 - 1e-9)
        self._intercepts = np.zeros((len(outputs), design.width))
        self._intercepts[:, 0] = np.log(rates / (1 - rates) if len(outputs) == 1 else rates)

    def choose_variances(self, groups: Ints, first: Floats) -> tuple[Floats, Floats]:
        """Give each column's prior variance, starting from its group's `first`. The intercept has neither.

        Also give how far the coefficients moved from the best intercepts, to start another fit from.
        """
        sizes, variances = np.bincount(groups, minlength=len(first)), first
        descent = Descent(self._measure, self._intercepts.ravel())
        for done in range(TUNING_ROUNDS):
            priors = np.append(_INTERCEPT_VARIANCE, variances[groups])
            # The Hessian only preconditions, and changes little once the first round has moved the margins.
            if done < 2:
                hessian = self._hessian(descent.coefs, priors)
            inverse = hessian.inverse(priors)
            coefs = self._descend(descent, priors, inverse, STEPS_IN_A_ROUND, _TUNING_TOLERANCE)
            norms = sum_by(groups, (coefs[:, 1:] ** 2).mean(axis=0), len(first))
            dof = sum_by(groups, self._degrees_of_freedom(coefs, priors, inverse)[1:], len(first)).clip(0)
            wanted = (norms + _FIRST_DOF * first) / (dof + _FIRST_DOF)
            # MacKay's update converges slowly when the coefficients are poorly determined, so lengthen it.
            strides = np.clip(sizes / (dof + _FIRST_DOF), 1, _LONGEST_STRIDE)
            variances = variances * (wanted / variances) ** np.where(dof > 1, strides, 1)
        return variances[groups], coefs - self._intercepts

    def fit(self, variances: Floats, moved: Floats | float = 0.0) -> Floats:
        """Give a row of coefficients for each output."""
        descent = Descent(self._measure, (self._intercepts + moved).ravel())
        priors = np.append(_INTERCEPT_VARIANCE, variances)
        inverse = self._hessian(descent.coefs, priors).inverse(priors)
        return self._descend(descent, priors, inverse, MOST_STEPS, _TOLERANCE)

    def _descend(self, descent: Descent, priors: Floats, inverse: Inverse, steps: int, tol: float) -> Floats:
        descent.set_prior(np.tile(priors, len(self._targets)), _EachOutput(inverse))
        for _ in range(steps):
            if descent.step() <= tol * descent.objective:
                break
        return descent.coefs.reshape(self._intercepts.shape)

    def _predict(self, coefs: Floats) -> tuple[Floats, Floats]:
        """Return each row's loss, and each output's probabilities. A lone output is against a margin of 0."""
        margins, lone = self._design.times(coefs.reshape(self._intercepts.shape)), len(self._targets) == 1
        top = margins.max(axis=0, initial=0 if lone else -np.inf)
        odds = np.exp(margins - top)
        total = odds.sum(axis=0) + (np.exp(-top) if lone else 0)
        return np.log(total) + top - (margins * self._targets).sum(axis=0), odds / total

    def _measure(self, coefs: Floats) -> tuple[float, Floats]:
        losses, fitted = self._predict(coefs)
        gradient = self._design.transposed_times((fitted - self._targets) * self._weights)
        return float(losses @ self._weights), gradient.ravel()

    def _curvatures(self, coefs: Floats) -> Floats:
        """Return the second derivative of each row's loss, as the mean over the outputs."""
        _, fitted = self._predict(coefs)
        return np.asarray((fitted * (1 - fitted)).mean(axis=0) * self._weights)

    def _hessian(self, coefs: Floats, priors: Floats) -> Curvature:
        curvatures = self._curvatures(coefs)
        own = self._design.transposed_times(curvatures[None], squared=True)[0]
        return Curvature.of_features(self._design.take, own, curvatures, priors, Crew())

    def _degrees_of_freedom(self, coefs: Floats, priors: Floats, inverse: Inverse) -> Floats:
        """Estimate the degrees of freedom of each coefficient, which are only meant to be summed.

        They are one less the ratio of its posterior variance to its prior's. The `inverse` misses most of the
        correlations among very many levels, so random probes measure its error (Hutchinson, 1990).
        """
        design, curvatures, roots = self._design, self._curvatures(coefs), np.sqrt(priors)

        def curve(vector: Floats) -> Floats:
            return np.asarray(design.transposed_times(curvatures * design.times(vector[None]))[0])

        exact = SampledNewton(curve, 1 / priors, inverse, PROBE_STEPS)
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (PROBES, design.width)) / roots
        errors = [probe * (exact.times(probe) - inverse.times(probe)) for probe in probes]
        return np.asarray(1 - inverse.diagonal / priors - np.mean(errors, axis=0))


class LeastSquares(Regression):
    """A weighted linear regression of standardised targets.

    Choosing the variances also estimates the `dispersion`, by which they must be divided for another fit.
    """

    def __init__(self, design: Design, targets: Floats, weights: Floats) -> None:
        self._design, self._weights, self._targets = design, weights, targets[None]
        self._intercepts = np.zeros((1, design.width))
        self._intercepts[0, 0] = np.average(targets, weights=weights)

    def choose_variances(self, groups: Ints, first: Floats) -> tuple[Floats, Floats]:
        _, moved = super().choose_variances(groups, first)
        losses, _ = self._predict(self._intercepts + moved)
        self.dispersion = max(2 * float(np.average(losses, weights=self._weights)), _LEAST_DISPERSION)
        noisy = LeastSquares(self._design, self._targets[0], self._weights / self.dispersion)
        return Regression.choose_variances(noisy, groups, first)

    def _predict(self, coefs: Floats) -> tuple[Floats, Floats]:
        margins = self._design.times(coefs.reshape(self._intercepts.shape))
        return (margins[0] - self._targets[0]) ** 2 / 2, margins

    def _curvatures(self, coefs: Floats) -> Floats:
        return self._weights
