"""Receiving a file."""

from collections.abc import AsyncIterator

from starlette.concurrency import run_in_threadpool

from svmq.core.specs.reading import ReadOptions
from svmq.store.db.tables import Dataset
from svmq.store.storage.datasets import add_dataset, receiving
from svmq.store.store import Store

# For the OpenAPI document of a route that streams its request's body.
RAW_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


async def receive_dataset(
    store: Store, pieces: AsyncIterator[bytes], name: str, options: ReadOptions, actor: str
) -> Dataset:
    """Copy and hash the bytes as they arrive, then read the copy through."""
    with receiving(store, name) as received:
        async for piece in pieces:
            received.write(piece)
        return await run_in_threadpool(add_dataset, store, received, options, actor)
