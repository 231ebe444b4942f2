"""Reusable, aligned memory for the large arrays that hold kernel values."""

import math

import numpy as np

from svmq.core.arrays import Array


class Workspace:
    """Reusable buffers. The page faults of new memory cost more than computing the values that fill it.

    A `lasting` workspace is passed from one solver to the next, and only one may use it at a time.
    """

    def __init__(self, *, lasting: bool = False) -> None:
        self.lasting = lasting
        self._buffers: dict[str, Array] = {}

    def array(self, purpose: str, shape: tuple[int, ...], dtype: np.dtype[np.generic], reserve: int) -> Array:
        """Return an uninitialised array that reuses the memory of the last one for this `purpose`.

        If new memory is needed, at least `reserve` bytes are taken.
        """
        size = math.prod(shape) * dtype.itemsize
        if purpose not in self._buffers or len(self._buffers[purpose]) < size:
            self._buffers.pop(purpose, None)
            # The OS commits pages only when they are first written, so reserving extra is cheap.
            self._buffers[purpose] = aligned((max(size, reserve),), np.dtype(np.uint8))
        return self._buffers[purpose][:size].view(dtype).reshape(shape)


def aligned(shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> Array:
    """Return an uninitialised array aligned to 64 bytes, so that no SIMD load straddles a cache line."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.empty(size + 64, np.uint8)
    skip = -raw.ctypes.data % 64
    return raw[skip : skip + size].view(dtype).reshape(shape)
