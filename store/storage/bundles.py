"""Storing one JSON value and some plain arrays in one file: an `.npz` archive, never a pickle."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import pydantic_core

from svmq.core.arrays import Array

JSON_ENTRY = "json"


def pack(value: Any, arrays: Mapping[str, Array]) -> bytes:
    buffer = io.BytesIO()
    entries = {JSON_ENTRY: np.frombuffer(pydantic_core.to_json(value), np.uint8), **arrays}
    np.savez(buffer, allow_pickle=False, **entries)
    return buffer.getvalue()


def unpack(data: bytes) -> tuple[Any, dict[str, Array]]:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        arrays = dict(archive)
    return pydantic_core.from_json(arrays.pop(JSON_ENTRY).tobytes()), arrays
