"""Splitting large CSV files that have no quotes. Columns of plain numbers come out as numbers.

Arrow's splitter gives the same cells, but as text that must be stored and then parsed, which takes about
three times as long.
"""

import numpy as np
import pyarrow as pa

from svmq.core.arrays import Array
from svmq.core.data.splitting import COMMAS, GAP, GAPS, POINTS, TEXT, gather_cells, split_lines
from svmq.store.formats.buffers import from_numpy
from svmq.store.formats.cells.decimals import decimals


def split_unquoted(text: bytes, rows: int, separator: str, width: int) -> list[pa.Array] | None:
    """Return the columns, or None unless each of the `rows` ended lines has `width` cells."""
    data = np.frombuffer(text, np.uint8)
    digits, places = np.empty((width, rows), np.int64), np.zeros((width, rows), np.int8)
    ends, kinds = np.empty((rows, width), np.int32), np.zeros(width, np.uint8)
    if not split_lines(data, ord(separator), digits, places, ends, kinds):
        return None
    return [
        _texts(data, ends, at)
        if kind & TEXT or (kind & POINTS and kind & COMMAS)
        else _numbers(digits[at], places[at], kind)
        for at, kind in enumerate(kinds.tolist())
    ]


def _numbers(digits: Array, places: Array, kind: int) -> pa.Array:
    known = from_numpy(digits != GAP).buffers()[1] if kind & GAPS else None
    wholes = pa.Array.from_buffers(pa.int64(), len(digits), [known, pa.py_buffer(digits)])
    return decimals(wholes, places, "." if kind & POINTS else ",") if kind & (POINTS | COMMAS) else wholes


def _texts(data: Array, ends: Array, column: int) -> pa.Array:
    starts = (ends[:, column - 1] if column else np.append(np.int32(-1), ends[:-1, -1])) + 1
    stops, bounds = ends[:, column].copy(), np.zeros(len(ends) + 1, np.int32)
    np.cumsum(stops - starts, dtype=np.int32, out=bounds[1:])
    gather_cells(data, starts, stops, out := np.empty(bounds[-1], np.uint8))
    return pa.Array.from_buffers(pa.string(), len(ends), [None, pa.py_buffer(bounds), pa.py_buffer(out)])
