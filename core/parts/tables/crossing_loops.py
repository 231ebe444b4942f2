"""The compiled hash table of a crossing, with linear probing.

`keys` ends with -1. Each of the `slots`, whose number is a power of two, holds a position in `keys`, and an
empty one holds the last.
"""

import numpy as np

from svmq.core.arrays import Array, Ints
from svmq.core.compute.compiler import compiled, inlined
from svmq.core.compute.lanes import item

# Multiplying by 2^64 over the golden ratio scatters neighbouring keys (Fibonacci hashing).
_SCATTER = np.uint64(0x9E3779B97F4A7C15)
_DROPPED_BITS = np.uint64(40)


@inlined
def _slot_of(key: int, keys: Ints, slots: Array) -> int:
    """Return the slot that holds this key, or else the empty one where it belongs."""
    last, empty = len(slots) - 1, len(keys) - 1
    slot = np.int64(np.uint64(key) * _SCATTER >> _DROPPED_BITS) & last
    while (item(keys, item(slots, slot)) != key) & (item(slots, slot) != empty):
        slot = (slot + 1) & last
    return int(slot)


@compiled
def fill_slots(keys: Ints, slots: Array) -> None:
    for at in range(len(keys) - 1):
        slots[_slot_of(keys[at], keys, slots)] = at


@compiled
def find_combinations(keys: Ints, slots: Array, shape: Ints, term: Ints, codes: Array, out: Array) -> None:
    """Set `out` to the position in `keys` of each row's two or three codes, or to the last if it has none."""
    a, b, c = codes[term[0]], codes[term[1]], codes[term[len(term) - 1]]
    stride_b, stride_c = (shape[2], 1) if len(term) == 3 else (1, 0)
    stride_a = shape[1] * stride_b
    for i in range(len(out)):
        out[i] = item(slots, _slot_of(stride_a * a[i] + stride_b * b[i] + stride_c * c[i], keys, slots))
