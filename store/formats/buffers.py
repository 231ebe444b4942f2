"""Moving values into and out of Arrow arrays by way of their buffers, so that pandas is not imported.

`pa.array`, `pa.scalar` and `to_numpy` import pandas wherever it is installed, and so does a Python value
passed as an operand of a compute function. Scoring ten rows would then take a third more CPU time.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow as pa

from svmq.core.arrays import Array, Ints, Mask

_arrow_type = cache(pa.from_numpy_dtype)


def strings(texts: Sequence[str]) -> pa.Array:
    joined = "".join(texts)
    sized = texts if joined.isascii() else [text.encode(errors="replace") for text in texts]
    ends = np.zeros(len(texts) + 1, np.int32)
    np.cumsum(np.fromiter(map(len, sized), np.int32, len(texts)), out=ends[1:])
    data = joined.encode(errors="replace")
    return pa.Array.from_buffers(pa.string(), len(texts), [None, pa.py_buffer(ends), pa.py_buffer(data)])


def scalar(text: str) -> pa.Scalar:
    return strings([text])[0]


def from_numpy(values: Array) -> pa.Array:
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    return pa.Array.from_buffers(_arrow_type(values.dtype), len(values), [None, pa.py_buffer(data)])


def to_numpy(numbers: pa.Array, dtype: type[np.generic]) -> Array:
    """Return a read-only view of an array of that type. What stands in the place of a null is arbitrary."""
    if not len(numbers):
        return np.empty(0, dtype)
    return np.frombuffer(numbers.buffers()[1], dtype, numbers.offset + len(numbers))[numbers.offset :]


def to_mask(flags: pa.Array) -> Mask:
    return to_numpy(flags.cast(pa.uint8()), np.uint8).astype(bool)


def offsets(texts: pa.Array) -> Ints:
    """Return where each string starts in the array's data, and where the last one ends."""
    if not len(texts):
        return np.zeros(1, np.int32)
    return np.frombuffer(texts.buffers()[1], np.int32, texts.offset + len(texts) + 1)[texts.offset :]


def text_buffer(texts: pa.Array) -> pa.Buffer:
    """Return all the strings end to end, with no copy."""
    bounds = offsets(texts)
    start, end = int(bounds[0]), int(bounds[-1])
    return texts.buffers()[2][start:end] if end > start else pa.py_buffer(b"")


def joined_bytes(texts: pa.Array) -> bytes:
    """Return all the strings as one `bytes`, which is far cheaper to search than each cell is."""
    return bytes(text_buffer(texts).to_pybytes())


def single_array(column: pa.ChunkedArray) -> pa.Array:
    if column.num_chunks == 1:
        return column.chunk(0)
    return pa.concat_arrays(column.chunks) if column.num_chunks else pa.nulls(0, column.type)
