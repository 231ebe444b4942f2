"""The SVM's dual problem, with the bias, optimality gap and certificate of a candidate solution.

For rows x_i with signs y_i and bounds C_i, write c_i = y_i alpha_i. The problem is to

    maximise   W(c) = y.c - c.(K + R)c / 2
    such that  lower_i <= c_i <= upper_i  and  sum_i c_i = 0.

Under the hinge loss c_i lies between 0 and y_i C_i, and R is zero. Under the squared hinge it only has to
keep the sign of y_i, and R is diagonal with R_ii = 1 / (2 C_i).

The gradient is g = y - (K + R)c. A row can *rise* while c_i is below its upper bound and *fall* while it is
above its lower one. The KKT gap is the highest g that can rise less the lowest g that can fall, and c is
optimal when that is not positive.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.parts.kernel.solver.solution import Certificate
from svmq.core.specs.loss import Loss


@dataclass(frozen=True)
class Dual:
    """The problem above. Every array has an entry for each variable, whose kernel row is in `rows`."""

    rows: Ints
    signs: Floats
    bounds: Floats
    loss: Loss
    lower: Floats
    upper: Floats
    ridge: Floats

    @classmethod
    def of(cls, rows: Ints, signs: Floats, bounds: Floats, loss: Loss) -> Self:
        limits = bounds if loss == "hinge" else np.full(len(rows), np.inf)
        ridge = np.zeros(len(rows)) if loss == "hinge" else 0.5 / bounds
        lower, upper = np.where(signs > 0, 0.0, -limits), np.where(signs > 0, limits, 0.0)
        return cls(rows, signs, bounds, loss, lower, upper, ridge)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def is_hard_margin(self) -> bool:
        return bool(np.isinf(self.bounds).all())

    def admits_a_multiple_of(self, coefs: Floats) -> bool:
        """Return whether some positive multiple of `coefs` is feasible."""
        return bool((self.signs * coefs >= 0).all() and abs(coefs.sum()) <= 1e-12 * np.abs(coefs).sum())

    def balance(self, coefs: Floats) -> None:
        """Restore a sum of zero, in place, after rounding at a far greater scale has upset it."""
        positive, negative = coefs[self.signs > 0].sum(), -coefs[self.signs < 0].sum()
        coefs[self.signs > 0] *= negative / positive if positive else 1
        coefs[self.signs < 0] *= positive > 0

    def has_run_away(self, coefs: Floats) -> bool:
        """Return whether the ridge term far outweighs y.c, which happens only if c.Kc is negative."""
        return bool(np.sum(self.ridge * coefs**2) > 4 * np.abs(coefs).sum())

    def is_free(self, coefs: Floats, variables: Ints | slice = slice(None)) -> Mask:
        return (self.lower[variables] < coefs[variables]) & (coefs[variables] < self.upper[variables])

    def gap(self, coefs: Floats, gradient: Floats) -> float:
        highest, lowest = self._extremes(coefs, gradient)
        return highest - lowest

    def _extremes(self, coefs: Floats, gradient: Floats) -> tuple[float, float]:
        """Return the highest gradient that can rise and the lowest that can fall."""
        highest = np.where(coefs < self.upper, gradient, -np.inf).max()
        return float(highest), float(np.where(coefs > self.lower, gradient, np.inf).min())

    def bias(self, coefs: Floats, gradient: Floats) -> float:
        """Return the mean gradient of the free rows, which lie on the margin, or else the gap's middle."""
        free = self.is_free(coefs)
        return float(gradient[free].mean()) if free.any() else sum(self._extremes(coefs, gradient)) / 2

    def shortfalls(self, coefs: Floats, gradient: Floats) -> Floats:
        """Return how far each row falls short of a margin of 1. It is negative for a row beyond it."""
        return self.signs * (gradient + self.ridge * coefs - self.bias(coefs, gradient))

    def squared_norm(self, coefs: Floats, gradient: Floats) -> float:
        """Return c.(K + R)c."""
        return float(np.sum(coefs * (self.signs - gradient)))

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
            objective=float(np.abs(coefs).sum()) - squared_norm / 2,
            primal_objective=primal,
            kkt_gap=max(gap, 0.0),
            worst_violation=worst,
            iterations=iterations,
            converged=gap < tol,
            support_vectors=support_vectors,
        )
