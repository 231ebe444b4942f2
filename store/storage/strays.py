"""Recovering files that release 0.1.0 stored in the wrong place, because it parsed a folder's path as a URL.

They are copied rather than moved, because two folders with similar names may have shared the wrong place.
"""

import logging
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

from svmq.core.errors import UnreachableError
from svmq.host.locks import locked
from svmq.store.exchange.failures import cause_of
from svmq.store.storage.own_files import STORED_FOLDERS

# A home folder gets these only once its database has been opened.
SIGNS_OF_USE = ("files", "uploads", "broker")

# CLI commands do not configure logging, so these warnings appear as plain lines on standard error.
log = logging.getLogger(__name__)


def fetch_stray_database(file: Path) -> None:
    """Copy the SQLite file from where 0.1.0 put it: its path cut at any "?", with %-escapes decoded."""
    stray, home = Path(unquote(str(file).partition("?")[0])), file.parent
    if stray == file:
        return
    with locked(home):
        if file.exists() or not _is_our_database(stray):
            return
        if not any((home / name).exists() for name in SIGNS_OF_USE):
            log.warning(f"{home} gets a new database. If {stray} was its database, copy that to {file}.")
            return
        draft = file.with_suffix(".draft")
        try:
            with closing(sqlite3.connect(stray)) as old, closing(sqlite3.connect(draft)) as new:
                old.backup(new)
            draft.replace(file)
        except (OSError, sqlite3.Error) as error:
            raise UnreachableError(f"{stray} could not be copied to {file}: {cause_of(error)}.") from error
    log.warning(
        f"The database {stray} was copied to {file}. Delete the old one unless another home folder uses it."
    )


def fetch_stray_files(folder: Path, anchor: str) -> None:
    """Copy the stored files from where 0.1.0 put them: the folder's path cut at the first "::"."""
    stray = Path(str(folder).partition("::")[0])
    if stray == folder or not (stray / anchor).exists():
        return
    with locked(stray):
        if (folder / anchor).exists():
            return
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for name in STORED_FOLDERS:
                if (stray / name).is_dir():
                    shutil.copytree(stray / name, folder / name, dirs_exist_ok=True)
        except OSError as error:
            raise UnreachableError(f"{stray} could not be copied to {folder}: {cause_of(error)}.") from error
    log.warning(
        f"The stored files in {stray} were copied to {folder}. Delete the old ones unless others use them."
    )


def _is_our_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        if file.read(15) != b"SQLite format 3":
            return False
    with closing(sqlite3.connect(path)) as connection:
        return bool(
            connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'model_versions'").fetchone()
        )
