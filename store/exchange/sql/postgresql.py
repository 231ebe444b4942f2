"""Rows out of and into PostgreSQL by COPY, which is ten times as fast as statements are."""

from collections.abc import Generator, Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow_csv
from sqlalchemy import Connection, Select, Table

from svmq.store.formats.buffers import single_array
from svmq.store.formats.cells.columns import without_midnight, without_padding
from svmq.store.formats.threads import in_threads

_BYTES_PER_BATCH = 4_000_000
# By the identifiers of PostgreSQL's built-in types. Any other is taken as its text.
_TYPES = {
    16: pa.bool_(),
    20: pa.int64(),
    21: pa.int32(),
    23: pa.int32(),
    700: pa.float32(),
    701: pa.float64(),
}
_NUMERIC, _TIMESTAMP = 1700, 1114


def copy_out(
    connection: Connection, statement: Select[object], typed: set[int]
) -> Generator[pa.Table, None, None]:
    compiled = statement.compile(connection)
    with _cursor(connection) as cursor:
        # Asking for binary results makes the server refuse more than one statement.
        cursor.execute(f"{compiled} LIMIT 0", compiled.params, binary=True)
        names, kinds = zip(*((column.name, column.type_code) for column in cursor.description), strict=True)
        typed |= {at for at, kind in enumerate(kinds) if kind == _NUMERIC}
        with _copy(cursor, f"COPY ({compiled}) TO STDOUT (FORMAT csv)", compiled.params) as copy:
            for rows in in_threads(lambda block: _parse(block, kinds), _blocks(copy)):
                yield rows.rename_columns(names)


def copy_in(connection: Connection, table: Table, names: list[str], parts: Iterable[pa.Table]) -> None:
    quoting = connection.dialect.identifier_preparer
    columns = ", ".join(map(quoting.quote_identifier, names))
    statement = f"COPY {quoting.format_table(table)} ({columns}) FROM STDIN (FORMAT csv)"
    with _cursor(connection) as cursor, _copy(cursor, statement, {}) as copy:
        for text in in_threads(_as_csv, parts):
            copy.write(memoryview(text).cast("B"))


def _copy(cursor: Any, statement: str, parameters: dict[str, Any]) -> Any:
    """SQLAlchemy has doubled any per cent sign, which psycopg undoes only if it is given parameters."""
    return cursor.copy(statement if parameters else statement.replace("%%", "%"), parameters)


def _cursor(connection: Connection) -> Any:
    return connection.connection.cursor()


def _blocks(copy: Any) -> Iterator[bytearray]:
    """Each message is one row. Those that have arrived are taken straight from libpq, which is quicker."""
    from psycopg import errors, pq

    wire, block = copy.connection.pgconn, bytearray()
    while row := copy.read():
        size = len(row)
        while size > 0:
            block += row
            if len(block) >= _BYTES_PER_BATCH:
                yield block
                block = bytearray()
            size, row = wire.get_copy_data(1)
        if size < 0:
            for result in list(iter(wire.get_result, None)):
                if result.status != pq.ExecStatus.COMMAND_OK:
                    raise errors.error_from_result(result)
            break
    if block:
        yield block


def _parse(block: bytearray, kinds: tuple[int, ...]) -> pa.Table:
    types = {str(at): _TYPES.get(kind, pa.string()) for at, kind in enumerate(kinds)}
    rows = arrow_csv.read_csv(
        pa.BufferReader(block),
        arrow_csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(block) + 1),
        arrow_csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        arrow_csv.ConvertOptions(column_types=types, null_values=[""], true_values=["t"], false_values=["f"]),
    )
    for at, kind in enumerate(kinds):
        if tidy := {_NUMERIC: without_padding, _TIMESTAMP: without_midnight}.get(kind):
            rows = rows.set_column(at, str(at), tidy(single_array(rows.column(at))))
    return rows


def _as_csv(rows: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    arrow_csv.write_csv(rows, sink, arrow_csv.WriteOptions(include_header=False))
    return sink.getvalue()
