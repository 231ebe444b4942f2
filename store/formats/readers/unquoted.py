"""Splitting large CSV files that have no quotes. Columns of whole numbers come out as numbers.

Arrow's splitter gives the same cells, but as text that must be stored and then parsed. With it alone, scoring
a million rows of whole numbers takes about a quarter more CPU time. Decimals gain nothing here.
"""

import numpy as np
import pyarrow as pa

from svmq.core.arrays import Array
from svmq.core.data.splitting import GAP, TEXT, WHOLE, gather_cells, split_lines
from svmq.store.formats.buffers import from_numpy


def split_unquoted(text: bytes, separator: str, width: int) -> list[pa.Array] | None:
    """Return the columns, or None unless every line has `width` cells. The last line must be ended."""
    data = np.frombuffer(text, np.uint8)
    rows = int(np.count_nonzero(data == ord("\n")))
    wholes, ends, kinds = (
        np.empty((width, rows), np.int64),
        np.empty((rows, width), np.int32),
        np.zeros(width, np.uint8),
    )
    if not split_lines(data, ord(separator), wholes, ends, kinds):
        return None
    return [
        _texts(data, ends, at) if kind == TEXT else _wholes(wholes[at], kind)
        for at, kind in enumerate(kinds.tolist())
    ]


def _wholes(values: Array, kind: int) -> pa.Array:
    known = None if kind == WHOLE else from_numpy(values != GAP).buffers()[1]
    return pa.Array.from_buffers(pa.int64(), len(values), [known, pa.py_buffer(values)])


def _texts(data: Array, ends: Array, column: int) -> pa.Array:
    starts = (ends[:, column - 1] if column else np.append(np.int32(-1), ends[:-1, -1])) + 1
    stops, bounds = ends[:, column].copy(), np.zeros(len(ends) + 1, np.int32)
    np.cumsum(stops - starts, dtype=np.int32, out=bounds[1:])
    gather_cells(data, starts, stops, out := np.empty(bounds[-1], np.uint8))
    return pa.Array.from_buffers(pa.string(), len(ends), [None, pa.py_buffer(bounds), pa.py_buffer(out)])
