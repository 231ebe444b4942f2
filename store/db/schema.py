"""Keeping the database's schema at the revision that this code expects."""

from contextlib import nullcontext
from importlib.resources import files
from typing import TYPE_CHECKING

from sqlalchemy import inspect, text
from sqlalchemy.orm import Session

from svmq.core.errors import UsageError
from svmq.host.locks import locked
from svmq.host.settings import Settings
from svmq.store.db.database import Database, lock_number

if TYPE_CHECKING:
    from alembic.config import Config

# This is spelled out so that an ordinary start need not import Alembic. A test keeps it up to date.
HEAD = "0003"
MIGRATION_LOCK = 0x73766D71


def require_current(database: Database, settings: Settings) -> None:
    """Set up an empty database. Refuse one that another release wrote: upgrading is a person's decision."""
    # SQLite's busy timeout does not cover two processes that both turn a new file to WAL.
    on_sqlite = database.engine.dialect.name == "sqlite"
    with locked(settings.home_folder()) if on_sqlite else nullcontext():
        with database.read() as session:
            revision = _revision(session)
        if revision is None:
            upgrade(database)
        elif revision != HEAD:
            _refuse_newer(revision)
            raise UsageError(f"The database's schema ({revision}) is out of date: run `svmq db upgrade`.")


def upgrade(database: Database) -> str | None:
    """Migrate to the newest revision in one transaction, and return the revision that was there before."""
    from alembic import command

    from svmq.migrations import misplaced

    misplaced.fetch_database(database)
    config = alembic_config()
    with database.write() as session:
        if database.engine.dialect.name == "postgresql":
            session.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
        lock_number(session, MIGRATION_LOCK)
        before = _revision(session)
        _refuse_newer(before)
        if before is None and database.engine.dialect.name == "postgresql":
            _refuse_narrow_encoding(session)
        config.attributes["connection"] = session.connection()
        command.upgrade(config, "head")
    misplaced.fetch_files(database)
    return before


def alembic_config() -> "Config":
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(files("svmq.migrations")).replace("%", "%%"))
    return config


def _revision(session: Session) -> str | None:
    if not inspect(session.connection()).has_table("alembic_version"):
        return None
    return session.scalars(text("SELECT version_num FROM alembic_version")).one_or_none()


def _refuse_narrow_encoding(session: Session) -> None:
    """Refuse an encoding that cannot hold all of Unicode. SQL_ASCII will do, as it keeps any bytes."""
    if (encoding := session.scalar(text("SHOW server_encoding"))) not in ("UTF8", "SQL_ASCII"):
        raise UsageError(
            f"The database's encoding, {encoding}, cannot hold every name: "
            "make one with `createdb --encoding UTF8 --template template0`."
        )


def _refuse_newer(revision: str | None) -> None:
    if revision is not None and revision > HEAD:
        raise UsageError(
            f"The database's schema ({revision}) is from a newer svmq: upgrade svmq on this host."
        )
