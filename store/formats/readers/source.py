"""The open file and the batches of rows that every format's reader returns."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.errors import UnreadableError
from svmq.core.specs.reading import MAX_BLANK_LINES, MAX_CELL_BYTES, MAX_COLUMNS, InputFormat
from svmq.store.formats.buffers import from_numpy, offsets, strings

# Spaces of every width, and the invisible characters that exports and pasted text leave around a value.
PADDING = " \t\n\r\v\f\0\xa0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
# A batch of this many rows is stored as one chunk, with no copying.
BATCH_ROWS = 25_000
_SHOWN_CHARACTERS = 40


class Rows(NamedTuple):
    """A batch of consecutive rows. `faults` gives the cause for each faulty row, by its position."""

    columns: list[pa.Array]
    faults: dict[int, str]


@dataclass
class Description:
    """What is known of a table besides its rows. It is complete only once they have all been read."""

    columns: Sequence[str]
    _: KW_ONLY
    notes: list[str] = field(default_factory=list)
    # These columns stored numbers as numbers, so a point in them is known to be a decimal point.
    typed_columns: set[int] = field(default_factory=set)
    # Whether to assume that 1.000 has a decimal point. It is False for formats that are just as common in
    # countries where that means a thousand, such as CSV with semicolons.
    favours_point: bool = True
    sparse_width: int = 0
    index_columns: Sequence[str] = ()
    category_columns: Sequence[str] = ()
    format: InputFormat = "csv"
    last_line_ended: bool = True


@dataclass
class Source(Description):
    """An open file."""

    rows: Generator[Rows, None, None]
    # In a piece of a CSV file, these last lines begin a row that the next piece may end.
    unfinished: str = ""


def check_column_count(count: int, name: str) -> None:
    if count > MAX_COLUMNS:
        raise UnreadableError(f"{name} has more than {MAX_COLUMNS:,} columns, which is the limit.")


def check_blank_lines(blank: int, rows: int, name: str) -> None:
    if blank > MAX_BLANK_LINES + 10 * rows:
        raise UnreadableError(f"{name} is nearly all blank lines, of which the limit is {MAX_BLANK_LINES:,}.")


def within_limit(cells: pa.Array, column: str, faults: dict[int, str]) -> pa.Array:
    """Add a fault for each oversized cell, and keep only its start."""
    if cells.get_total_buffer_size() <= MAX_CELL_BYTES:
        return cells
    oversized = np.diff(offsets(cells)) > MAX_CELL_BYTES
    if not oversized.any():
        return cells
    for position in np.flatnonzero(oversized).tolist():
        faults[position] = f'column "{column}" holds a cell over the limit of {MAX_CELL_BYTES:,} bytes'
    return pc.if_else(from_numpy(oversized), pc.utf8_slice_codeunits(cells, 0, _SHOWN_CHARACTERS), cells)


def fault_column(faults: Mapping[int, str], length: int) -> pa.Array:
    if not faults:
        return pa.nulls(length, pa.string())
    picks = np.full(length, len(faults))
    picks[list(faults)] = np.arange(len(faults))
    causes = pa.concat_arrays([strings(list(faults.values())), pa.nulls(1, pa.string())])
    return causes.take(from_numpy(picks))


def trim(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim(cells, characters=PADDING)
