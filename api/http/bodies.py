"""The limits on a request's body."""

import re
from collections.abc import AsyncIterator

from fastapi import Request
from starlette.requests import ClientDisconnect

from svmq.core.errors import TooLargeError, UsageError
from svmq.core.limits import MAX_JSON_DEPTH

# The pattern is possessive and accepts an unclosed string, so that no input takes more than linear time.
_STRINGS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_STEPS = bytes(1 if byte in b"[{" else 255 if byte in b"]}" else 0 for byte in range(256))


async def stream_within(request: Request, most_bytes: float) -> AsyncIterator[bytes]:
    def check(size: float) -> None:
        if size > most_bytes:
            raise TooLargeError(f"The request's body is past the limit of {most_bytes / 1e6:,g} MB.")

    check(float(request.headers.get("content-length", 0)))
    size = 0
    try:
        async for piece in request.stream():
            check(size := size + len(piece))
            yield piece
    except ClientDisconnect:
        raise UsageError("The request's body was cut short.") from None


async def read_within(request: Request, most_bytes: float) -> bytes:
    return b"".join([piece async for piece in stream_within(request, most_bytes)])


def refuse_deep_nesting(body: bytes) -> None:
    if body.count(b"[") + body.count(b"{") > MAX_JSON_DEPTH:
        import numpy as np  # Most commands need no NumPy.

        steps = np.frombuffer(_STRINGS.sub(b"", body).translate(_STEPS), np.int8)
        if np.cumsum(steps, dtype=np.int32).max(initial=0) > MAX_JSON_DEPTH:
            raise UsageError(f"The JSON is nested deeper than the limit of {MAX_JSON_DEPTH} levels.")
