"""An estimate of the objective's Hessian, which preconditions the solver and counts degrees of freedom.

Most coefficients are decided mainly by their prior, and the diagonal is enough for them. The few hundred that
the data decide most firmly (capacity.py defines their *hold*) are also correlated from table to table, so
they get a dense block, estimated from a sample of rows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from svmq.core.arrays import Floats, Ints
from svmq.core.parts.tables.objective import Rows
from svmq.core.parts.tables.space import Space

LARGEST_BLOCK = 384
SAMPLED_ROWS = 6_000
LEAST_HOLD = 0.5


@dataclass(frozen=True)
class Curvature:
    """The Hessian of the loss without the prior.

    `own` is its diagonal, and `correlations` is its normalised block among the `strong` coefficients.
    """

    own: Floats
    strong: Ints
    correlations: Floats

    @classmethod
    def at(cls, space: Space, fitted: Rows, coefs: Floats, variances: Floats) -> Self:
        """Estimate the Hessian at `coefs`, whose prior variances are `variances`."""
        codes, (_, curvatures) = fitted.codes, fitted.derivatives(space, coefs)
        own = space.correlate(codes, curvatures, squared=True)
        holds = own * variances
        held = np.flatnonzero(holds > LEAST_HOLD)
        strong = np.sort(held[np.argsort(-holds[held], kind="stable")[:LARGEST_BLOCK]])
        rows, amounts = _sample(curvatures)
        features = space.features(strong, codes[:, rows])
        features *= np.sqrt(amounts / (amounts.max() or 1)).astype(np.float32)
        products = (features @ features.T).astype(np.float64)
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
        if len(block):
            half = np.tril(lapack.dpotri(lapack.dpotrf(block, lower=True)[0], lower=True)[0])
            block = (half + np.tril(half, -1).T) * np.outer(scales, scales)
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
        out[self.strong] = self.block @ vector[self.strong]
        return out


def _sample(curvatures: Floats) -> tuple[Ints, Floats]:
    """Sample rows systematically in proportion to their curvature, and return them with their weights."""
    if len(curvatures) <= SAMPLED_ROWS:
        return np.arange(len(curvatures)), curvatures
    running = np.cumsum(curvatures)
    marks = (np.arange(SAMPLED_ROWS) + 0.5) / SAMPLED_ROWS * running[-1]
    rows, counts = np.unique(np.searchsorted(running, marks), return_counts=True)
    return rows, counts.astype(np.float64)
