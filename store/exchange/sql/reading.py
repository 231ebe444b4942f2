"""The rows of a table or a query, from one read-only snapshot, as a stream of Parquet parts."""

import json
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sqlalchemy import Connection, Date, bindparam, inspect, literal_column, quoted_name, select, table, text

from svmq.core.errors import UnreadableError
from svmq.store.exchange.sql import postgresql
from svmq.store.exchange.sql.connecting import transaction
from svmq.store.exchange.sql.names import Selection, SqlName
from svmq.store.formats.cells.typed import text_columns
from svmq.store.formats.folders import zipped
from svmq.store.formats.readers.parquet import TYPED_COLUMNS_KEY
from svmq.store.formats.readers.source import check_column_count
from svmq.store.formats.streams import Outlet
from svmq.store.rows.ids import sum_row_hashes

_CELLS_PER_BATCH = 250_000


def read_rows(
    selection: Selection, typed: set[int], lock_seconds: int | None, if_exists: bool = False
) -> Generator[pa.Table, None, None]:
    """Yield the rows in batches, and add to `typed` the positions of the text columns that hold numbers."""
    name = selection.name
    with transaction(name, lock_seconds=lock_seconds) as connection:
        if not (if_exists and name.table is not None) or _exists(connection, name):
            read = postgresql.copy_out if connection.dialect.driver == "psycopg" else _fetch
            yield from read(connection, _query(selection), typed)


def as_parts(
    selection: Selection, take_content_hash: Callable[[bytes], None] | None, lock_seconds: int | None
) -> Generator[bytes, None, None]:
    """Stream the rows as a zipped folder of Parquet parts, each of which can be read once it has come.

    The content's hash ignores the order of the rows, which a database does not keep.
    """
    sums, typed = np.zeros(2, np.uint64), set[int]()

    def parts(tables: Iterable[pa.Table]) -> Iterator[tuple[str, list[bytes]]]:
        for number, rows in enumerate(tables):
            sums[:] += sum_row_hashes(rows) if take_content_hash else np.uint64(0)
            yield f"part-{number:08}.parquet", [_as_parquet(rows, typed)]

    with closing(read_rows(selection, typed, lock_seconds)) as tables:
        if (first := next(tables, None)) is None:
            raise UnreadableError(f"{selection.name} gives no rows.")
        check_column_count(first.num_columns, str(selection.name))
        yield from zipped(parts(chain([first], tables)))
    if take_content_hash:
        take_content_hash(json.dumps([first.schema.names, sums.tolist()]).encode())


def _as_parquet(rows: pa.Table, typed: set[int]) -> bytes:
    sink = Outlet()
    with pq.ParquetWriter(
        sink, rows.schema, compression="none", use_dictionary=False, write_statistics=False
    ) as writer:
        writer.write_table(rows)
        writer.add_key_value_metadata({TYPED_COLUMNS_KEY: json.dumps(sorted(typed))})
    return sink.take()


def _exists(connection: Connection, name: SqlName) -> bool:
    if connection.dialect.name != "postgresql":
        return inspect(connection).has_table(str(name.table), name.schema)
    return postgresql.table_id(connection, name.schema, str(name.table)) is not None


def _query(selection: Selection) -> postgresql.Query:
    """Build the statement. A user's query is not wrapped, since no wrapper is valid in every database."""
    name = selection.name
    if selection.query is None:
        schema = name.schema and quoted_name(name.schema, True)
        return select(literal_column("*")).select_from(
            table(quoted_name(str(name.table), True), schema=schema)
        )
    if not selection.is_a_select:
        raise UnreadableError(f"{name} cannot be read: the query must be one SELECT.")
    query = text(selection.query)
    return query.bindparams(bindparam("date", selection.day, Date)) if selection.day else query


def _fetch(
    connection: Connection, query: postgresql.Query, typed: set[int]
) -> Generator[pa.Table, None, None]:
    """Yield the rows as text, since in SQLite each value has a type of its own."""
    result = connection.execution_options(stream_results=True).execute(query)
    names = _numbering_repeats(result.keys())
    for rows in result.partitions(_CELLS_PER_BATCH // len(names)):
        yield pa.Table.from_arrays(text_columns(rows, typed), names=names)


def _numbering_repeats(names: Iterable[str]) -> list[str]:
    """A join's second `id` becomes `id:1`, as SQLite names it in a view."""
    numbered, seen = [], Counter[str]()
    for name in names:
        numbered.append(f"{name}:{seen[name.lower()]}" if seen[name.lower()] else name)
        seen[name.lower()] += 1
    return numbered
