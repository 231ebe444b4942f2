"""The small kernel on one axis, as features with their prior variances.

    a number's ranges    a straight line in the rank, plus -|s - t|, which makes the table a random walk
    names                equality. Gaps and special values are names beside a number's ranges

Each is centred on the training shares, so that a pair's table holds only what its columns do together. The
features are the kernel's eigenvectors under those shares: they are uncorrelated, and have unit variance.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from svmq.core.arrays import Floats, Ints

# With more names than this, centring gains nothing, and each name is a feature by itself.
MOST_CENTRED_NAMES = 32


class Part(IntEnum):
    """A column's own table learns a weight for each of these."""

    LINE = 0
    WALK = 1
    NAMES = 2


@dataclass(frozen=True)
class Basis:
    """`vectors` is (cells, features), or None for the identity. Each part's `variances` sum to 1."""

    vectors: Floats | None
    variances: Floats
    parts: Ints

    @classmethod
    def of(cls, shares: Floats, places: Floats) -> Self:
        """`places` are those of the ordered cells, which come first."""
        if np.count_nonzero(shares) < 2:  # Nothing varies, but the loops need a feature.
            return cls(np.zeros((len(shares), 1)), np.ones(1), np.array([Part.NAMES]))
        if not len(places) and np.count_nonzero(shares) > MOST_CENTRED_NAMES:
            return cls(None, np.ones(len(shares)), np.full(len(shares), Part.NAMES))
        # To the kernel on names, all of a number's ranges are one name.
        names = np.maximum(np.arange(len(shares)), len(places) - 1)
        pieces = {Part.NAMES: _eigenvectors((names[:, None] == names).astype(float), shares, 0.5)}
        if np.count_nonzero(ordered := shares[: len(places)]) > 1:
            line = _eigenvectors(np.outer(places, places), ordered / ordered.sum(), 1 / 12)
            walk = _eigenvectors(-np.abs(places[:, None] - places), ordered / ordered.sum(), 2 / 15, line[0])
            for part, (vectors, variances) in {Part.LINE: line, Part.WALK: walk}.items():
                padded = np.pad(vectors / np.sqrt(ordered.sum()), [(0, len(shares) - len(places)), (0, 0)])
                pieces[part] = padded, variances * ordered.sum()
        return cls(
            np.hstack([vectors for vectors, _ in pieces.values()]),
            np.concatenate([variances for _, variances in pieces.values()]),
            np.concatenate([np.full(len(variances), part) for part, (_, variances) in pieces.items()]),
        )

    @property
    def rank(self) -> int:
        return len(self.variances)


def _eigenvectors(
    kernel: Floats, shares: Floats, usual: float, without: Floats | None = None
) -> tuple[Floats, Floats]:
    """Of the kernel less the constant and the features `without`. A cell with no rows gets values too.

    The variances sum to 1, unless the kernel varies less than is `usual`: a rare flag is not blown up.
    """
    known = np.ones((len(shares), 1)) if without is None else np.column_stack([np.ones(len(shares)), without])
    for _ in range(2):
        kernel = (kernel - known @ ((known.T * shares) @ kernel)).T
    roots = np.sqrt(shares)
    variances, vectors = np.linalg.eigh(roots[:, None] * kernel * roots)
    kept = np.flatnonzero(variances > max(1e-8 * variances[-1], 1e-13))[::-1]
    variances = variances[kept]
    return (kernel * roots) @ vectors[:, kept] / variances, variances / max(variances.sum(), usual)


def rank_places(shares: Floats) -> Floats:
    """Each ordered cell's quantile, averaged with its place among the cells."""
    quantiles = (np.cumsum(shares) - shares / 2) / (shares.sum() or 1)
    return np.asarray((quantiles + (np.arange(len(shares)) + 0.5) / len(shares)) / 2)
