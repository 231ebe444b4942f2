"""The rows of one fit, as a selection from the job's binned rows. They are read a block at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.compute.threads import Crew
from svmq.core.data.weights import WeightTotals
from svmq.core.parts.tables import loops
from svmq.core.parts.tables.axes import TrainingAxis
from svmq.core.parts.tables.binned import BinnedShards
from svmq.core.parts.tables.bins import ColumnBins
from svmq.core.parts.tables.objective import integer_scale
from svmq.core.parts.tables.tables import Axis, Scheme

# A block spans this many of the job's rows, or fewer if it would pass this many cells.
BLOCK_ROWS, BLOCK_CELLS = 32_768, 4_000_000


@dataclass(frozen=True)
class FittedRows:
    """The rows of `binned` that are `used`. Every other array has an entry for each of the job's rows.

    `truth` indexes `class_weights`, which multiply the `weights`. Blocks are fixed ranges of the job's rows,
    so that no sum depends on where a shard ends.
    """

    binned: BinnedShards
    used: Mask
    truth: Ints
    weights: Floats
    class_weights: Floats
    groups: Ints | None = None
    crew: Crew = field(default_factory=Crew)

    @property
    def shapes(self) -> Sequence[ColumnBins]:
        return self.binned.binner.shapes

    @property
    def blocks(self) -> range:
        return range(math.ceil(len(self.used) / self._block_rows))

    def rows_of(self, block: int) -> Ints:
        first = block * self._block_rows
        return first + np.flatnonzero(self.used[first : first + self._block_rows])

    def weights_of(self, rows: Ints) -> Floats:
        weights = self.weights[rows]
        if (self.class_weights != 1).any():
            weights *= self.class_weights.take(self.truth[rows])
        return weights

    @cached_property
    def totals(self) -> WeightTotals:
        def of_block(block: int) -> WeightTotals:
            rows = self.rows_of(block)
            return WeightTotals.of(self.truth[rows], self.weights_of(rows), len(self.class_weights))

        return reduce(WeightTotals.plus, self.crew.map(of_block, self.blocks))

    @cached_property
    def background(self) -> list[Floats]:
        """For each column, this is the weighted share of the rows in each bin."""
        own = Scheme(
            [Axis(at, np.arange(shape.size)) for at, shape in enumerate(self.shapes)],
            [(at,) for at in range(len(self.shapes))],
        )
        scale = integer_scale(self.totals.sums.sum())

        def add_up(blocks: Iterator[int]) -> Ints:
            sums, places = np.zeros(own.starts[-1], np.int64), loops.new_places()
            for rows in map(self.rows_of, blocks):
                amounts = (self.weights_of(rows) * scale).astype(np.int64)
                loops.add_histograms(own.addresses, self.binned.codes(own, rows), 0, amounts, places, sums)
            return sums

        sums = reduce(np.add, self.crew.share(add_up, self.blocks))
        return np.split(sums / sums[: own.starts[1]].sum(), own.starts[1:-1])

    @cached_property
    def axes(self) -> list[TrainingAxis]:
        """Each column has an axis of its own, in which no bins are merged."""
        columns = list(zip(range(len(self.shapes)), self.shapes, self.background, strict=True))
        return self.crew.map(lambda column: TrainingAxis.own(*column), columns, len(self.blocks))

    @property
    def _block_rows(self) -> int:
        return min(BLOCK_ROWS, math.ceil(BLOCK_CELLS / len(self.shapes)))
