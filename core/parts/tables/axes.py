"""The axes of tables during training: a column's own bins, and coarser ones for its pairs and triples."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from svmq.core.arrays import Floats, sum_by
from svmq.core.parts.tables.bins import ColumnBins
from svmq.core.parts.tables.kernels import Basis, rank_places
from svmq.core.parts.tables.tables import Axis

MOST_CROSSED_NAMES = 255
_PLACED_BY_EFFECT = 0.4


@dataclass(frozen=True)
class TrainingAxis(Axis):
    """An axis with each bin's share of the training rows, and each ordered bin's place between 0 and 1."""

    shares: Floats
    places: Floats
    basis: Basis = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "basis", Basis.of(self.shares, self.places))

    @classmethod
    def own(cls, column: int, shape: ColumnBins, shares: Floats) -> Self:
        """Make the axis of a column's own table, in which no bins are merged."""
        return cls(column, np.arange(shape.size), shares, rank_places(shares[: shape.ordered]))

    def coarser(self, effects: Floats, most: int) -> Self:
        """Merge a column's own axis into at most `most` ranges, finest where its `effects` change most."""
        ordered, shares = len(self.places), self.shares
        if not ordered:
            return self._commonest_names()
        places = self.places
        if (moved := travel(effects[:ordered]))[-1] > 0:
            places = (1 - _PLACED_BY_EFFECT) * places + _PLACED_BY_EFFECT * moved
        ranges = np.arange(ordered)
        if ordered > most:
            ranges = np.unique((places * most).astype(np.int64), return_inverse=True)[1]
        merged = np.r_[ranges, ranges[-1] + 1 + np.arange(len(shares) - ordered)]
        some = shares[:ordered] + 1e-12
        means = sum_by(ranges, places * some) / sum_by(ranges, some)
        return type(self)(self.column, merged, sum_by(merged, shares), means)

    def _commonest_names(self) -> Self:
        """Give each of the commonest categories its own bin, and merge the rest into the last bin."""
        order = np.argsort(-self.shares, kind="stable")
        kept = np.sort(order[: min(MOST_CROSSED_NAMES, np.count_nonzero(self.shares))])
        merged = np.full(len(self.shares), len(kept))
        merged[kept] = np.arange(len(kept))
        return type(self)(self.column, merged, sum_by(merged, self.shares), self.places)


def travel(effects: Floats) -> Floats:
    """Return the share of the effects' total variation that lies before each bin (zeros if flat)."""
    moved = np.r_[0, np.cumsum(np.abs(np.diff(np.atleast_2d(effects))).sum(axis=0))]
    return np.asarray(moved / (moved[-1] or 1))
