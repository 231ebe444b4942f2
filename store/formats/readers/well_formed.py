"""Splitting large CSV files that need no mending. Columns of plain numbers come out as numbers.

Arrow's splitter gives the same cells, but as text that must be stored and then parsed, which takes about
three times as long.
"""

import numpy as np
import pyarrow as pa

from svmq.core.arrays import Array
from svmq.core.data.splitting import COMMAS, GAP, GAPS, ILL_FORMED, POINTS, TEXT, gather_cells, split_rows
from svmq.store.formats.buffers import from_numpy
from svmq.store.formats.cells.decimals import decimals


def split_well_formed(
    text: bytes, lines: int, separator: str, width: int
) -> tuple[list[pa.Array], Array] | None:
    """Return the columns and where each row ends, or None unless each row is whole and has `width` cells."""
    data = np.frombuffer(text, np.uint8)
    digits, places = np.empty((width, lines), np.int64), np.empty((width, lines), np.int8)
    ends, kinds = np.empty((lines, width), np.int32), np.zeros(width, np.uint8)
    if (rows := split_rows(data, ord(separator), digits, places, ends, kinds)) == ILL_FORMED:
        return None
    columns = [
        _texts(data, ends[:rows], at)
        if kind & TEXT or (kind & POINTS and kind & COMMAS)
        else _numbers(digits[at, :rows], places[at, :rows], kind)
        for at, kind in enumerate(kinds.tolist())
    ]
    return columns, ends[:rows, -1] + 1


def _numbers(digits: Array, places: Array, kind: int) -> pa.Array:
    known = from_numpy(digits != GAP).buffers()[1] if kind & GAPS else None
    wholes = pa.Array.from_buffers(pa.int64(), len(digits), [known, pa.py_buffer(digits)])
    return decimals(wholes, places, "." if kind & POINTS else ",") if kind & (POINTS | COMMAS) else wholes


def _texts(data: Array, ends: Array, column: int) -> pa.Array:
    starts = (ends[:, column - 1] if column else np.append(np.int32(-1), ends[:-1, -1])) + 1
    stops, bounds = ends[:, column].copy(), np.zeros(len(ends) + 1, np.int32)
    gather_cells(data, starts, stops, bounds, out := np.empty((stops - starts).sum(), np.uint8))
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(out[: bounds[-1]])]
    return pa.Array.from_buffers(pa.string(), len(ends), buffers)
