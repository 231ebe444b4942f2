"""Connections to a user's database. Error messages never include the URL, which may hold a password."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, NullPool, create_engine, exc, make_url

from svmq.core.errors import UnreachableError, UsageError
from svmq.host.settings import connection_url, connection_variable
from svmq.store.exchange.sql.driver_errors import as_ours
from svmq.store.exchange.sql.names import SqlName

# While it handles an error, psycopg logs warnings that name the host and the user. We report the error.
logging.getLogger("psycopg").setLevel(logging.ERROR)

CONNECT_SECONDS, LOCK_SECONDS = 10, 60
_ARGUMENTS: dict[str, dict[str, Any]] = {
    # Prepared statements are off, because they do not work through a pooler such as PgBouncer.
    "psycopg": {
        "connect_timeout": CONNECT_SECONDS,
        "tcp_user_timeout": 1000 * LOCK_SECONDS,
        "keepalives_idle": LOCK_SECONDS,
        "prepare_threshold": None,
        "client_encoding": "utf8",
    },
    "pysqlite": {"timeout": LOCK_SECONDS, "isolation_level": None, "check_same_thread": False},
}
_READING = {
    "postgresql": [
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
        "SET LOCAL DateStyle = ISO",
        "SET LOCAL extra_float_digits = 1",
    ],
    "sqlite": ["PRAGMA query_only = ON", "BEGIN"],
    "mysql": ["START TRANSACTION READ ONLY"],
}
_WRITING = {
    "postgresql": [
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED",
        f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'",
        # A frozen writer must not keep the table's lock.
        f"SET LOCAL idle_in_transaction_session_timeout = '{2 * LOCK_SECONDS}s'",
    ],
    "sqlite": ["BEGIN IMMEDIATE"],
}
_LOCK_WAITS = {"postgresql": "SET LOCAL lock_timeout = {}", "sqlite": "PRAGMA busy_timeout = {}"}


@contextmanager
def transaction(
    name: SqlName, writing: bool = False, lock_seconds: int | None = None
) -> Iterator[Connection]:
    """Open a transaction, which is rolled back unless the caller commits.

    With `lock_seconds`, a statement that waits longer than that for a lock raises UnreachableError.
    """
    url = _url(name.connection)
    if not writing and _lacks_its_file(url):  # Connecting would create it.
        raise UnreachableError(f"{name} is not available: its file {url.database} does not exist.")
    try:
        arguments = {
            key: value
            for key, value in _ARGUMENTS.get(url.get_driver_name(), {}).items()
            if key not in url.query
        }
        engine = create_engine(url, poolclass=NullPool, hide_parameters=True, connect_args=arguments)
    except (ImportError, exc.ArgumentError):
        raise UsageError(
            f"{connection_variable(name.connection)} needs a driver for {url.drivername}: install one."
        ) from None
    try:
        with engine.connect() as connection:
            for statement in (_WRITING if writing else _READING).get(engine.dialect.name, ()):
                connection.exec_driver_sql(statement)
            if lock_seconds and (wait := _LOCK_WAITS.get(engine.dialect.name)):
                connection.exec_driver_sql(wait.format(1000 * lock_seconds))
            yield connection
    except (exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error, UnicodeError) as error:
        raise as_ours(getattr(error, "orig", None) or error, name, url, writing) from None


def require_writable(name: SqlName) -> None:
    if (kind := _url(name.connection).get_backend_name()) not in _WRITING:
        raise UsageError(
            f"Scores can be added exactly once only to PostgreSQL and SQLite, and {name} is {kind}."
        )


def is_absent(name: SqlName) -> bool:
    """Say whether the database is an SQLite file that does not exist yet."""
    return _lacks_its_file(_url(name.connection))


def _lacks_its_file(url: URL) -> bool:
    return (
        url.get_backend_name() == "sqlite"
        and "uri" not in url.query
        and not Path(url.database or "").is_file()
    )


def _url(connection: str) -> URL:
    text, variable = connection_url(connection), connection_variable(connection)
    if re.search(r"://[^/:]*:[^@]*@[^=]*@", text):  # The rest of the password would pass for the host.
        raise UsageError(f"{variable} has a second @: in a password, write it as %40.")
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        raise UsageError(f"{variable} is not a URL such as postgresql://user@host/warehouse.") from None
    return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgres", "postgresql") else url
