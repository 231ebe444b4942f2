"""The sides that tables are made of: a column's own cells, and coarser ones for its pairs and triples."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from svmq.core.arrays import Floats, sum_by
from svmq.core.parts.tables.bins import ColumnBins
from svmq.core.parts.tables.kernels import Basis, rank_places
from svmq.core.parts.tables.tables import Axis

MOST_CROSSED_NAMES = 255
_PLACED_BY_EFFECT = 0.4


@dataclass(frozen=True)
class Side:
    """An axis, with the training share of each of its cells and the place of each ordered one."""

    axis: Axis
    shares: Floats
    places: Floats

    @classmethod
    def own(cls, column: int, shape: ColumnBins, shares: Floats) -> Self:
        return cls(Axis(column, np.arange(shape.size)), shares, rank_places(shares[: shape.ordered]))

    @cached_property
    def basis(self) -> Basis:
        return Basis.of(self.shares, self.places)

    def coarser(self, effects: Floats, most: int) -> Self:
        """Of a column's own side. Its cells are spent where `effects`, its own table, moves."""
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
        return type(self)(Axis(self.axis.column, merged), sum_by(merged, shares), means)

    def _commonest_names(self) -> Self:
        """The rest share the last cell."""
        order = np.argsort(-self.shares, kind="stable")
        kept = np.sort(order[: min(MOST_CROSSED_NAMES, np.count_nonzero(self.shares))])
        merged = np.full(len(self.shares), len(kept))
        merged[kept] = np.arange(len(kept))
        return type(self)(Axis(self.axis.column, merged), sum_by(merged, self.shares), self.places)


def travel(effects: Floats) -> Floats:
    """How much of their rising and falling some tables have done by each cell: from 0 to 1, unless flat."""
    moved = np.r_[0, np.cumsum(np.abs(np.diff(np.atleast_2d(effects))).sum(axis=0))]
    return np.asarray(moved / (moved[-1] or 1))
