"""The store, through which a process reaches its settings, the database and the stored files."""

from dataclasses import dataclass
from typing import Self

from svmq.host.settings import Settings
from svmq.store.db.database import Database
from svmq.store.db.schema import require_current
from svmq.store.storage.files import Files
from svmq.store.storage.marks import Anchor, Marks


@dataclass(frozen=True, eq=False)
class Store:
    settings: Settings
    database: Database
    files: Files
    marks: Marks

    @classmethod
    def open(cls, settings: Settings, ping: bool = True) -> Self:
        """Open the store. This works even while the file storage is unreachable."""
        database = Database(settings, ping)
        require_current(database, settings)
        anchor = Anchor(database)
        files = Files(settings, anchor)
        marks = Marks(database, files, anchor)
        if anchor() is None:
            files.make_folder()
        marks.leave_if_moved()
        return cls(settings, database, files, marks)

    def mark_storage(self) -> None:
        """Write marker files to show that this database uses the storage, or raise StorageOutageError."""
        self.marks.leave()

    def adopt_storage(self) -> bool:
        return self.marks.adopt(Files(self.settings))

    def close(self) -> None:
        self.database.engine.dispose()
