"""Writing tables as a scores file, whose bytes do not depend on how the rows were divided."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.specs.reading import DownloadFormat
from svmq.store.formats.buffers import (
    from_numpy,
    joined_bytes,
    offsets,
    scalar,
    single_array,
    strings,
    to_mask,
    to_numpy,
)
from svmq.store.formats.streams import Outlet
from svmq.store.formats.threads import in_threads

# Only full pieces are formatted with Numba, so a smaller file avoids the cost of loading it.
_ROWS_PER_PIECE = 40_000
_ROWS_PER_ROW_GROUP = 131_072

_FORMULA = r"^(?:[\t\r]|\s*[-+=@])"
_PLAIN_NUMBER = r"^ *[-+](?:[\d.,]*\d[\d.,]*(?:[eE][-+]?\d+)?%?)? *$"
_FORMULA_STARTS = np.isin(np.arange(256), list(b"=+-@ \t\r\n\f"))
_JSON_ESCAPES = {character: json.dumps(character)[1:-1] for character in ["\\", '"', *map(chr, range(32))]}


def render(parts: Iterable[pa.Table], format: DownloadFormat, decimal_comma: bool = False) -> Iterator[bytes]:
    """Stream tables that share a schema of string, int64 and float64 columns.

    With `decimal_comma`, CSV is as a European spreadsheet wants it: semicolons, and a byte-order mark.
    """
    remaining = iter(parts)
    first = next(remaining, None)
    if first is None:
        return
    tables = chain([first], remaining)
    if format == "parquet":
        yield from _parquet(tables, first.schema)
    elif format == "arrow":
        yield from _arrow(tables, first.schema)
    elif format == "csv":
        mark, separator = ("\ufeff", ";") if decimal_comma else ("", ",")
        names = _csv_text(strings(first.column_names), separator).to_pylist()
        yield f"{mark}{separator.join(names)}\n".encode()
        yield from in_threads(partial(_csv_lines, separator=separator), _pieces(tables, _ROWS_PER_PIECE))
    else:
        yield from in_threads(_json_lines, _pieces(tables, _ROWS_PER_PIECE))


def _pieces(tables: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    """Regroup the rows into tables of exactly this many. The last table may be shorter."""
    held = None
    for table in tables:
        held = table if held is None else pa.concat_tables([held, table])
        while held.num_rows >= rows:
            yield held.slice(0, rows)
            held = held.slice(rows)
    if held is not None and held.num_rows:
        yield held


def _csv_lines(table: pa.Table, separator: str) -> bytes:
    columns = [single_array(column) for column in table.columns]
    cells = [_as_text(column, partial(_csv_text, separator=separator)) for column in columns]
    for at, column in enumerate(columns):
        if separator == ";" and pa.types.is_floating(column.type):
            cells[at] = pc.replace_substring(cells[at], ".", ",")
    cells[-1] = pc.binary_join_element_wise(cells[-1], scalar(""), scalar("\n"), null_handling="replace")
    return joined_bytes(pc.binary_join_element_wise(*cells, scalar(separator), null_handling="replace"))


def _csv_text(cells: pa.Array, separator: str) -> pa.Array:
    data = joined_bytes(cells)
    starts = offsets(cells)[:-1] - offsets(cells)[0]
    if data and _FORMULA_STARTS[np.frombuffer(data, np.uint8).take(starts, mode="clip")].any():
        formulas = pc.and_not(
            pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _PLAIN_NUMBER)
        )
        cells = pc.if_else(formulas, _between("'", cells, ""), cells)
    if any(special in data for special in f'"{separator}\n\r'.encode()):
        quoted = _between('"', pc.replace_substring(cells, '"', '""'), '"')
        cells = pc.if_else(pc.match_substring_regex(cells, f'["{separator}\n\r]'), quoted, cells)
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
    """Write a column as text. Floats read back exactly, but NaN and infinity become null, as in JSON."""
    is_long = values.type == pa.float64() and len(values) == _ROWS_PER_PIECE
    text = _float_texts(values) if is_long else values.cast(pa.string())
    if not (pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
        return escape(text)
    if pa.types.is_floating(values.type) and (finite := pc.is_finite(values)).false_count:
        return pc.if_else(finite, text, pa.nulls(len(text), pa.string()))
    return text


def _float_texts(values: pa.Array) -> pa.Array:
    """Give the same text as Arrow's cast, in a third of the time."""
    from svmq.core.data.digits import LONGEST_WRITTEN, write_decimals

    data, ends = np.empty(LONGEST_WRITTEN * len(values), np.uint8), np.empty(len(values) + 1, np.int32)
    known = to_mask(values.is_valid())
    floats = np.where(known, to_numpy(values, np.float64), np.nan)
    unwritten = write_decimals(floats, data, ends)
    valid = from_numpy(known).buffers()[1] if values.null_count else None
    texts = pa.Array.from_buffers(pa.string(), len(values), [valid, pa.py_buffer(ends), pa.py_buffer(data)])
    if unwritten == values.null_count:
        return texts
    rest = from_numpy(known & (np.diff(ends) == 0))
    return pc.replace_with_mask(texts, rest, values.filter(rest).cast(pa.string()))


def _between(before: str, cells: pa.Array, after: str) -> pa.Array:
    return pc.binary_join_element_wise(scalar(before), cells, scalar(after), scalar(""))


def _parquet(tables: Iterable[pa.Table], schema: pa.Schema) -> Iterator[bytes]:
    import pyarrow.parquet as pq

    sink = Outlet()
    texts = [field.name for field in schema if field.type == pa.string()]
    with pq.ParquetWriter(sink, schema.remove_metadata(), use_dictionary=texts) as writer:
        for group in _pieces(tables, _ROWS_PER_ROW_GROUP):
            # Parquet pages end at Arrow chunk boundaries. Merge the chunks, so that the bytes do not depend
            # on how the rows were sharded.
            writer.write_table(group.combine_chunks())
            yield sink.take()
    yield sink.take()


def _arrow(tables: Iterable[pa.Table], schema: pa.Schema) -> Iterator[bytes]:
    sink = Outlet()
    with pa.ipc.new_stream(sink, schema) as writer:
        for table in tables:
            writer.write_table(table)
            yield sink.take()
    yield sink.take()
