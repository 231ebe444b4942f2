"""A job's rows after binning. They are binned once, and every fit of lookup tables reads the same bytes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.compute.threads import Crew
from svmq.core.data.examples import Examples
from svmq.core.data.table import Table
from svmq.core.parts.tables.bins import CODE, Binner
from svmq.core.parts.tables.tables import Axis, Scheme, Tables
from svmq.core.specs.jobs import FitSpec

_SCORED_AT_ONCE = 16_384


def choose_bins(spec: FitSpec, sample: Examples, threads: int = 1) -> Binner:
    """Choose every column's bins from a sample of the rows. No label is read."""
    return Binner.fit(sample.table, sample.weights, spec.special_among(sample.table), threads=threads)


def bin_shard(binner: Binner, table: Table) -> Array:
    """Return each row's bin in each column, shaped (columns, rows), in one byte each if they all fit."""
    most = max(shape.size for shape in binner.shapes)
    return binner.bins(table).astype(np.uint8 if most <= 256 else CODE, copy=False)


@dataclass(frozen=True)
class BinnedShards:
    """All of a job's rows in order, as `bin_shard` made them. The arrays may be read-only maps of files."""

    binner: Binner
    shards: Sequence[Array]

    @cached_property
    def starts(self) -> Ints:
        """Give the first row of each shard, and then the number of rows."""
        return np.cumsum([0, *(shard.shape[1] for shard in self.shards)])

    def codes(self, scheme: Scheme, rows: Ints) -> Array:
        """Return the scheme's codes of `rows`, which must be sorted, shaped (codes, rows)."""
        # Imported here so that planning a job does not load Numba.
        from svmq.core.parts.tables.loops import recode

        out = scheme.new_codes(len(rows), self.shards[0].dtype)
        edges = np.searchsorted(rows, self.starts)
        for at in np.flatnonzero(np.diff(edges)).tolist():
            shard = self.shards[at].view()
            shard.flags.writeable = False  # Numba would compile the loop again for a writable array.
            within = rows[edges[at] : edges[at + 1]] - self.starts[at]
            recode(*scheme.recoding, shard, within, out, edges[at])
        return scheme.crossed(out)

    def take(self, rows: Ints) -> Array:
        """Return the bins of `rows`, which must be sorted, shaped (columns, rows)."""
        own = [Axis(at, np.arange(shape.size)) for at, shape in enumerate(self.binner.shapes)]
        return self.codes(Scheme(own, []), rows)

    def margins(self, tables: Tables, rows: Ints, crew: Crew) -> Floats:
        """Return the margins of `rows`, which must be sorted."""
        out = np.full(len(rows), tables.bias)

        def add(first: int) -> None:
            block = slice(first, first + _SCORED_AT_ONCE)
            tables.scheme.add_lookups(self.codes(tables.scheme, rows[block]), tables.values, out[block])

        crew.map(add, range(0, len(rows), _SCORED_AT_ONCE))
        return out
