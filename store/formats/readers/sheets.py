"""Cleaning up what people leave around a sheet's data: empty rows, empty columns and a row of totals."""

from collections.abc import Generator, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.arrays import Ints
from svmq.store.formats.buffers import from_numpy, joined_bytes, offsets, scalar, to_mask, to_numpy
from svmq.store.formats.cells.columns import cell_texts
from svmq.store.formats.cells.decimals import mark_of
from svmq.store.formats.readers.header import Header, is_a_word_for_totals
from svmq.store.formats.readers.source import PADDING, Rows, check_blank_lines, trim

_REPEATED_HEADER = "Skipped the lines that repeat the header."


def sheet_rows(
    blocks: Iterable[Rows], header: Header, name: str, ends: bool = True
) -> Generator[Rows, None, None]:
    """Yield the rows that hold anything, with only the columns that the header names.

    `ends` says whether the sheet's last row is among these.
    """
    held, seen, kept = None, 0, 0
    for block in blocks:
        rows = _without_headers(_named_columns(_without_empty_rows(block), header), header)
        seen, kept = seen + len(block.columns[0]), kept + len(rows.columns[0])
        check_blank_lines(seen - kept, kept, name)
        if len(rows.columns[0]):
            if held:
                yield held
            held = rows
    if held:
        # The row is marked as faulty rather than dropped, since a customer could be named "Total".
        if ends and _ends_with_totals(held.columns, header):
            held.faults[len(held.columns[0]) - 1] = "the last row looks like a row of totals"
        yield held


def _without_empty_rows(rows: Rows) -> Rows:
    """Drop the rows that hold only spaces or dashes. A row of dashes is a ruled line."""
    if any(
        (column.type == pa.int64() or mark_of(column.type)) and not column.null_count
        for column in rows.columns
    ):
        return rows
    length = len(rows.columns[0])
    empty: Ints = np.arange(length)
    for column in rows.columns:
        cells = cell_texts(column if len(empty) == length else column.take(from_numpy(empty)))
        empty = empty[np.diff(offsets(pc.utf8_ltrim(cells, characters=PADDING + "-"))) == 0]
        if not len(empty):
            return rows
    return _without(rows, empty)


def _without_headers(rows: Rows, header: Header) -> Rows:
    """Drop the rows that repeat the header, as happens where files were joined end to end."""
    if len(header.names) < 2:  # A lone cell could be a value.
        return rows
    repeats: Ints = np.arange(len(rows.columns[0]))
    named = [
        pair for pair in zip(rows.columns, header.names, strict=True) if pair[1] not in header.index_columns
    ]
    if any(column.type != pa.string() and name.strip("-0123456789.,") for column, name in named):
        return rows
    for column, name in named:
        if name.encode() not in joined_bytes(column := cell_texts(column)):
            return rows
        repeats = repeats[to_mask(pc.equal(trim(column.take(from_numpy(repeats))), scalar(name)))]
    if len(repeats) and _REPEATED_HEADER not in header.notes:
        header.notes.append(_REPEATED_HEADER)
    return _without(rows, repeats)


def _without(rows: Rows, dropped: Ints) -> Rows:
    keep = np.ones(len(rows.columns[0]), bool)
    keep[dropped] = False
    keep[list(rows.faults)] = True
    moved_to = np.cumsum(keep) - 1
    return Rows(
        [column.filter(from_numpy(keep)) for column in rows.columns],
        {int(moved_to[position]): cause for position, cause in rows.faults.items()},
    )


def _named_columns(rows: Rows, header: Header) -> Rows:
    for position in sorted(set(range(header.width)) - set(header.positions)):
        lengths = to_numpy(pc.binary_length(trim(cell_texts(rows.columns[position]))), np.int32)
        for row in np.flatnonzero(lengths).tolist():
            rows.faults.setdefault(row, f"cell {position + 1} holds a value, but its column has no name")
    return Rows([rows.columns[position] for position in header.positions], rows.faults)


def _ends_with_totals(columns: list[pa.Array], header: Header) -> bool:
    for column in columns:
        if last := cell_texts(column[-1:])[0].as_py().strip(PADDING):
            return is_a_word_for_totals(last) and last not in header.ordinary_totals
    return False
