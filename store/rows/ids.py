"""Hashes of cells: of the ids by which outcomes are joined to decisions, and of whole rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.arrays import Array
from svmq.store.formats.buffers import joined_bytes, offsets, single_array
from svmq.store.formats.cells.columns import cell_texts


def hash_ids(ids: pa.Array) -> Array:
    """An id is text, so 007 is not 7. But 7.0 is, as a column of numbers with a gap is often saved so."""
    if b".0" in joined_bytes(ids):
        ids = pc.replace_substring_regex(ids, r"^(-?\d+)\.0+$", r"\1")
    return _hash_texts(ids)


def sum_row_hashes(rows: pa.Table) -> Array:
    """Two numbers that add up over the parts of a table, in any order of its rows."""
    state = np.zeros(len(rows), np.uint64)
    for column in rows.columns:
        state = (state ^ _hash_texts(cell_texts(single_array(column)))) * np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(31)
    return np.array([state.sum(), (state * (state >> np.uint64(32))).sum()], np.uint64)


def _hash_texts(texts: pa.Array) -> Array:
    from svmq.core.backtest.hashing import hash_texts  # Few processes should load Numba.

    bounds, hashes = offsets(texts), np.empty(len(texts), np.uint64)
    hash_texts(np.frombuffer(joined_bytes(texts), np.uint8), bounds - bounds[0], hashes)
    return hashes
