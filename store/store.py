"""A process's way to everything that is kept."""

import hashlib
from dataclasses import dataclass
from typing import Self

from svmq.store.database import Database
from svmq.store.files import Files
from svmq.store.keys import shared_secret
from svmq.store.schema import require_current
from svmq.store.settings import Settings

MARKS = "databases"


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

    def mark_storage(self) -> None:
        """Leave this database's mark among the files, so that no other's `prune` takes them for strays."""
        self.files.put(MARKS, self._mark())

    def has_storage_to_itself(self) -> bool:
        ours = f"{MARKS}/{hashlib.sha256(self._mark()).hexdigest()}"
        return all(key.startswith(ours) for key in self.files.sizes(MARKS))

    def _mark(self) -> bytes:
        with self.database.write() as session:
            return shared_secret(session, "installation").encode()

    def close(self) -> None:
        self.database.engine.dispose()
