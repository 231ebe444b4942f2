"""Ids as hashes, by which outcomes are joined to decisions."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.arrays import Array
from svmq.store.formats.buffers import joined_bytes, offsets


def hash_ids(ids: pa.Array) -> Array:
    """An id is text, so 007 is not 7. But 7.0 is, as a column of numbers with a gap is often saved so."""
    from svmq.core.backtest.hashing import hash_texts  # Only a worker should load Numba.

    if b".0" in joined_bytes(ids):
        ids = pc.replace_substring_regex(ids, r"^(-?\d+)\.0+$", r"\1")
    bounds, hashes = offsets(ids), np.empty(len(ids), np.uint64)
    hash_texts(np.frombuffer(joined_bytes(ids), np.uint8), bounds - bounds[0], hashes)
    return hashes
