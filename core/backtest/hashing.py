"""A compiled 64-bit hash of many texts at once, by which a back-test matches ids."""

import numpy as np

from svmq.core.arrays import Array
from svmq.core.compute.compiler import compiled


@compiled
def hash_texts(data: Array, offsets: Array, out: Array) -> None:
    """Write each text's hash to `out`. Text i is `data[offsets[i] : offsets[i + 1]]`."""
    for i in range(len(out)):
        state = np.uint64(0x9E3779B97F4A7C15)
        for at in range(offsets[i], offsets[i + 1]):
            state = (state ^ np.uint64(data[at])) * np.uint64(0xBF58476D1CE4E5B9)
            state ^= state >> np.uint64(29)
        out[i] = state
