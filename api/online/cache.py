"""The versions that this process has loaded."""

import asyncio
from collections import OrderedDict

from starlette.concurrency import run_in_threadpool

from svmq.api.online.batches import LoadedModel
from svmq.store.registry.pinned import PinnedModel
from svmq.store.storage.files import Files
from svmq.store.storage.model_files import read_model

MOST_MODELS = 16


class ModelCache:
    """Least recently used first out. Requests that arrive during a load share it."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._loads: OrderedDict[str, asyncio.Task[LoadedModel]] = OrderedDict()
        self._hits = self._misses = 0

    async def get(self, pinned: PinnedModel) -> LoadedModel:
        if (load := self._loads.get(pinned.ref)) and not _failed(load):
            self._hits += 1
        else:
            self._misses += 1
            load = self._loads[pinned.ref] = asyncio.create_task(run_in_threadpool(self._load, pinned))
        self._loads.move_to_end(pinned.ref)
        if len(self._loads) > MOST_MODELS:
            self._loads.popitem(last=False)
        return load.result() if load.done() else await asyncio.shield(load)

    def loaded(self) -> list[str]:
        return sorted(ref for ref, load in self._loads.items() if load.done() and not _failed(load))

    def hit_rate(self) -> float | None:
        return self._hits / (self._hits + self._misses) if self._misses else None

    def _load(self, pinned: PinnedModel) -> LoadedModel:
        model = read_model(self._files, pinned.file)
        model.check()  # Also loads the compiled code, which must not happen on the event loop.
        return LoadedModel(model, pinned.version)


def _failed(load: asyncio.Task[LoadedModel]) -> bool:
    return load.done() and (load.cancelled() or load.exception() is not None)
