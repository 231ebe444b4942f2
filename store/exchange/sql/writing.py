"""Adding a run's scores to a table: in one transaction, and once however often it is tried."""

import json
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from svmq.core.data.labels import quote_some
from svmq.core.data.names import name_key
from svmq.core.errors import UnreachableError, UsageError
from svmq.core.records import Json
from svmq.core.specs.reading import ScoreColumnKind, ScoreColumns
from svmq.store.exchange.place import BrokenOffError, OutgoingScores
from svmq.store.exchange.sql import postgresql
from svmq.store.exchange.sql.connecting import is_absent, require_writable, transaction
from svmq.store.exchange.sql.names import SqlName
from svmq.store.formats.buffers import joined_bytes, scalar, single_array

JOB = "job"
MANIFESTS = "svmq_manifests"
_ROWS_PER_STATEMENT = 10_000
_JOB_ID_LENGTH = 12
_TABLE_LOCKS = 0x73766D74
_KINDS: dict[pa.DataType, ScoreColumnKind] = {pa.int64(): "whole", pa.float64(): "number"}
_TYPES: dict[ScoreColumnKind, Any] = {
    "whole": sa.BigInteger,
    "number": sa.Double,
    "text": sa.Text,
    "anything": sa.Text,
    "id": sa.Text,
}


def check_fits(name: SqlName, columns: ScoreColumns) -> None:
    require_writable(name)
    if not is_absent(name):
        with transaction(name) as connection:
            _their_names(connection, name, _with_job(columns))


def add_scores(name: SqlName, scores: OutgoingScores, manifest: Json, last_check: Callable[[], None]) -> None:
    """The rows are their own record of delivery: under the table's lock, a job that is there is not added."""
    require_writable(name)
    parts, job, committing = scores.tables(), manifest["job"], False
    first = next(parts)
    columns = _with_job({field.name: _KINDS.get(field.type, "anything") for field in first.schema})
    try:
        with transaction(name, writing=True) as connection:
            _lock(connection, str(name.table))
            names = _their_names(connection, name, columns)
            table = _table(
                str(name.table), name.schema, dict(zip(names or columns, columns.values(), strict=True))
            )
            job_column = list(table.c)[-1]
            if names is None:
                table.create(connection)
            elif connection.execute(sa.select(job_column).where(job_column == job).limit(1)).first():
                return
            _insert(connection, table, (_ready(part, job) for part in chain([first], parts)))
            if names is None:
                sa.Index(f"svmq_job_{job}", job_column).create(connection)
            _record(connection, name, manifest)
            last_check()
            committing = True
            connection.commit()
    except UnreachableError as error:
        if committing:  # A commit can happen, and its answer be lost.
            raise BrokenOffError(str(error), error.summary) from error
        raise


def _with_job(columns: ScoreColumns) -> ScoreColumns:
    if JOB in map(name_key, columns):
        raise UsageError(f'Column "{JOB}" cannot be kept, as a table of scores has its own: rename it.')
    return {**columns, JOB: "text"}


def _lock(connection: sa.Connection, table: str) -> None:
    """By the bare name, since one table can be named with its schema or without. SQLite has one writer."""
    if connection.dialect.name == "postgresql":
        connection.execute(
            sa.select(sa.func.pg_advisory_xact_lock(_TABLE_LOCKS, zlib.crc32(table.encode()) >> 1))
        )


def _table(name: str, schema: str | None, columns: ScoreColumns) -> sa.Table:
    listed = (sa.Column(column, _TYPES[kind], quote=True) for column, kind in columns.items())
    return sa.Table(name, sa.MetaData(), *listed, schema=schema, quote=True, quote_schema=True)


