"""64-bit hashes in plain NumPy, which a request can use without loading the compiler."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from svmq.core.arrays import Array, Ints

Hashes: TypeAlias = NDArray[np.uint64]


def mix(values: Hashes) -> Hashes:
    """Scramble the bits by one step of SplitMix64."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    values ^= values >> np.uint64(31)
    return values


def hash_bytes(data: Array, bounds: Ints) -> Hashes:
    """Hash each text, where text i is `data[bounds[i] : bounds[i + 1]]` and the first starts at 0.

    A hash is the sum of one random number for each byte, which its value and its position choose.
    """
    positions = np.arange(len(data)) - np.repeat(bounds[:-1], np.diff(bounds))
    sums = np.zeros(len(data) + 1, np.uint64)
    np.cumsum(mix((positions << 8 | data).view(np.uint64)), out=sums[1:])
    return np.diff(sums[bounds])
