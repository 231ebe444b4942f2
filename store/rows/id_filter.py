"""A Bloom filter of one shard's ids, with which an audit skips the shards that cannot hold an id.

Each id sets a few bits in one 64-bit word. The filter never denies an id that it was given, and it admits
about one other id in two hundred. It holds no id, but can confirm a guess, so it is as private as the scores.
"""

import numpy as np
import pyarrow as pa

from svmq.core.arrays import Array
from svmq.store.rows.ids import hash_ids
from svmq.store.storage.files import DamagedFileError, Files, StoredFile

# Stored filters outlive a release. Change this whenever `hash_ids` or `_place` gives other results.
_FORMAT = b"svmq id1"
_IDS_PER_WORD = 4
_BITS_PER_ID = 5
# The scores of fewer rows are as quick to search as a filter is to read.
FEWEST_ROWS = 100


def save_id_filter(files: Files, folder: str, ids: pa.Array) -> StoredFile | None:
    if len(ids) < FEWEST_ROWS:
        return None
    words = np.zeros(len(ids) // _IDS_PER_WORD, "<u8")
    np.bitwise_or.at(words, *_place(hash_ids(ids), len(words)))
    return files.put(folder, _FORMAT + words.tobytes())


def may_hold(files: Files, stored: StoredFile | None, id_hash: Array) -> bool:
    """Say whether a shard must be searched for the one id whose `hash_ids` is given.

    It must be if its filter is absent, damaged or of an unknown format.
    """
    try:
        data = files.get(stored) if stored else b""
    except DamagedFileError:
        return True
    if not data.startswith(_FORMAT):
        return True
    words = np.frombuffer(data, "<u8", offset=len(_FORMAT))
    (word,), (bits,) = _place(id_hash, len(words))
    return bool(words[word] & bits == bits)


def _place(hashes: Array, words: int) -> tuple[Array, Array]:
    """Return each id's word, chosen by the high half of its hash, and its bits, chosen by the low half."""
    bits = np.zeros(len(hashes), np.uint64)
    for shift in range(0, 6 * _BITS_PER_ID, 6):
        bits |= np.uint64(1) << ((hashes >> np.uint64(shift)) & np.uint64(63))
    return (((hashes >> np.uint64(32)) * np.uint64(words)) >> np.uint64(32)).astype(np.intp), bits
