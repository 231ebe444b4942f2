"""Writing a run's scores to a table in one transaction. Retries never add the rows twice."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa
import sqlalchemy as sa

from svmq.core.errors import UnreachableError, UsageError
from svmq.core.records import Json
from svmq.core.specs.reading import ScoreColumnKind, ScoreColumns
from svmq.store.exchange.manifests import SupersededError
from svmq.store.exchange.place import BrokenOffError, OutgoingScores
from svmq.store.exchange.sql import postgresql
from svmq.store.exchange.sql.column_types import AS_OF, JOB
from svmq.store.exchange.sql.connecting import is_absent, require_writable, transaction
from svmq.store.exchange.sql.manifest_table import MANIFESTS, ManifestTable
from svmq.store.exchange.sql.names import SqlName
from svmq.store.exchange.sql.privileges import may_create_tables, privileges_on
from svmq.store.exchange.sql.score_tables import ScoreTable, create_table, find_table
from svmq.store.formats.buffers import scalar, single_array
from svmq.store.formats.writers import for_a_database, render

_ROWS_PER_STATEMENT = 10_000
_TABLE_LOCKS = 0x73766D74
_KINDS: dict[pa.DataType, ScoreColumnKind] = {pa.int64(): "whole", pa.float64(): "number"}


class _Writer:
    """One transaction's work on a table that fits, and that this user may add rows to."""

    def __init__(self, connection: sa.Connection, table: ScoreTable) -> None:
        self._connection, self._fit, self._table = connection, table, table.for_statements()
        self._job = self._table.c[JOB]
        self._privileges = privileges_on(
            connection, table.name, [table.spellings[JOB]], table.spellings.values()
        )
        self._privileges.require("SELECT", "INSERT")

    def present(self, jobs: Iterable[str]) -> list[str]:
        """Return the jobs among these that have rows in the table."""
        any_row = sa.select(self._job).limit(1)
        return [job for job in jobs if self._connection.scalar(any_row.where(self._job == job))]

    def require_deletable(self, jobs: Sequence[str]) -> None:
        if self.present(jobs):
            self._privileges.require("DELETE")

    def delete(self, jobs: Sequence[str]) -> None:
        if not self.present(jobs):
            return
        self._privileges.require("DELETE")
        if self._privileges.lacks_replica_identity:  # Release 0.2.0 gave its tables no key.
            name = self._connection.dialect.identifier_preparer.format_table(self._table)
            self._connection.exec_driver_sql(f"ALTER TABLE {name} REPLICA IDENTITY FULL")
        self._connection.execute(self._table.delete().where(self._job.in_(jobs)))
        if self._privileges.has_row_security and self.present(jobs):
            raise self._refused_by_policy("keeps this user from deleting the earlier job's rows")

    def insert(self, scores: OutgoingScores, columns: ScoreColumns, manifest: Json) -> None:
        constants = {JOB: manifest["job"], AS_OF: manifest["day"]}
        # PostgreSQL allows no COPY under row-level security.
        if self._connection.dialect.driver == "psycopg" and not self._privileges.has_row_security:
            added = [name for name in self._fit.spellings if name not in columns]
            names = [self._fit.spellings[name] for name in (*columns, *added)]
            lines = (
                render(self._checked(scores), "copy")
                if self._fit.could_change_values
                else scores.encoded("copy")
            )
            postgresql.copy_in(
                self._connection, self._table, names, lines, [constants[name] for name in added]
            )
            return
        ready = (self._ready(part, constants) for part in self._checked(scores))
        keys = self._table.c.keys()
        for batch in (batch for part in ready for batch in part.to_batches(_ROWS_PER_STATEMENT)):
            rows = zip(*(column.to_pylist() for column in batch.columns), strict=True)
            self._connection.execute(
                self._table.insert(), [dict(zip(keys, row, strict=True)) for row in rows]
            )
        if self._privileges.has_row_security and self._count(manifest["job"]) != manifest["rows"]:
            raise self._refused_by_policy("hides rows that this user adds, so they could be added twice")

    def _checked(self, scores: OutgoingScores) -> Iterator[pa.Table]:
        for part in scores.tables():
            self._fit.refuse_to_change_values(part)
            yield part

    def _ready(self, part: pa.Table, constants: dict[str, str]) -> pa.Table:
        columns = [
            for_a_database(single_array(part[name]))
            if name in part.column_names
            else pa.repeat(scalar(constants[name]), len(part))
            for name in self._fit.spellings
        ]
        return pa.Table.from_arrays(columns, names=list(self._fit.spellings))

    def _count(self, job: str) -> int | None:
        return self._connection.scalar(sa.select(sa.func.count(self._job)).where(self._job == job))

    def _refused_by_policy(self, fault: str) -> UsageError:
        return UsageError(
            f"{self._fit.name} was left alone, as row-level security {fault}: widen its policy."
        )


def check_fits(
    name: SqlName, columns: ScoreColumns, replaces: Sequence[str], lock_seconds: int | None
) -> None:
    require_writable(name)
    if not is_absent(name):
        with transaction(name, lock_seconds=lock_seconds) as connection:
            if table := _usable_table(connection, name, columns):
                _Writer(connection, table).require_deletable(replaces)


def put_scores(
    name: SqlName,
    scores: OutgoingScores,
    manifest: Json,
    replaces: Sequence[str],
    last_check: Callable[[], None],
) -> None:
    """Add the scores, and delete those of the jobs that they replace.

    This is idempotent: under the table's lock, the insert is skipped if the job already has rows there.
    """
    require_writable(name)
    job, committing = manifest["job"], False
    columns: ScoreColumns = {
        field.name: "id" if field.name == manifest["id_column"] else _KINDS.get(field.type, "anything")
        for field in next(scores.tables()).schema
    }
    try:
        with transaction(name, writing=True) as connection:
            _lock(connection, str(name.table))
            table = _usable_table(connection, name, columns) or create_table(connection, name, columns)
            writer, manifests = _Writer(connection, table), ManifestTable(connection, name)
            if newer := writer.present(manifests.jobs_that_replaced(job)):
                raise SupersededError(str(name), job, newer[0])
            writer.delete(replaces)
            if not writer.present([job]):
                writer.insert(scores, columns, manifest)
            _lock(connection, MANIFESTS)
            manifests.add(manifest, replaces)
            last_check()
            committing = True
            connection.commit()
    except UnreachableError as error:
        if committing:  # A commit can happen, and its answer be lost.
            raise BrokenOffError(str(error), error.summary) from error
        raise


def _usable_table(connection: sa.Connection, name: SqlName, columns: ScoreColumns) -> ScoreTable | None:
    """Return the table if this user can write the scores to it, or None if it is still to be created."""
    table = find_table(connection, name, columns)
    if table is None and not may_create_tables(connection, name.schema):
        raise UsageError(
            f"{name} does not exist, and this user may not create it: ask for the CREATE privilege on its "
            "schema, or for the table."
        )
    ManifestTable(connection, name).require_writable()
    return table


def _lock(connection: sa.Connection, table: str) -> None:
    """Take an advisory lock on a table's name. SQLite needs none, as it has one writer.

    The key leaves out the schema, because the same table can be addressed with or without it.
    """
    if connection.dialect.name == "postgresql":
        connection.execute(
            sa.select(sa.func.pg_advisory_xact_lock(_TABLE_LOCKS, zlib.crc32(table.encode()) >> 1))
        )
