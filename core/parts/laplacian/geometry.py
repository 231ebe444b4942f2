"""The distance between binned rows, which is learned from the fitted lookup tables.

A number's bins lie further apart where its table changes most, and the column is weighted by its share of the
margin's variance. A gap or a special value lies at the mean, and 1 further from every ordinary value. Unequal
categories are 2 apart, as their indicators would be.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from svmq.core.arrays import Array, Floats
from svmq.core.checked_arrays import checked_by_column, checked_shares
from svmq.core.data.encoded import Encoded
from svmq.core.parts.tables.axes import travel
from svmq.core.parts.tables.bins import ColumnBins
from svmq.core.parts.tables.kernels import rank_places
from svmq.core.parts.tables.predictor import TablesPredictor

# A column's weight is its variance to this power. At 0 all columns would count alike.
EMPHASIS = 0.3
MISMATCH = 2.0
# Distances are whole numbers of steps that fit in 16 bits. Learning leaves some room for its own rounding.
MOST_STEPS, _MOST_STEPS_LEARNED = 65_535, 55_000


@dataclass(frozen=True)
class Geometry:
    """Holds, for each column, its bins' `positions` on a line and their `shares` of the training rows.

    A category's positions follow its table. They serve only to cut regions, and play no part in distances.
    """

    shapes: Sequence[ColumnBins]
    positions: Sequence[Floats]
    shares: Sequence[Floats]

    @classmethod
    def learn(cls, predictor: TablesPredictor) -> Self:
        """Categories keep their usual distance, so a number's weight is relative to their mean."""
        shapes, shares = predictor.binner.shapes, predictor.background
        variances = sum(
            each.scheme.by_column(each.scheme.variances(each.values, each.scheme.shares(shares)))
            for each in predictor.tables
        )
        emphases = (np.asarray(variances) + 1e-12) ** EMPHASIS
        named = [not shape.ordered for shape in shapes]
        emphases /= emphases[named].mean() if any(named) else emphases.max()
        positions = []
        for column, shape in enumerate(shapes):
            effects = np.array([each.scheme.table(each.values, column) for each in predictor.tables])
            positions.append(emphases[column] * _line_up(effects, shape.ordered, shares[column]))
        # A step over 1 would round a gap's distance away, so the numbers shrink to fit instead.
        step = cls(shapes, positions, shares).step(_MOST_STEPS_LEARNED)
        return cls(shapes, [np.rint(each / step) * min(1, step) for each in positions], shares)

    def step(self, most: int = MOST_STEPS) -> float:
        """Give the least power of two of which no distance between two rows is over `most`."""
        with np.errstate(over="ignore"):
            furthest = sum(np.ptp(values) for _, values in self.numbers) + MISMATCH * len(self.categories)
        return float(np.exp2(np.ceil(np.log2(max(furthest, 1) / most))))

    @cached_property
    def numbers(self) -> list[tuple[int, Floats]]:
        """List the numeric coordinates, each as its column and its value in each bin."""
        found = []
        for column, (size, ordered) in enumerate(self.shapes):
            if ordered:
                found.append((column, self.positions[column]))
                if self._has_gaps(column):
                    found.append((column, (np.arange(size) >= ordered).astype(np.float64)))
        return found

    @cached_property
    def categories(self) -> list[int]:
        return [column for column, shape in enumerate(self.shapes) if not shape.ordered]

    def encode(self, bins: Array) -> Encoded:
        """Give the rows, whose `bins` are shaped (columns, rows), as the solver takes them."""
        numbers = np.empty((bins.shape[1], len(self.numbers)))
        for (column, values), out in zip(self.numbers, numbers.T, strict=True):
            out[:] = values[bins[column]]
        codes = bins[self.categories].T.astype(np.int32, order="C")
        return Encoded(numbers, codes, tuple(self.shapes[column].size for column in self.categories))

    @cached_property
    def natural_gamma(self) -> float:
        """This is 1 over the mean distance between two training rows."""
        spread = sum(
            MISMATCH * (1 - np.sum(shares**2))
            if not self.shapes[column].ordered
            else np.sum(self._distances(column) * shares * shares[:, None])
            for column, shares in enumerate(self.shares)
        )
        return 1 / float(spread) if spread > 1e-9 else 1.0

    def mean_factors(self, column: int, gamma: float, shares: Floats) -> Floats:
        """Give each bin's mean factor of the kernel in this column, against bins drawn by their `shares`."""
        if not self.shapes[column].ordered:
            return np.asarray(shares + (1 - shares) * np.exp(-gamma * MISMATCH))
        return np.asarray((np.exp(-gamma * self._distances(column)) * shares).sum(axis=1))

    def to_arrays(self) -> dict[str, Array]:
        return {"bin_positions": np.concatenate(self.positions), "bin_shares": np.concatenate(self.shares)}

    @classmethod
    def from_arrays(cls, shapes: Sequence[ColumnBins], arrays: Mapping[str, Array]) -> Self:
        sizes = [shape.size for shape in shapes]
        positions = checked_by_column(arrays, "bin_positions", sizes)
        return cls(shapes, positions, checked_shares(arrays, "bin_shares", sizes))

    def _has_gaps(self, column: int) -> bool:
        return bool(self.shares[column][self.shapes[column].ordered :].any())

    def _distances(self, column: int) -> Floats:
        """Give the distance between each two bins of a number."""
        positions, (size, ordered) = self.positions[column], self.shapes[column]
        is_gap = (np.arange(size) >= ordered) & self._has_gaps(column)
        return np.asarray(np.abs(positions - positions[:, None]) + (is_gap != is_gap[:, None]))


def _line_up(effects: Floats, ordered: int, shares: Floats) -> Floats:
    """Give a column's standardised positions, from each output's table of its `effects`."""
    if not ordered:
        return _standardised(max(effects, key=lambda each: np.sum(each**2 * shares)), shares)
    positions, known = np.zeros(len(shares)), shares[:ordered]
    if known.any():
        ranks, moves = (
            _standardised(each, known) for each in (rank_places(known), travel(effects[:, :ordered]))
        )
        positions[:ordered] = _standardised(ranks + moves, known)
    return positions


def _standardised(values: Floats, shares: Floats) -> Floats:
    centred = values - np.average(values, weights=shares)
    deviation = np.sqrt(np.average(centred**2, weights=shares))
    return np.asarray(centred / (deviation if deviation > 1e-9 else np.inf))
