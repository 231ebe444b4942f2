"""Reading and writing PostgreSQL rows with COPY, which is ten times as fast as statements are."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.csv as arrow_csv
from sqlalchemy import Connection, Select, Table, TextClause, text

from svmq.store.exchange.sql.postgresql_types import Reading, readings_of
from svmq.store.formats.buffers import single_array
from svmq.store.formats.threads import in_threads

Query: TypeAlias = Select[Any] | TextClause

_BYTES_PER_BATCH = 4_000_000


def table_id(connection: Connection, schema: str | None, table: str) -> int | None:
    """Find a table or view as a statement would: by the search path, and with long names cut to 63 bytes."""
    name = "concat_ws('.', quote_ident(:schema), quote_ident(:table))"
    found = connection.scalar(text(f"SELECT to_regclass({name})::oid"), {"schema": schema, "table": table})
    return None if found is None else int(found)


def copy_out(connection: Connection, query: Query, typed: set[int]) -> Generator[pa.Table, None, None]:
    """Yield the query's rows, and add to `typed` the positions of the text columns that hold numbers."""
    compiled = query.compile(connection)
    # Declaring a cursor describes the columns and runs nothing. The server refuses it for anything but one
    # SELECT, so the text is then safe to put between brackets.
    with _cursor(connection, "svmq_columns") as declared:
        described = declared.execute(str(compiled), compiled.params).description or ()
        names, types = [column.name for column in described], [column.type_code for column in described]
    if not names:  # PostgreSQL accepts a SELECT with no columns.
        return
    readings = readings_of(connection, types)
    typed |= {at for at, reading in enumerate(readings) if reading.is_decimal}
    statement = f"COPY (\n{_converting(str(compiled), readings)}\n) TO STDOUT (FORMAT csv)"
    with _cursor(connection) as cursor, _copy(cursor, statement, compiled.params) as copy:
        for rows in in_threads(lambda block: _parse(block, readings), _blocks(copy)):
            yield rows.rename_columns(names)


def _converting(query: str, readings: Sequence[Reading]) -> str:
    """Add the conversions that only the server can make. Columns go by position, as names may repeat."""
    if not any(reading.conversion for reading in readings):
        return query
    columns = [f"c{at}" for at in range(len(readings))]
    converted = ((each.conversion or "{}").format(name) for each, name in zip(readings, columns, strict=True))
    return f"SELECT {', '.join(converted)} FROM (\n{query}\n) AS given ({', '.join(columns)})"


def copy_in(
    connection: Connection,
    table: Table,
    columns: Sequence[str],
    pieces: Iterable[bytes],
    constants: Sequence[str],
) -> None:
    """Add rows in COPY's text format. The last `columns` get the `constants`, which need no escapes."""
    quoting = connection.dialect.identifier_preparer
    statement = (
        f"COPY {quoting.format_table(table)} ({', '.join(map(quoting.quote_identifier, columns))}) FROM STDIN"
    )
    ending = "\t".join(["", *constants]).encode() + b"\n"
    with _cursor(connection) as cursor, _copy(cursor, statement, {}) as copy:
        for lines in pieces:
            copy.write(lines.replace(b"\n", ending))  # A line break within a value is escaped.


def _copy(cursor: Any, statement: str, parameters: dict[str, Any]) -> Any:
    """Start a COPY. SQLAlchemy doubles per cent signs, which psycopg undoes only if given parameters."""
    return cursor.copy(statement if parameters else statement.replace("%%", "%"), parameters)


def _cursor(connection: Connection, name: str = "") -> Any:
    """Open a psycopg cursor. One with a name is declared on the server."""
    return connection.connection.cursor(name)


def _blocks(copy: Any) -> Iterator[bytearray]:
    """Yield a COPY's rows in blocks. Rows that have arrived come straight from libpq, which is quicker."""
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


def _parse(block: bytearray, readings: Sequence[Reading]) -> pa.Table:
    types = {str(at): reading.parsed_as for at, reading in enumerate(readings)}
    rows = arrow_csv.read_csv(
        pa.BufferReader(block),
        arrow_csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(block) + 1),
        arrow_csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        arrow_csv.ConvertOptions(column_types=types, null_values=[""], true_values=["t"], false_values=["f"]),
    )
    for at, reading in enumerate(readings):
        if reading.tidy:
            rows = rows.set_column(at, str(at), reading.tidy(single_array(rows.column(at))))
    return rows
