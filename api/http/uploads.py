"""Receiving a file."""

from collections.abc import AsyncIterator

from starlette.concurrency import run_in_threadpool

from svmq.core.limits import RowLimit
from svmq.core.specs.reading import ReadOptions
from svmq.store.access.keys import Caller
from svmq.store.db.tables import Dataset
from svmq.store.storage.datasets import add_dataset, receiving
from svmq.store.storage.reading_apart import add_dataset_apart
from svmq.store.store import Store

MOST_BYTES_READ_HERE = 1_000_000

# This describes a streamed request body in the OpenAPI document.
RAW_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


async def receive_dataset(
    store: Store,
    pieces: AsyncIterator[bytes],
    name: str,
    options: ReadOptions,
    caller: Caller,
    limit: RowLimit | None,
) -> Dataset:
    """Copy and hash the bytes as they arrive, then parse the copy and store it as a data set."""
    with receiving(store, name) as received:
        async for piece in pieces:
            received.write(piece)
        # A large file is read in another process, unless this API serves only one local command.
        apart = received.size() > MOST_BYTES_READ_HERE and not caller.local
        add = add_dataset_apart if apart else add_dataset
        return await run_in_threadpool(add, store, received.whole(), options, caller.name, limit)