def _their_names(connection: sa.Connection, name: SqlName, columns: ScoreColumns) -> list[str] | None:
    """The table's spelling of each column, or None if it is not there. Refuses one that does not fit."""
    inspector, table = sa.inspect(connection), str(name.table)
    most = connection.dialect.max_identifier_length
    if long := [each for each in (table, *columns) if len(each.encode()) > most]:
        raise UsageError(f"{name} cannot take the name {quote_some(long)}, as its limit is {most} bytes.")
    if name.schema and not inspector.has_schema(name.schema):
        raise UsageError(f'sql://{name.connection} has no schema "{name.schema}".')
    if not inspector.has_table(table, name.schema):
        return None
    if table in inspector.get_view_names(name.schema):
        raise UsageError(f"{name} is a view: name a table for the scores.")
    theirs = {name_key(each["name"]): each for each in inspector.get_columns(table, name.schema)}
    found = {column: theirs.pop(name_key(column), None) for column in columns}
    keys = inspector.get_pk_constraint(table, name.schema)["constrained_columns"]
    faults = {
        "lacks the columns": [column for column, its in found.items() if its is None],
        "has the wrong type for": [
            c for c, its in found.items() if its and not _holds(its["type"], c, columns[c])
        ],
        "needs a value in": [its["name"] for its in theirs.values() if _needs_a_value(its, keys)],
    }
    if said := [f"{fault} {quote_some(names, 20)}" for fault, names in faults.items() if names]:
        raise UsageError(
            f"{name} does not fit these scores, and was left alone: it {'; it '.join(said)}. "
            "Alter it, or name a new table."
        )
    return [its["name"] for its in found.values() if its]


def _holds(theirs: Any, column: str, kind: str) -> bool:
    if kind in ("anything", "id") or isinstance(theirs, sa.types.NullType):
        return True
    if isinstance(theirs, sa.String):
        return kind == "text" and not (column == JOB and (theirs.length or _JOB_ID_LENGTH) < _JOB_ID_LENGTH)
    fractions = isinstance(theirs, sa.Float) or (
        isinstance(theirs, sa.Numeric) and (theirs.precision is None or theirs.scale)
    )
    return (
        bool(fractions)
        if kind == "number"
        else kind == "whole" and isinstance(theirs, sa.Integer | sa.Numeric | sa.Float)
    )


def _needs_a_value(column: Any, keys: list[str]) -> bool:
    counts_itself = (
        keys == [column["name"]] and isinstance(column["type"], sa.Integer) and "autoincrement" not in column
    )
    return not (
        column["nullable"]
        or counts_itself
        or any(column.get(key) for key in ("default", "identity", "computed"))
    )


def _ready(part: pa.Table, job: str) -> pa.Table:
    """An empty text becomes NULL. A NUL, which PostgreSQL cannot hold, becomes the replacement character."""
    columns = []
    for column in map(single_array, part.columns):
        if column.type == pa.string():
            if b"\0" in joined_bytes(column):
                column = pc.replace_substring(column, "\0", "\ufffd")
            if (empty := pc.equal(column, scalar(""))).true_count:
                column = pc.if_else(empty, pa.nulls(len(column), pa.string()), column)
        columns.append(column)
    return pa.Table.from_arrays(
        [*columns, pa.repeat(scalar(job), len(part))], names=[*part.column_names, JOB]
    )


def _insert(connection: sa.Connection, table: sa.Table, parts: Iterable[pa.Table]) -> None:
    names = [column.name for column in table.c]
    if connection.dialect.driver == "psycopg":
        postgresql.copy_in(connection, table, names, parts)
        return
    for batch in (batch for part in parts for batch in part.to_batches(_ROWS_PER_STATEMENT)):
        rows = zip(*(column.to_pylist() for column in batch.columns), strict=True)
        connection.execute(table.insert(), [dict(zip(names, row, strict=True)) for row in rows])


def _record(connection: sa.Connection, name: SqlName, manifest: Json) -> None:
    """Beside the scores, unless this user may not: the service always has the manifest too."""
    row = {
        JOB: manifest["job"],
        "scores_table": name.table,
        "as_of": manifest["as_of"],
        "manifest": json.dumps(manifest),
    }
    table = _table(MANIFESTS, name.schema, dict.fromkeys(row, "text"))
    _lock(connection, MANIFESTS)
    with suppress(sa.exc.ProgrammingError), connection.begin_nested():
        table.create(connection, checkfirst=True)
        connection.execute(table.delete().filter_by(job=row[JOB], scores_table=name.table))
        connection.execute(table.insert().values(row))
