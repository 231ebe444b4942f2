"""A process's way to everything that is kept."""

from dataclasses import dataclass
from typing import Self

from svmq.store.database import Database
from svmq.store.files import Files
from svmq.store.schema import require_current
from svmq.store.settings import Settings


@dataclass(frozen=True, eq=False)
class Store:
    settings: Settings
    database: Database
    files: Files

    @classmethod
    def open(cls, settings: Settings, ping: bool = True) -> Self:
        database = Database(settings, ping)
        require_current(database, settings)
        return cls(settings, database, Files(settings))

    def close(self) -> None:
        self.database.engine.dispose()
