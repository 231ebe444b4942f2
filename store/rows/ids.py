"""Hashing whole rows, and the ids by which outcomes are joined to decisions."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.arrays import Array
from svmq.store.formats.buffers import joined_bytes, offsets, single_array
from svmq.store.formats.cells.columns import cell_texts

_UUID = r"(?i)^\{?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?$"
_UUID_DIGITS = 32


def id_keys(ids: pa.Array) -> pa.Array:
    """Normalise ids, so that different spellings of one id compare equal.

    An id is text, so 007 is not 7 and a1 is not A1. But 7.0 is 7, because an integer column with a missing
    value is often saved as floats, and a UUID is the same in either letter case.
    """
    if b".0" in joined_bytes(ids):
        ids = pc.replace_substring_regex(ids, r"^(-?\d+)\.0+$", r"\1")
    if np.diff(offsets(ids)).max(initial=0) >= _UUID_DIGITS and not (lower := pc.ascii_lower(ids)).equals(
        ids
    ):
        ids = pc.if_else(pc.match_substring_regex(ids, _UUID), lower, ids)
    return ids


def hash_ids(ids: pa.Array) -> Array:
    return _hash_texts(id_keys(ids))


def sum_row_hashes(rows: pa.Table) -> Array:
    """Return a table's checksum as two uint64s. Row order is ignored, and the checksums of pieces add up."""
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
