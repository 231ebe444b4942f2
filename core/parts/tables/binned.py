"""A job's rows after binning. They are binned once, and every fit of lookup tables reads the same bytes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.compute.threads import Crew
from svmq.core.data.table import Table
from svmq.core.parts.tables.bins import CODE, Binner
from svmq.core.parts.tables.tables import Axis, Scheme, Tables

_SCORED_AT_ONCE = 16_384


def bin_shard(binner: Binner, table: Table) -> Array:
    """Return each row's bin in each column, shaped (columns, rows), in one byte each if they all fit."""
    most = max(shape.size for shape in binner.shapes)
    return binner.bins(table).astype(np.uint8 if most <= 256 else CODE, copy=False)


@dataclass(frozen=True)
class BinnedShards:
    """All of a job's rows in order, as `bin_shard` made them. The arrays may be read-only maps of files.

    If the shards were made with a finer binner, `sources` has what `Binner.recoding_to` gave.
    """

    binner: Binner
    shards: Sequence[Array]
    sources: Sequence[tuple[int, Ints]] | None = None

    def through(self, coarser: Binner) -> Self:
        """Read the same bytes as fewer columns or coarser bins."""
        assert self.sources is None
        return type(self)(coarser, self.shards, self.binner.recoding_to(coarser))

    @cached_property
    def starts(self) -> Ints:
        """Give the first row of each shard, and then the number of rows."""
        return np.cumsum([0, *(shard.shape[1] for shard in self.shards)])

    def codes(self, scheme: Scheme, rows: Ints) -> Array:
        """Return the scheme's codes of `rows`, which must be sorted, shaped (codes, rows)."""
        # Imported here so that planning a job does not load Numba.
        from svmq.core.parts.tables.loops import recode

        out = scheme.new_codes(len(rows), self.shards[0].dtype)
        edges, recoding = np.searchsorted(rows, self.starts), self._reading(scheme).recoding
        for at in np.flatnonzero(np.diff(edges)).tolist():
            shard = self.shards[at].view()
            shard.flags.writeable = False  # Numba would compile the loop again for a writable array.
            within = rows[edges[at] : edges[at + 1]] - self.starts[at]
            recode(*recoding, shard, within, out, edges[at])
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

    def _reading(self, scheme: Scheme) -> Scheme:
        """Give the scheme's axes in terms of the stored columns and bins."""
        if self.sources is None:
            return scheme
        sources = ((axis, *self.sources[axis.column]) for axis in scheme.axes)
        return Scheme([Axis(column, axis.merged[bins]) for axis, column, bins in sources], [])
