"""What people leave around the data in a spreadsheet: empty rows, empty columns and a row of totals."""

from collections.abc import Generator, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.arrays import Ints
from svmq.store.formats.buffers import from_numpy, offsets, to_numpy
from svmq.store.formats.readers.header import Header
from svmq.store.formats.readers.source import PADDING, Rows, trim

_TOTAL_WORDS = {"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "totaal", "totale"}


def sheet_rows(blocks: Iterable[Rows], header: Header) -> Generator[Rows, None, None]:
    """The header's columns of the rows that hold anything."""
    held = None
    for block in blocks:
        rows = _named_columns(_without_empty_rows(block), header)
        if len(rows.columns[0]):
            if held:
                yield held
            held = rows
    if held:
        # Rejected rather than dropped, since a customer could bear that name.
        if _ends_with_totals(held.columns):
            held.faults[len(held.columns[0]) - 1] = "the last row looks like a row of totals"
        yield held


def _without_empty_rows(rows: Rows) -> Rows:
    """A row of dashes is a ruled line, and as empty as a row of spaces."""
    length = len(rows.columns[0])
    empty: Ints = np.arange(length)
    for column in rows.columns:
        cells = column if len(empty) == length else column.take(from_numpy(empty))
        empty = empty[np.diff(offsets(pc.utf8_ltrim(cells, characters=PADDING + "-"))) == 0]
        if not len(empty):
            return rows
    keep = np.ones(length, bool)
    keep[empty] = False
    keep[list(rows.faults)] = True
    moved_to = np.cumsum(keep) - 1
    return Rows(
        [column.filter(from_numpy(keep)) for column in rows.columns],
        {int(moved_to[position]): cause for position, cause in rows.faults.items()},
    )


def _named_columns(rows: Rows, header: Header) -> Rows:
    for position in sorted(set(range(header.width)) - set(header.positions)):
        lengths = to_numpy(pc.binary_length(trim(rows.columns[position])), np.int32)
        for row in np.flatnonzero(lengths).tolist():
            rows.faults.setdefault(row, f"cell {position + 1} holds a value, but its column has no name")
    return Rows([rows.columns[position] for position in header.positions], rows.faults)


def _ends_with_totals(columns: list[pa.Array]) -> bool:
    for column in columns:
        if last := column[-1].as_py().strip(PADDING):
            return last.casefold().rstrip(": ") in _TOTAL_WORDS and last not in trim(column[:-1]).to_pylist()
    return False
