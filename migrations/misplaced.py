"""The upgrade's step for what release 0.1.0 stored at the wrong place, because it read a path as a URL.

Everything is copied and not moved, since two folders with similar names may have shared that place.
"""

import logging
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

from svmq.host.locks import locked
from svmq.store.db.database import Database
from svmq.store.exchange.failures import translating_failures
from svmq.store.storage.files import Files
from svmq.store.storage.marks import Anchor, Marks
from svmq.store.storage.own_files import STORED_FOLDERS

# A home folder gets these only once its database has been opened.
SIGNS_OF_USE = ("files", "uploads", "broker")

# A command sets up no logging, and then this prints plain lines on standard error.
log = logging.getLogger(__name__)


def fetch_database(database: Database) -> None:
    """Fill the home folder's empty database from the file whose path was cut at "?" or had "%20" decoded."""
    if database.settings.database_url or (file := database.file) is None:
        return
    misplaced = Path(unquote(str(file).partition("?")[0]))
    if misplaced == file or not _holds_models(misplaced):
        return
    with translating_failures(f"A copy of {misplaced} in {file}"), locked(misplaced):
        if _holds_models(file):
            return
        if not any((file.parent / name).exists() for name in SIGNS_OF_USE):
            log.warning(f"{file.parent} gets a new database. If {misplaced} is its own, copy that to {file}.")
            return
        with closing(sqlite3.connect(misplaced)) as old, closing(sqlite3.connect(file)) as new:
            old.backup(new)
    log.warning(f"The database {misplaced} was copied to {file}. Delete the old one unless others use it.")


def fetch_files(database: Database) -> None:
    """Copy the stored files from the folder whose path was cut at "::"."""
    settings, anchor = database.settings, Anchor(database)
    if "::" not in (settings.storage_url or str(settings.home)) or (key := anchor()) is None:
        return
    files = Files(settings, anchor)
    if (folder := files.folder) is None or not Marks(database, files, anchor).predate_addresses():
        return
    misplaced = Path(str(folder).partition("::")[0])
    if (folder / key).exists() or not (misplaced / key).exists():
        return
    with translating_failures(f"A copy of {misplaced} in {folder}"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in STORED_FOLDERS:
            if (misplaced / name).is_dir():
                shutil.copytree(misplaced / name, folder / name, dirs_exist_ok=True)
    log.warning(
        f"The files in {misplaced} were copied to {folder}. Delete the old ones unless others use them."
    )


def _holds_models(path: Path) -> bool:
    if not path.is_file():
        return False
    with closing(sqlite3.connect(path)) as connection:
        try:
            return bool(connection.execute("PRAGMA table_info(model_versions)").fetchone())
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
                raise
            return False
