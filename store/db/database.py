"""Transactions on SQLite or PostgreSQL, and the database's own clock."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import pydantic_core
from sqlalchemy import (
    URL,
    ColumnElement,
    Double,
    Engine,
    exc,
    func,
    literal_column,
    select,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session, configure_mappers
from sqlalchemy.sql.functions import FunctionElement

from svmq.core.errors import UnreachableError, UsageError
from svmq.host.settings import DATABASE_FILE, Settings
from svmq.store.db.postgresql import OPENING, create_postgresql_engine, parse_url
from svmq.store.db.sqlite import create_sqlite_engine, flush_log

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

__all__ = [
    "ONE",
    "Database",
    "DatabaseFaultError",
    "DatabaseOutageError",
    "Now",
    "Session",
    "is_any_of",
    "lock_number",
    "now",
    "takes_writes",
    "upsert",
]

T = TypeVar("T")

RECONNECT_SECONDS = 0.25
_DAMAGE_ON_POSTGRESQL = ("XX001", "XX002")
# These SQLSTATE codes mean that a privilege, a table, a column or the schema is missing.
_LACKS_ON_POSTGRESQL = ("42501", "42P01", "42703", "3F000")
# Use this as a LIMIT. With a parameter there, PostgreSQL would plan the statement afresh at each run.
ONE: ColumnElement[int] = literal_column("1")


class DatabaseOutageError(UnreachableError):
    """The database could not do the work just now."""


class DatabaseFaultError(UnreachableError):
    """The database is damaged or refuses the work, and will go on doing so until a person mends it."""


class Now(FunctionElement[float]):
    """Seconds since 1970 on the database's clock, the one clock that all hosts share."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


def prepare_mappings() -> None:
    """Configure SQLAlchemy's mappers before forking, so that each child need not at its first query."""
    configure_mappers()


def now(session: Session) -> float:
    return session.scalars(select(Now())).one()


