"""Matching the columns of scores with those of a user's table, and refusing a table that does not fit."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import DOMAIN

from svmq.core.data.labels import quote_some
from svmq.core.data.names import column_key, match_columns
from svmq.core.errors import UsageError
from svmq.core.specs.reading import ScoreColumnKind, ScoreColumns
from svmq.store.exchange.sql.column_types import AS_OF, JOB, ColumnType
from svmq.store.exchange.sql.names import SqlName

_ADVICE = "Alter it, or name a new table."
_NEW_TYPES: dict[ScoreColumnKind, Any] = {"whole": sa.BigInteger, "number": sa.Double}
# SQLAlchemy does not reflect the digits of the type behind a domain.
_DIGITS_OF_DOMAIN = sa.text(
    "SELECT numeric_precision, numeric_scale FROM information_schema.domains "
    "WHERE domain_name = :name AND domain_schema = coalesce(:schema, domain_schema)"
)


@dataclass(frozen=True)
class ScoreTable:
    """A user's table that fits the scores.

    For each column that svmq fills, `spellings` has the table's name for it and `types` has its type.
    """

    name: SqlName
    columns: ScoreColumns
    spellings: dict[str, str]
    types: dict[str, ColumnType]

    def for_statements(self) -> sa.Table:
        """Describe the table to SQLAlchemy without types, so that the database converts each value."""
        listed: Iterator[sa.Column[Any]] = (
            sa.Column(theirs, key=JOB if ours == JOB else f"column_{at}", quote=True)
            for at, (ours, theirs) in enumerate(self.spellings.items())
        )
        return table_named(self.name, *listed)

    @property
    def could_change_values(self) -> bool:
        """Say whether a column that is copied from the input, as text, goes into a column of numbers."""
        return any(self.types[column].is_number for column in self._copied)

    @property
    def _copied(self) -> list[str]:
        return [column for column, kind in self.columns.items() if kind in ("id", "anything")]

    def refuse_to_change_values(self, rows: pa.Table) -> None:
        changed = [
            column
            for column in self._copied
            if self.types[column].would_change(rows[column], is_id=self.columns[column] == "id")
        ]
        if changed:
            raise UsageError(
                f"{self.name} was left alone, as its type for {quote_some(changed, 20)} would round some "
                f"values or drop their leading zeros. {_ADVICE}"
            )


def table_named(name: SqlName, *parts: sa.Column[Any] | sa.Constraint) -> sa.Table:
    return sa.Table(str(name.table), sa.MetaData(), *parts, schema=name.schema, quote=True, quote_schema=True)


def create_table(connection: sa.Connection, name: SqlName, columns: ScoreColumns) -> ScoreTable:
    """Create a table for scores. Its primary key indexes the job, and allows deletes under replication."""
    types = {column: _NEW_TYPES.get(kind, sa.Text) for column, kind in _with_job(columns).items()}
    if not _keeps(columns, AS_OF):
        types[AS_OF] = sa.Date
    listed = (sa.Column(column, its_type, quote=True) for column, its_type in types.items())
    table_named(name, *listed, sa.PrimaryKeyConstraint(JOB, "row")).create(connection)
    spellings = {column: column for column in types}
    return ScoreTable(name, columns, spellings, {its: ColumnType(each()) for its, each in types.items()})


def find_table(connection: sa.Connection, name: SqlName, columns: ScoreColumns) -> ScoreTable | None:
    """Give None if there is no such table yet. Raises UsageError for one that does not fit."""
    inspector, table, columns = sa.inspect(connection), str(name.table), _with_job(columns)
    most = connection.dialect.max_identifier_length
    if long := [each for each in (table, *columns) if len(each.encode()) > most]:
        raise UsageError(f"{name} cannot take the name {quote_some(long)}, as its limit is {most} bytes.")
    if name.schema and not inspector.has_schema(name.schema):
        raise UsageError(f'sql://{name.connection} has no schema "{name.schema}".')
    if not inspector.has_table(table, name.schema):
        return None
    if table in inspector.get_view_names(name.schema):
        raise UsageError(f"{name} is a view: name a table for the scores.")
    theirs = {each["name"]: each for each in inspector.get_columns(table, name.schema)}
    wanted = [*columns] if _keeps(columns, AS_OF) else [*columns, AS_OF]
    spellings = {ours: found[0] for ours, found in match_columns(wanted, theirs).items() if found}
    types = {ours: _type_of(connection, theirs[its]["type"]) for ours, its in spellings.items()}
    if AS_OF in spellings.keys() - columns and not _takes_the_day(theirs[spellings[AS_OF]], types[AS_OF]):
        del spellings[AS_OF]
    keys = inspector.get_pk_constraint(table, name.schema)["constrained_columns"]
    unfilled = (each for its, each in theirs.items() if its not in spellings.values())
    faults = {
        "lacks the columns": [column for column in columns if column not in spellings],
        "has the wrong type for": [
            column
            for column, kind in columns.items()
            if column in types and not types[column].holds(column, kind)
        ],
        "needs a value in": [each["name"] for each in unfilled if _needs_a_value(each, keys)],
    }
    if said := [f"{fault} {quote_some(names, 20)}" for fault, names in faults.items() if names]:
        hint = " Figures fit double precision, and ids fit text." * bool(faults["has the wrong type for"])
        raise UsageError(
            f"{name} does not fit these scores, and was left alone: it {'; it '.join(said)}.{hint} {_ADVICE}"
        )
    return ScoreTable(name, columns, spellings, types)


def _keeps(columns: ScoreColumns, name: str) -> bool:
    return column_key(name) in map(column_key, columns)


def _with_job(columns: ScoreColumns) -> ScoreColumns:
    if _keeps(columns, JOB):
        raise UsageError(f'Column "{JOB}" cannot be kept, as a table of scores has its own: rename it.')
    return {**columns, JOB: "text"}


def _type_of(connection: sa.Connection, declared: Any) -> ColumnType:
    while isinstance(declared, DOMAIN):
        domain, declared = {"name": declared.name, "schema": declared.schema}, declared.data_type
        if isinstance(declared, sa.NUMERIC) and (
            digits := connection.execute(_DIGITS_OF_DOMAIN, domain).first()
        ):
            declared = sa.NUMERIC(*digits)
    return ColumnType.of(declared, enforced=connection.dialect.name != "sqlite")


def _takes_the_day(column: Any, its_type: ColumnType) -> bool:
    """Say whether svmq should fill `as_of`. A table may fill its own, as with a default of now."""
    if isinstance(its_type.declared, sa.DateTime):
        return not (column.get("default") or column.get("computed"))
    is_day = isinstance(its_type.declared, sa.Date) or its_type.holds(AS_OF, "text")
    return is_day and not column.get("computed")


def _needs_a_value(column: Any, keys: list[str]) -> bool:
    counts_itself = (
        keys == [column["name"]] and isinstance(column["type"], sa.Integer) and "autoincrement" not in column
    )
    return not (
        column["nullable"]
        or counts_itself
        or any(column.get(key) for key in ("default", "identity", "computed"))
    )
