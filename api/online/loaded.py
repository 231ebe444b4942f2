"""The in-memory cache of the model versions that this process uses for online scoring."""

from starlette.concurrency import run_in_threadpool

from svmq.core.model.model import Model
from svmq.store.registry.pinned import PinnedModel
from svmq.store.storage.files import Files, StoredFile
from svmq.store.storage.model_cache import ModelCache

MOST_MODELS = 16


class LoadedModels:
    def __init__(self, files: Files) -> None:
        # `Model.check` also loads the compiled code here, so that this never happens on the event loop.
        self._cache = ModelCache(files, MOST_MODELS, prepare=Model.check)
        self._asked_for: dict[str, StoredFile] = {}
        self._hits = self._misses = 0

    async def get(self, pinned: PinnedModel) -> Model:
        self._asked_for[pinned.ref] = pinned.file
        if (model := self._cache.peek(pinned.file)) is not None:
            self._hits += 1
            return model
        self._misses += 1
        return await run_in_threadpool(self._cache.get, pinned.file)

    def loaded(self) -> list[str]:
        return sorted(ref for ref, file in self._asked_for.items() if file in self._cache)

    def hit_rate(self) -> float | None:
        return self._hits / (self._hits + self._misses) if self._misses else None