class Database:
    def __init__(self, settings: Settings, ping: bool = True) -> None:
        """`ping` tests each connection before use, which a process that retries anyway does not need."""
        self.settings = settings
        self.engine = _create_engine(settings, ping, self._read_json)
        on_sqlite = self.engine.dialect.name == "sqlite"
        self.file = Path(str(self.engine.url.database)).absolute() if on_sqlite else None
        self._reader = self.engine.execution_options(read_only=True)
        self._questions: dict[ColumnElement[bool], str] = {}

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Open a transaction, which is committed and on disk when the block ends."""
        with self._transaction(self.engine) as session:
            yield session
        if self.file is not None:
            try:
                flush_log(self.file)
            except OSError as error:
                raise DatabaseOutageError(f"The database is not available: {error.strerror}.") from error

    def read(self) -> AbstractContextManager[Session]:
        return self._transaction(self._reader)

    def holds(self, condition: ColumnElement[bool]) -> bool:
        """Evaluate an SQL condition on a raw connection, at a tenth of the cost of a session.

        Idle processes poll with this. A database error returns True, so that the caller goes on to its real
        work, which hits the same error and reports it.
        """
        if condition not in self._questions:
            compiled = select(condition).compile(self.engine, compile_kwargs={"literal_binds": True})
            self._questions[condition] = str(compiled)
        try:
            with closing(self.engine.raw_connection()) as connection, closing(connection.cursor()) as cursor:
                if opening := connection.info.get(OPENING):
                    cursor.execute(opening)
                cursor.execute(self._questions[condition])
                return bool(cursor.fetchall()[0][0])
        except (exc.SQLAlchemyError, self.engine.dialect.loaded_dbapi.Error):
            return True

    def write_through_outages(self, work: Callable[[Session], T]) -> T:
        """Retry a transaction through outages until it commits.

        `work` must be idempotent, because a commit can succeed and its acknowledgement be lost.
        """
        while True:
            try:
                with self.write() as session:
                    return work(session)
            except DatabaseOutageError:
                time.sleep(RECONNECT_SECONDS)

    @contextmanager
    def _transaction(self, engine: Engine) -> Iterator[Session]:
        try:
            with Session(engine, expire_on_commit=False) as session, session.begin():
                yield session
        except (exc.DBAPIError, exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
            if _is_damage(error):
                raise self._damaged() from error
            if _is_outage(error):
                raise DatabaseOutageError(f"The database is not available: {cause}.") from error
            if _lacks_table_or_right(error):
                raise DatabaseFaultError(
                    f"{self._name} cannot be used ({cause}): svmq needs all of its tables, and every right "
                    "to them."
                ) from error
            raise

    @property
    def _name(self) -> str:
        return f"The database {self.file or self.engine.url.database}"

    def _damaged(self) -> DatabaseFaultError:
        return DatabaseFaultError(f"{self._name} is damaged: restore it from a backup.")

    def _read_json(self, text: str | bytes) -> Any:
        try:
            return pydantic_core.from_json(text)
        except (ValueError, TypeError):
            raise self._damaged() from None


def _is_damage(error: exc.DBAPIError | exc.TimeoutError) -> bool:
    match getattr(error, "orig", None):
        case sqlite3.Error(sqlite_errorcode=code):
            return code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        case sqlite3.OperationalError():  # With no code, the driver found stored text that is not UTF-8.
            return True
        case cause:
            return getattr(cause, "sqlstate", None) in _DAMAGE_ON_POSTGRESQL


def _lacks_table_or_right(error: exc.DBAPIError | exc.TimeoutError) -> bool:
    cause = getattr(error, "orig", None)
    on_sqlite = str(cause).startswith(("no such table", "no such column"))
    return on_sqlite or getattr(cause, "sqlstate", None) in _LACKS_ON_POSTGRESQL


def _is_outage(error: exc.DBAPIError | exc.TimeoutError) -> bool:
    """Tell an outage from a faulty statement, which both drivers may also call an operational error."""
    if isinstance(error, exc.TimeoutError) or error.connection_invalidated:
        return True
    faulty_on_sqlite = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_ERROR
    past_a_limit_of_postgresql = str(getattr(error.orig, "sqlstate", "")).startswith("54")
    return isinstance(error, exc.OperationalError) and not (faulty_on_sqlite or past_a_limit_of_postgresql)


def takes_writes(session: Session) -> bool:
    """Return False for a PostgreSQL standby, which answers queries but lets no work go on."""
    if session.get_bind().dialect.name != "postgresql":
        return True
    return bool(session.scalar(select(func.current_setting("transaction_read_only"))) == "off")


def lock_number(session: Session, number: int) -> None:
    """Take an advisory lock until the transaction ends. SQLite needs none, as it has one writer."""
    if session.get_bind().dialect.name == "postgresql":
        session.execute(select(func.pg_advisory_xact_lock(number)))


def is_any_of(column: Any, values: Iterable[str]) -> ColumnElement[bool]:
    """Build an IN with its values inline, so that the statement is not rendered again at each run."""
    return cast(ColumnElement[bool], column.in_([literal_column(f"'{value}'") for value in values]))


def upsert(session: Session, table: Any) -> "sqlite.Insert | postgresql.Insert":
    """Build an INSERT that takes ON CONFLICT, which both databases spell alike."""
    # Only the dialect in use is imported, as PostgreSQL's is slow to import.
    dialect = import_module(f"sqlalchemy.dialects.{session.get_bind().dialect.name}")
    return cast("sqlite.Insert | postgresql.Insert", dialect.insert(table))


def _find_database(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.home_folder() / DATABASE_FILE))
    try:
        return parse_url(settings.database_url.get_secret_value())
    except (exc.ArgumentError, ValueError):
        raise UsageError("SVMQ_DATABASE_URL is not a URL such as postgresql://user@host/svmq.") from None


def _create_engine(settings: Settings, ping: bool, read_json: Callable[[str | bytes], Any]) -> Engine:
    url = _find_database(settings)
    options: dict[str, Any] = {
        "hide_parameters": True,
        "json_serializer": lambda value: pydantic_core.to_json(value, inf_nan_mode="null").decode(),
        "json_deserializer": read_json,
    }
    if url.get_backend_name() == "postgresql":
        return create_postgresql_engine(url, settings.lease_seconds, pool_pre_ping=ping, **options)
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise UsageError("SVMQ_DATABASE_URL must name a PostgreSQL database or an SQLite file.")
    return create_sqlite_engine(url, **options)
