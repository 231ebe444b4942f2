"""The models that a process has loaded."""

import threading
from collections import OrderedDict
from collections.abc import Callable

from svmq.core.model.model import Model
from svmq.store.storage.files import Files, StoredFile
from svmq.store.storage.model_files import read_model


class ModelCache:
    """Keeps the most recently used models. Threads that want a model while it loads share the one load."""

    def __init__(self, files: Files, most: int, prepare: Callable[[Model], None] = lambda _: None) -> None:
        self._files, self._most, self._prepare = files, most, prepare
        self._models: OrderedDict[str, Model] = OrderedDict()
        self._loading: dict[str, threading.Lock] = {}
        self._lock = threading.Lock()

    def peek(self, stored: StoredFile) -> Model | None:
        """Return the model if it is already loaded, without ever waiting for a load."""
        with self._lock:
            if (model := self._models.get(stored.key)) is not None:
                self._models.move_to_end(stored.key)
            return model

    def __contains__(self, stored: StoredFile) -> bool:
        return stored.key in self._models

    def get(self, stored: StoredFile) -> Model:
        with self._loading.setdefault(stored.key, threading.Lock()):
            if (model := self.peek(stored)) is None:
                self._prepare(model := read_model(self._files, stored))
                with self._lock:
                    self._models[stored.key] = model
                    if len(self._models) > self._most:
                        self._models.popitem(last=False)
            return model
