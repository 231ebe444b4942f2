"""Receiving a file."""

import hashlib
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from starlette.concurrency import run_in_threadpool

from svmq.core.errors import UnreachableError
from svmq.core.reading import ReadOptions
from svmq.store.datasets import Received, add_dataset
from svmq.store.store import Store
from svmq.store.tables import Dataset


async def receive_dataset(
    store: Store, pieces: AsyncIterator[bytes], name: str, options: ReadOptions
) -> Dataset:
    """Copy and hash the bytes as they arrive, then read the copy through."""
    digest = hashlib.sha256()
    try:
        with tempfile.NamedTemporaryFile(dir=store.settings.home_folder("uploads")) as copy:
            async for piece in pieces:
                copy.write(piece)
                digest.update(piece)
            copy.flush()
            received = Received(Path(copy.name), name, digest.hexdigest())
            return await run_in_threadpool(add_dataset, store, received, options)
    except OSError as error:
        raise UnreachableError(f"The upload could not be kept: {error.strerror}.") from error
