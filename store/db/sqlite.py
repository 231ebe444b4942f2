"""Connecting to an SQLite file."""

import logging
import sqlite3
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event

from svmq.core.errors import UsageError
from svmq.host.mounts import network_file_system, read_mounts

FIRST_WITH_RETURNING = (3, 35)

# CLI commands configure no logging, so Python's last-resort handler prints these warnings to standard error.
log = logging.getLogger(__name__)


def create_sqlite_engine(url: URL, **options: Any) -> Engine:
    if sqlite3.sqlite_version_info < FIRST_WITH_RETURNING:
        raise UsageError(
            f"svmq needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}: "
            "use a Python from uv or conda-forge, or name a PostgreSQL database in SVMQ_DATABASE_URL."
        )
    _warn_once_if_shared(Path(str(url.database)).resolve())
    engine = create_engine(url, connect_args={"timeout": 30, "isolation_level": None}, **options)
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


def _prepare(connection: Any, _: Any) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin(connection: Connection) -> None:
    # A writer takes the lock at once: upgrading a read to a write fails whatever the busy timeout.
    read_only = connection.get_execution_options().get("read_only")
    connection.exec_driver_sql("BEGIN" if read_only else "BEGIN IMMEDIATE")
