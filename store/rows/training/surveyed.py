"""Drawing the rows on which a training file's columns are chosen: one shard's worth, from all over it."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa

from svmq.core.data.sampling import even_sample
from svmq.core.limits import MAX_SHARD_ROWS
from svmq.core.specs.reading import Layout
from svmq.store.formats.cells.columns import stack_rows, take_cells

MOST_CELLS, MOST_BYTES = 3_000_000, 80_000_000


@dataclass
class SurveyedRows:
    """The sample so far, which does not depend on how the file is cut into chunks.

    `seen` of the wanted rows have been offered, and one in every `stride` of them is kept in `tables`. The
    stride doubles whenever long cells make the sample too large.
    """

    layout: Layout
    seen: int = 0
    stride: int = 1
    tables: list[pa.Table] = field(default_factory=list)

    def __post_init__(self) -> None:
        most = min(MAX_SHARD_ROWS, MOST_CELLS // len(self.layout.columns))
        self._wanted = even_sample(self.layout.rows, most)
        self._bytes = sum(table.nbytes for table in self.tables)

    @classmethod
    def of(cls, whole: pa.Table, layout: Layout) -> Self:
        sample = cls(layout)
        sample.add(sample.wanted_from(whole, 0))
        return sample

    def wanted_from(self, chunk: pa.Table, start: int) -> pa.Table:
        """Take the wanted rows from a chunk that begins at row `start` of the file."""
        here = self._wanted[slice(*self._wanted.searchsorted([start, start + len(chunk)]))]
        return chunk if len(here) == len(chunk) else take_cells(chunk, here - start)

    def add(self, wanted: pa.Table) -> None:
        """Add what `wanted_from` gave for the next chunk."""
        kept = np.arange(-self.seen % self.stride, len(wanted), self.stride)
        self.tables.append(wanted if self.stride == 1 else take_cells(wanted, kept))
        self.seen += len(wanted)
        self._bytes += self.tables[-1].nbytes
        while self._bytes > MOST_BYTES and len(whole := self.table()) > 1:
            half = take_cells(whole, np.arange(0, len(whole), 2))
            self.tables, self.stride, self._bytes = [half], 2 * self.stride, half.nbytes

    def table(self) -> pa.Table:
        return stack_rows(self.tables, len(self.layout.columns))
