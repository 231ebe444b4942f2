"""The SVM's dual problem, with the bias, optimality gap and certificate of a candidate solution.

Each row x_i has a target y_i, a bound C_i and one signed coefficient c_i. The problem is to

    maximise   W(c) = y.c - epsilon sum_i |c_i| - c.(K + R)c / 2
    such that  lower_i <= c_i <= upper_i  and  sum_i c_i = 0.

In classification y_i is a sign, epsilon is zero, and c_i = y_i alpha_i has the sign of y_i. In regression c_i
has either sign. It stands for LIBSVM's pair alpha_i - alpha*_i, of which one is always zero at the optimum.

Under the hinge loss |c_i| is at most C_i, and R is zero. Under the squared loss it has no limit, and R is
diagonal with R_ii = 1 / (2 C_i).

The gradient of the smooth terms is g = y - (K + R)c. A row can *rise* while c_i is below its upper bound and
*fall* while it is above its lower one. Its slope is g - epsilon above zero, and g + epsilon below. The KKT
gap is the highest slope that can rise less the lowest that can fall, and c is optimal when that is not
positive.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.parts.kernel.solver.box import Box
from svmq.core.parts.kernel.solver.solution import Certificate
from svmq.core.specs.loss import Loss


@dataclass(frozen=True)
class Dual:
    """The problem above. Every array has an entry for each variable, whose kernel row is in `rows`.

    The `targets` are measured from `origin`, which therefore belongs to the bias. `unit` is their usual size.
    """

    rows: Ints
    targets: Floats
    bounds: Floats
    loss: Loss
    box: Box
    ridge: Floats
    origin: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(
        cls, rows: Ints, targets: Floats, bounds: Floats, loss: Loss, epsilon: float | None = None
    ) -> Self:
        """Pose a regression or, if `epsilon` is None, a classification whose targets are signs."""
        limits = bounds if loss == "hinge" else np.full(len(rows), np.inf)
        ridge = np.zeros(len(rows)) if loss == "hinge" else 0.5 / bounds
        if epsilon is None:
            box = Box(np.where(targets > 0, 0.0, -limits), np.where(targets > 0, limits, 0.0), 0.0)
            return cls(rows, targets, bounds, loss, box, ridge)
        # The coefficients sum to zero, so centring changes only the rounding that an offset would cause.
        origin = float(np.median(targets))
        box, unit = Box(-limits, limits, float(epsilon)), float(np.abs(targets - origin).mean())
        return cls(rows, targets - origin, bounds, loss, box, ridge, origin, unit)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def is_hard_margin(self) -> bool:
        return bool(np.isinf(self.bounds).all())

    @property
    def greatest_pull(self) -> float:
        """This is about the largest that a coefficient can get, in the targets' `unit`."""
        return float(self.bounds.max()) / ((self.unit or 1.0) if self.loss == "hinge" else 1.0)

    def admits_a_multiple_of(self, coefs: Floats) -> bool:
        """Return whether some positive multiple of `coefs` is feasible."""
        signs_fit = ((coefs <= 0) | (self.box.upper > 0)) & ((coefs >= 0) | (self.box.lower < 0))
        return bool(signs_fit.all() and abs(coefs.sum()) <= 1e-12 * np.abs(coefs).sum())

    def balance(self, coefs: Floats) -> None:
        """Restore a sum of zero, in place, after rounding at a far greater scale has upset it."""
        positive, negative = coefs[self.targets > 0].sum(), -coefs[self.targets < 0].sum()
        coefs[self.targets > 0] *= negative / positive if positive else 1
        coefs[self.targets < 0] *= positive > 0

    def linear_term(self, coefs: Floats, variables: Ints | slice = slice(None)) -> float:
        """Return y.c - epsilon sum_i |c_i|, over the `variables`."""
        coefs = coefs[variables]
        return float(np.sum(self.targets[variables] * coefs - self.box.epsilon * np.abs(coefs)))

    def has_run_away(self, coefs: Floats) -> bool:
        """Return whether the ridge term far outweighs the linear one, which means that c.Kc is negative."""
        return bool(np.sum(self.ridge * coefs**2) > 4 * np.abs(self.targets * coefs).sum())

    def gap(self, coefs: Floats, gradient: Floats) -> float:
        highest, lowest = self._extremes(coefs, gradient)
        return highest - lowest

    def _extremes(self, coefs: Floats, gradient: Floats) -> tuple[float, float]:
        """Return the highest slope that can rise and the lowest that can fall."""
        highest = (gradient + self.box.rise_offsets(coefs)).max()
        return float(highest), float((gradient - self.box.fall_offsets(coefs)).min())

    def bias(self, coefs: Floats, gradient: Floats) -> float:
        """Return the mean slope of the free rows, which lie on the margin, or else the gap's middle."""
        if not (free := self.box.is_free(coefs)).any():
            return sum(self._extremes(coefs, gradient)) / 2
        return float((gradient[free] - self.box.epsilon * np.sign(coefs[free])).mean())

    def shortfalls(self, coefs: Floats, gradient: Floats) -> Floats:
        """Return how far each row falls short of a margin of 1, or lies outside the tube of width epsilon.

        It is negative for a row that has room to spare.
        """
        residuals = gradient + self.ridge * coefs - self.bias(coefs, gradient)
        too_low = np.where(self.box.upper > 0, residuals, -np.inf)
        return np.maximum(too_low, np.where(self.box.lower < 0, -residuals, -np.inf)) - self.box.epsilon

    def squared_norm(self, coefs: Floats, gradient: Floats) -> float:
        """Return c.(K + R)c."""
        return float(np.sum(coefs * (self.targets - gradient)))

    def certify(
        self, coefs: Floats, gradient: Floats, tol: float, iterations: int, support_vectors: int
    ) -> Certificate:
        gap = self.gap(coefs, gradient)
        violations = np.maximum(self.shortfalls(coefs, gradient), 0)
        worst = float(violations.max())
        squared_norm = self.squared_norm(coefs, gradient)
        regulariser = (squared_norm - float(np.sum(self.ridge * coefs**2))) / 2

        soft = np.isfinite(self.bounds)
        losses = violations if self.loss == "hinge" else violations**2
        primal = regulariser + float(np.sum(self.bounds[soft] * losses[soft]))
        if self.is_hard_margin:
            # No violation is allowed, so the feasible point is this one stretched until there is none.
            primal = regulariser / (1 - worst) ** 2 if worst < 1 else np.inf
        return Certificate(
            objective=self.linear_term(coefs) - squared_norm / 2,
            primal_objective=primal,
            kkt_gap=max(gap, 0.0),
            worst_violation=worst,
            iterations=iterations,
            converged=gap < tol,
            support_vectors=support_vectors,
        )
