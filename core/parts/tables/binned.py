"""A job's rows after binning. They are binned once, and every fit of lookup tables reads the same bytes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from svmq.core.arrays import Array, Ints
from svmq.core.data.examples import Examples
from svmq.core.data.table import Table
from svmq.core.data.training_rows import TrainingRows
from svmq.core.parts.tables.bins import CODE, Binner
from svmq.core.specs.jobs import FitSpec

ROWS_FOR_CUTS = 50_000


def choose_bins(spec: FitSpec, sample: Examples) -> Binner:
    """Choose every column's bins from a sample of the rows. No label is read."""
    return Binner.fit(sample.table, sample.weights, spec.special_among(sample.table))


def bin_shard(binner: Binner, table: Table) -> Array:
    """Return each row's bin in each column, shaped (columns, rows), in one byte each if they all fit."""
    most = max(shape.size for shape in binner.shapes)
    return binner.bins(table).astype(np.uint8 if most <= 256 else CODE, copy=False)


@dataclass(frozen=True)
class BinnedShards:
    """All of a job's rows in order, as `bin_shard` made them. The arrays may be read-only maps of files."""

    binner: Binner
    shards: Sequence[Array]

    @classmethod
    def of(cls, spec: FitSpec, rows: TrainingRows) -> Self:
        """Choose the bins and bin every row, in memory."""
        sample, _ = rows.sample(rows.folds.training_rows(None), ROWS_FOR_CUTS)
        binner = choose_bins(spec, sample)
        return cls(binner, [bin_shard(binner, table) for table in rows.shards(np.arange(len(rows)))])

    @cached_property
    def starts(self) -> Ints:
        """Give the first row of each shard, and then the number of rows."""
        return np.cumsum([0, *(shard.shape[1] for shard in self.shards)])

    def take(self, rows: Ints) -> Array:
        """Return the bins of `rows`, which must be sorted, shaped (columns, rows)."""
        out, edges = np.empty((len(self.binner.shapes), len(rows)), CODE), np.searchsorted(rows, self.starts)
        for shard, start, first, last in zip(self.shards, self.starts, edges, edges[1:], strict=False):
            out[:, first:last] = shard.take(rows[first:last] - start, axis=1)
        return out
