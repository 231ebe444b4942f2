"""An estimate of the objective's Hessian, which preconditions the solver and counts degrees of freedom.

Most coefficients are decided mainly by their prior, and the diagonal is enough for them. The few hundred that
the data decide most firmly (capacity.py defines their *hold*) are also correlated from table to table, so
they get a dense block, estimated from a sample of rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Self, TypeAlias

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.compute.threads import Crew
from svmq.core.parts.tables.objective import Rows
from svmq.core.parts.tables.space import Space

LARGEST_BLOCK = 384
SAMPLED_ROWS = 6_000
LEAST_HOLD = 0.5
_ROWS_PER_PIECE = 750
_FEATURES_PER_THREAD = 250_000
_SMALLEST_SPLIT = 48

Features: TypeAlias = Callable[[Ints, Ints, Array], Array]
"""A function that gives some features' values at some rows, times each row's scale, as (features, rows)."""


@dataclass(frozen=True)
class Curvature:
    """The Hessian of the loss without the prior.

    `own` is its diagonal, and `correlations` is its normalised block among the `strong` coefficients.
    """

    own: Floats
    strong: Ints
    correlations: Floats

    @classmethod
    def at(cls, space: Space, fitted: Rows, curvatures: Floats, variances: Floats) -> Self:
        """Estimate the Hessian from each row's second derivative and each coefficient's prior variance."""

        def features(chosen: Ints, rows: Ints, scales: Array) -> Array:
            return space.features(chosen, fitted.codes.take(rows, axis=1), scales)

        own = fitted.correlate(space, curvatures, squared=True)
        return cls.of_features(features, own, curvatures, variances, fitted.crew)

    @classmethod
    def of_features(
        cls, features: Features, own: Floats, curvatures: Floats, variances: Floats, crew: Crew
    ) -> Self:
        """Do the same for any linear model, given the Hessian's diagonal."""
        holds = own * variances
        held = np.flatnonzero(holds > LEAST_HOLD)
        strong = np.sort(held[np.argsort(-holds[held], kind="stable")[:LARGEST_BLOCK]])
        rows, amounts = _sample(curvatures)
        scales = np.sqrt(amounts / (amounts.max() or 1)).astype(np.float32)

        def multiply(first: int) -> Array:
            piece = slice(first, first + _ROWS_PER_PIECE)
            values = features(strong, rows[piece], scales[piece])
            return np.asarray(values @ values.T)

        firsts, work = range(0, len(rows), _ROWS_PER_PIECE), len(strong) * len(rows)
        pieces = crew.map(multiply, firsts, work // _FEATURES_PER_THREAD)
        products = reduce(np.add, pieces).astype(np.float64)
        sizes = np.sqrt(products.diagonal() + 1e-8)  # A feature may be zero in every sampled row.
        # The correlations are shrunk slightly, so that rounding and sampling cannot make the block singular.
        trust = 0.9999 if len(rows) == len(curvatures) else 0.999
        correlations = trust * products / sizes / sizes[:, None]
        np.fill_diagonal(correlations, 1)
        return cls(own, strong, correlations)

    def inverse(self, variances: Floats) -> "Inverse":
        """Add the prior's curvature to the Hessian, and invert the sum."""
        diagonal = 1 / (self.own + 1 / variances)
        roots, scales = np.sqrt(self.own[self.strong]), np.sqrt(diagonal[self.strong])
        block = self.correlations * np.outer(roots * scales, roots * scales)
        np.fill_diagonal(block, 1)
        block = _invert(block) * np.outer(scales, scales)
        diagonal[self.strong] = block.diagonal()
        return Inverse(diagonal, self.strong, block)


@dataclass(frozen=True)
class Inverse:
    """The inverse Hessian, which approximates the coefficients' posterior covariance."""

    diagonal: Floats
    strong: Ints
    block: Floats

    def times(self, vector: Floats) -> Floats:
        out = self.diagonal * vector
        out[..., self.strong] = vector[..., self.strong] @ self.block
        return out

    def scale(self, step: Floats, turn: Floats) -> float:
        return float(step @ turn / (turn @ self.times(turn)))


def _invert(matrix: Floats) -> Floats:
    """Invert a positive definite matrix by halves, through the Schur complement of the first.

    Nearly all the work is then in products, which makes this three times as quick as `np.linalg.inv`.
    """
    if len(matrix) <= _SMALLEST_SPLIT:
        return np.asarray(np.linalg.inv(matrix), np.float64)
    half, out = len(matrix) // 2, np.empty_like(matrix)
    first, cross = _invert(matrix[:half, :half]), matrix[:half, half:]
    solved = first @ cross
    out[half:, half:] = second = _invert(matrix[half:, half:] - cross.T @ solved)
    out[:half, half:] = corner = -solved @ second
    out[half:, :half], out[:half, :half] = corner.T, first - corner @ solved.T
    return out


def _sample(curvatures: Floats) -> tuple[Ints, Floats]:
    """Sample rows systematically in proportion to their curvature, and return them with their weights."""
    if len(curvatures) <= SAMPLED_ROWS:
        return np.arange(len(curvatures)), curvatures
    running = np.cumsum(curvatures)
    marks = (np.arange(SAMPLED_ROWS) + 0.5) / SAMPLED_ROWS * running[-1]
    rows, counts = np.unique(np.searchsorted(running, marks), return_counts=True)
    return rows, counts.astype(np.float64)
