"""Storing one JSON value and some plain arrays in one file, never a pickle.

What is kept for long, such as a model, is an `.npz` archive. A training's rows, which only its own tasks
read, are *flat*: their arrays lie end to end, which is several times quicker to write and to read.
"""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import pydantic_core

from svmq.core.arrays import Array

JSON_ENTRY = "json"
_WORD_BYTES = 8


def pack(value: Any, arrays: Mapping[str, Array]) -> bytes:
    buffer = io.BytesIO()
    entries = {JSON_ENTRY: np.frombuffer(pydantic_core.to_json(value), np.uint8), **arrays}
    np.savez(buffer, allow_pickle=False, **entries)
    return buffer.getvalue()


def unpack(data: bytes) -> tuple[Any, dict[str, Array]]:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        arrays = dict(archive)
    return pydantic_core.from_json(arrays.pop(JSON_ENTRY).tobytes()), arrays


def pack_flat(value: Any, arrays: Mapping[str, Array]) -> bytes:
    """Pack arrays of one dimension after a header that says their types and lengths."""
    header = pydantic_core.to_json(
        [value, {name: (each.dtype.str, len(each)) for name, each in arrays.items()}]
    )
    pieces: list[bytes | memoryview] = [
        header,
        *(np.ascontiguousarray(each).view(np.uint8).data for each in arrays.values()),
    ]
    padded = (part for piece in pieces for part in (piece, bytes(-len(piece) % _WORD_BYTES)))
    return b"".join([len(header).to_bytes(_WORD_BYTES, "little"), *padded])


def unpack_flat(data: bytes) -> tuple[Any, dict[str, Array]]:
    """Return the value and the arrays, which are read-only views of `data`."""
    end = _WORD_BYTES + int.from_bytes(data[:_WORD_BYTES], "little")
    (value, shapes), arrays = pydantic_core.from_json(data[_WORD_BYTES:end]), {}
    for name, (dtype, length) in shapes.items():
        start = end + -end % _WORD_BYTES
        arrays[name] = np.frombuffer(data, dtype, length, start)
        end = start + arrays[name].nbytes
    return value, arrays
