"""Connecting to an SQLite file."""

import logging
import os
import sqlite3
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event

from svmq.core.errors import UsageError
from svmq.host.mounts import network_file_system, read_mounts

FIRST_WITH_RETURNING = (3, 35)
PATIENCE_SECONDS = 30
# SQLite waits up to 100 ms between tries for the write lock, which most writers hold for one or two. So a
# writer first tries this often, at short intervals.
_QUICK_TRIES, _SECONDS_BETWEEN_TRIES = 200, 0.0005

# CLI commands configure no logging, so Python's last-resort handler prints these warnings to standard error.
log = logging.getLogger(__name__)


def create_sqlite_engine(url: URL, **options: Any) -> Engine:
    if sqlite3.sqlite_version_info < FIRST_WITH_RETURNING:
        raise UsageError(
            f"svmq needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}: "
            "use a Python from uv or conda-forge, or name a PostgreSQL database in SVMQ_DATABASE_URL."
        )
    _warn_once_if_shared(Path(str(url.database)).resolve())
    engine = create_engine(
        url, connect_args={"timeout": PATIENCE_SECONDS, "isolation_level": None}, **options
    )
    event.listen(engine, "connect", _prepare)
    event.listen(engine, "begin", _begin)
    return engine


@cache
def _warn_once_if_shared(file: Path) -> None:
    """Warn if the file is on a network share, as WAL mode needs memory shared on a single host."""
    if kind := network_file_system(file, read_mounts()):
        log.warning(
            f"The database {file} is on a network share ({kind}), where using it from two hosts can damage "
            "it: set SVMQ_HOME to a local folder, or name a PostgreSQL database in SVMQ_DATABASE_URL."
        )


def flush_log(file: Path) -> None:
    """Put the committed transactions on disk, by flushing the write-ahead log. Call it after each write.

    With `synchronous=FULL`, SQLite would do this before it releases the write lock, and every other process
    would wait for the disk too.
    """
    # SQLite removes the log only after moving its content into the database, and flushing that.
    with suppress(FileNotFoundError), Path(f"{file.resolve()}-wal").open("rb") as log_file:
        os.fsync(log_file.fileno())


def _prepare(connection: Any, _: Any) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin(connection: Connection) -> None:
    # A writer takes the lock at once: upgrading a read to a write fails whatever the busy timeout.
    if connection.get_execution_options().get("read_only"):
        connection.exec_driver_sql("BEGIN")
    elif not _lock_quickly(connection.connection.dbapi_connection):
        connection.exec_driver_sql("BEGIN IMMEDIATE")


def _lock_quickly(connection: Any) -> bool:
    """Try to begin a write. On any failure return False, so that a patient try can wait or report it."""
    connection.execute("PRAGMA busy_timeout=0")
    try:
        for _ in range(_QUICK_TRIES):
            try:
                connection.execute("BEGIN IMMEDIATE")
                return True
            except sqlite3.Error as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    break
            time.sleep(_SECONDS_BETWEEN_TRIES)
        return False
    finally:
        connection.execute(f"PRAGMA busy_timeout={1000 * PATIENCE_SECONDS}")
