"""The prior on one axis of a table: a small kernel over its bins, written as features with variances.

    ordered bins      a straight line in the rank, plus -|s - t|, which makes the table a random walk
    unordered bins    equality. These *names* are categories, missing values and special values

Each kernel is centred on the training shares, so that a pair's table holds only the interaction of its
columns. The features are the kernel's eigenvectors under those shares: they are uncorrelated, and have unit
variance.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from svmq.core.arrays import Floats, Ints, sum_by

# A column with more categories than this is simply one-hot encoded, since centring would gain nothing.
MOST_CENTRED_NAMES = 32
_LEAST_VARIANCE = 1e-13


class Component(IntEnum):
    """The kernels that are summed on one axis. A column's own table learns a weight for each."""

    LINE = 0
    WALK = 1
    NAMES = 2


@dataclass(frozen=True)
class Basis:
    """The features of one axis, each with its prior variance and the component that it belongs to.

    `vectors` is (bins, features), or None for the identity. Each component's `variances` sum to about 1.
    """

    vectors: Floats | None
    variances: Floats
    components: Ints

    @classmethod
    def of(cls, shares: Floats, places: Floats) -> Self:
        """Build the basis from each bin's share of the rows and the `places` of the leading, ordered bins."""
        if np.count_nonzero(shares) < 2:  # Nothing varies, but the loops need a feature.
            return cls(np.zeros((len(shares), 1)), np.ones(1), np.array([Component.NAMES]))
        if not len(places) and np.count_nonzero(shares) > MOST_CENTRED_NAMES:
            return cls.one_hot(len(shares))
        # The equality kernel treats all the ordered bins of a numeric column as a single category.
        names = np.maximum(np.arange(len(shares)) - max(len(places) - 1, 0), 0)
        vectors, variances = _eigenvectors(np.eye(names[-1] + 1), sum_by(names, shares), 0.5)
        pieces = {Component.NAMES: (vectors[names], variances)}
        if np.count_nonzero(ordered := shares[: len(places)]) > 1:
            total = ordered.sum()
            line = _line(places, ordered / total, 1 / 12)
            walk = _eigenvectors(-np.abs(places[:, None] - places), ordered / total, 2 / 15, line[0])
            for component, (vectors, variances) in {Component.LINE: line, Component.WALK: walk}.items():
                padded = np.zeros((len(shares), len(variances)))
                padded[: len(places)] = vectors / np.sqrt(total)
                pieces[component] = padded, variances * total
        return cls(
            np.hstack([vectors for vectors, _ in pieces.values()]),
            np.concatenate([variances for _, variances in pieces.values()]),
            np.concatenate(
                [np.full(len(variances), component) for component, (_, variances) in pieces.items()]
            ),
        )

    @classmethod
    def one_hot(cls, size: int) -> Self:
        return cls(None, np.ones(size), np.full(size, Component.NAMES))

    @property
    def rank(self) -> int:
        return len(self.variances)


def _line(places: Floats, shares: Floats, usual: float) -> tuple[Floats, Floats]:
    """Return what `_eigenvectors` would for the product of places, which has only one."""
    centred = (places - shares @ places)[:, None]
    variances = shares @ centred**2
    kept = variances > _LEAST_VARIANCE
    return centred[:, kept] / np.sqrt(variances[kept]), variances[kept] / max(variances[0], usual)


def _eigenvectors(
    kernel: Floats, shares: Floats, usual: float, without: Floats | None = None
) -> tuple[Floats, Floats]:
    """Return a kernel's eigenvectors and variances, after projecting out the constant and `without`.

    A bin with no rows gets values too. The variances are scaled to sum to 1, unless the kernel varies less
    than is `usual`, so that a rare flag is not magnified.
    """
    known = np.ones((len(shares), 1)) if without is None else np.column_stack([np.ones(len(shares)), without])
    for _ in range(2):
        kernel = (kernel - known @ ((known.T * shares) @ kernel)).T
    roots = np.sqrt(shares)
    variances, vectors = np.linalg.eigh(roots[:, None] * kernel * roots)
    kept = np.flatnonzero(variances > max(1e-8 * variances[-1], _LEAST_VARIANCE))[::-1]
    variances = variances[kept]
    return (kernel * roots) @ vectors[:, kept] / variances, variances / max(variances.sum(), usual)


def rank_places(shares: Floats) -> Floats:
    """Place each ordered bin between 0 and 1, halfway between its quantile and its relative index."""
    quantiles = (np.cumsum(shares) - shares / 2) / (shares.sum() or 1)
    return np.asarray((quantiles + (np.arange(len(shares)) + 0.5) / len(shares)) / 2)
