"""Receiving a file."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterator
from typing import Annotated

from fastapi import Header, Request
from pydantic import Field

from svmq.api.http.bodies import stream_within
from svmq.core.errors import UsageError
from svmq.core.limits import RowLimit
from svmq.core.specs.reading import ReadOptions
from svmq.store.access.keys import Caller
from svmq.store.db.tables import Dataset
from svmq.store.exchange.received import WholeCopy
from svmq.store.formats.streams import BLOCK_BYTES
from svmq.store.storage.datasets import add_dataset
from svmq.store.storage.reading_apart import add_dataset_apart
from svmq.store.store import Store

MOST_BYTES_READ_HERE = 1_000_000
# A sender that has gone silent must not keep a thread and an unfinished job for ever.
_SECONDS_PER_BLOCK = 600

# This describes a streamed request body in the OpenAPI document.
RAW_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}

IdempotencyKey = Annotated[str | None, Header(pattern=r"^[ -~]{1,255}$")]


class NamedFile(ReadOptions):
    name: str = Field("upload", max_length=255, pattern=r"^[^\x00]+$", description="The file's name.")

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))


def body_of(request: Request, store: Store, caller: Caller) -> AsyncIterator[bytes]:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise UsageError("Send the file itself as the body, as curl's --data-binary does, and not a form.")
    return stream_within(request, math.inf if caller.local else store.settings.max_upload_mb * 1e6)


def blocks_of_body(request: Request, store: Store, caller: Caller) -> Iterator[bytes]:
    """Give the request's body to another thread. Each block is received while the one before is handled."""
    loop, pieces = asyncio.get_running_loop(), body_of(request, store, caller)

    def blocks() -> Iterator[bytes]:
        coming = asyncio.run_coroutine_threadsafe(_next_block(pieces), loop)
        try:
            while block := coming.result():
                coming = asyncio.run_coroutine_threadsafe(_next_block(pieces), loop)
                yield block
        finally:
            coming.cancel()

    return blocks()


async def _next_block(pieces: AsyncIterator[bytes]) -> bytes:
    gathered, size = [], 0
    try:
        async with asyncio.timeout(_SECONDS_PER_BLOCK):
            async for piece in pieces:
                gathered.append(piece)
                if (size := size + len(piece)) >= BLOCK_BYTES:
                    break
    except TimeoutError:
        raise UsageError(f"The request's body stalled for {_SECONDS_PER_BLOCK} seconds.") from None
    return b"".join(gathered)


def read_whole(
    caller: Caller, store: Store, copy: WholeCopy, options: ReadOptions, limit: RowLimit | None
) -> Dataset:
    """Parse a copy and store it as a data set."""
    # A large file is read in another process, unless this API serves only one local command.
    apart = copy.path.stat().st_size > MOST_BYTES_READ_HERE and not caller.local
    return (add_dataset_apart if apart else add_dataset)(store, copy, options, caller.name, limit)
