"""Tables of text and numbers as the bytes of a scores file, the same however the rows are divided."""

import io
import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.specs.reading import OutputFormat
from svmq.store.formats.buffers import joined_bytes, offsets, scalar, single_array, strings

_ROWS_PER_PIECE = 32_768
_ROWS_PER_ROW_GROUP = 131_072
_THREADS = 2

_FORMULA = r"^(?:[\t\r]|\s*[-+=@])"
_PLAIN_NUMBER = r"^ *[-+](?:[\d.,]*\d[\d.,]*(?:[eE][-+]?\d+)?%?)? *$"
_FORMULA_STARTS = np.isin(np.arange(256), list(b"=+-@ \t\r\n\f"))
_JSON_ESCAPES = {character: json.dumps(character)[1:-1] for character in ["\\", '"', *map(chr, range(32))]}


def render(parts: Iterable[pa.Table], format: OutputFormat) -> Iterator[bytes]:
    """Stream tables that share a schema of string, int64 and float64 columns."""
    remaining = iter(parts)
    first = next(remaining, None)
    if first is None:
        return
    tables = chain([first], remaining)
    if format == "parquet":
        yield from _parquet(tables, first.schema)
    elif format == "csv":
        yield b",".join(name.encode() for name in _csv_text(strings(first.column_names)).to_pylist()) + b"\n"
        yield from _in_threads(_csv_lines, tables)
    else:
        yield from _in_threads(_json_lines, tables)


def _pieces(tables: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    """The same rows in tables of exactly this many, but for the last."""
    held = None
    for table in tables:
        held = table if held is None else pa.concat_tables([held, table])
        while held.num_rows >= rows:
            yield held.slice(0, rows)
            held = held.slice(rows)
    if held is not None and held.num_rows:
        yield held


def _in_threads(lines: Callable[[pa.Table], bytes], tables: Iterable[pa.Table]) -> Iterator[bytes]:
    """Writing floats is most of the work, and Arrow does it without the GIL."""
    with ThreadPoolExecutor(_THREADS) as pool:
        pending: deque[Future[bytes]] = deque()
        for piece in _pieces(tables, _ROWS_PER_PIECE):
            pending.append(pool.submit(lines, piece))
            if len(pending) > _THREADS:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()


def _csv_lines(table: pa.Table) -> bytes:
    columns = map(single_array, table.columns)
    cells = [_as_text(column, _csv_text) for column in columns]
    cells[-1] = pc.binary_join_element_wise(cells[-1], scalar(""), scalar("\n"), null_handling="replace")
    return joined_bytes(pc.binary_join_element_wise(*cells, scalar(","), null_handling="replace"))


def _csv_text(cells: pa.Array) -> pa.Array:
    data = joined_bytes(cells)
    starts = offsets(cells)[:-1] - offsets(cells)[0]
    if data and _FORMULA_STARTS[np.frombuffer(data, np.uint8).take(starts, mode="clip")].any():
        formulas = pc.and_not(
            pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _PLAIN_NUMBER)
        )
        cells = pc.if_else(formulas, _between("'", cells, ""), cells)
    if any(special in data for special in b'",\n\r'):
        quoted = _between('"', pc.replace_substring(cells, '"', '""'), '"')
        cells = pc.if_else(pc.match_substring_regex(cells, '[",\n\r]'), quoted, cells)
    return cells


def _json_lines(table: pa.Table) -> bytes:
    pieces: list[pa.Scalar | pa.Array] = []
    for name, column in zip(table.column_names, map(single_array, table.columns), strict=True):
        pieces.append(scalar(f"{',' if pieces else '{'}{json.dumps(name, ensure_ascii=False)}:"))
        pieces.append(_as_text(column, _json_text))
    lines = pc.binary_join_element_wise(
        *pieces, scalar("}\n"), scalar(""), null_handling="replace", null_replacement="null"
    )
    return joined_bytes(lines)


def _json_text(cells: pa.Array) -> pa.Array:
    data = joined_bytes(cells)
    for character, escape in _JSON_ESCAPES.items():
        if ord(character) in data:
            cells = pc.replace_substring(cells, character, escape)
    return _between('"', cells, '"')


def _as_text(values: pa.Array, escape: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Floats get the shortest text that reads back exactly. JSON has no NaN or infinity: they become null."""
    text = values.cast(pa.string())
    if not (pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
        return escape(text)
    if pa.types.is_floating(values.type) and (finite := pc.is_finite(values)).false_count:
        return pc.if_else(finite, text, pa.nulls(len(text), pa.string()))
    return text


def _between(before: str, cells: pa.Array, after: str) -> pa.Array:
    return pc.binary_join_element_wise(scalar(before), cells, scalar(after), scalar(""))


def _parquet(tables: Iterable[pa.Table], schema: pa.Schema) -> Iterator[bytes]:
    import pyarrow.parquet as pq

    # Arrow counts the offsets itself, so the sink can be emptied after each row group.
    sink = io.BytesIO()
    texts = [field.name for field in schema if field.type == pa.string()]
    with pq.ParquetWriter(sink, schema.remove_metadata(), use_dictionary=texts) as writer:
        for group in _pieces(tables, _ROWS_PER_ROW_GROUP):
            # Pages end where chunks do, so the chunks of the parts must not show through.
            writer.write_table(group.combine_chunks())
            yield sink.getvalue()
            sink.seek(0)
            sink.truncate()
    yield sink.getvalue()
