"""A model version that is fixed for the length of a job or a request."""

from functools import lru_cache
from typing import Self

from sqlalchemy.orm import Session

from svmq.core.model.model import Model
from svmq.core.records import Record
from svmq.store.registry.versions import resolve
from svmq.store.storage.files import Files, StoredFile
from svmq.store.storage.model_cache import ModelCache

CACHED_MODELS = 4


class PinnedModel(Record):
    """A job resolves its model once, so a promotion in mid-run changes nothing."""

    name: str
    version: int
    file: StoredFile

    @classmethod
    def resolve(cls, session: Session, ref: str) -> Self:
        version = resolve(session, ref)
        return cls(name=version.model, version=version.version, file=StoredFile(**version.file))

    @property
    def ref(self) -> str:
        return f"{self.name}:{self.version}"

    def load(self, files: Files) -> Model:
        return _cache_of(files).get(self.file)


@lru_cache(1)
def _cache_of(files: Files) -> ModelCache:
    return ModelCache(files, CACHED_MODELS)
