"""Writing a scores file in pieces. Its bytes do not depend on how the rows were divided."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.specs.outputs import Encoding, StreamFormat
from svmq.store.formats.buffers import (
    from_numpy,
    joined_bytes,
    offsets,
    scalar,
    single_array,
    strings,
    text_buffer,
    to_mask,
    to_numpy,
)
from svmq.store.formats.streams import Outlet

_ROWS_AT_ONCE = 25_000
# Fewer rows than this are formatted by Arrow, so that a small file avoids the cost of loading Numba.
_MANY_ROWS = 10_000

_FORMULA = r"^(?:[\t\r]|\s*[-+=@])"
_PLAIN_NUMBER = r"^ *[-+](?:[\d.,]*\d[\d.,]*(?:[eE][-+]?\d+)?%?)? *$"
_FORMULA_STARTS = np.isin(np.arange(256), list(b"=+-@ \t\r\n\f"))
_JSON_ESCAPES = {character: json.dumps(character)[1:-1] for character in ["\\", '"', *map(chr, range(32))]}
_COPY_ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"}


def encode_piece(table: pa.Table, start: int, encoding: Encoding) -> bytes:
    """Encode some rows of a table of string, int64 and float64 columns. `start` rows come before them.

    With `decimal_comma`, CSV is as a European spreadsheet wants it: semicolons, and a byte-order mark.
    """
    if encoding.format in ("parquet", "parts"):
        from svmq.store.formats.row_groups import write_part, write_piece  # Parquet is slow to import.

        return write_part(table) if encoding.format == "parts" else write_piece(table, start)
    mark, separator = ("\ufeff", ";") if encoding.decimal_comma else ("", ",")
    header = ""
    if encoding.format == "csv" and not start:
        header = f"{mark}{separator.join(_csv_text(strings(table.column_names), separator).to_pylist())}\n"
    lines: dict[str, Callable[[pa.Table], pa.Buffer]] = {
        "csv": partial(_csv_lines, separator=separator),
        "jsonl": _json_lines,
        "copy": _copy_lines,
    }
    blocks = (table.slice(first, _ROWS_AT_ONCE) for first in range(0, len(table), _ROWS_AT_ONCE))
    return b"".join([header.encode(), *map(lines[encoding.format], blocks)])


def join_pieces(pieces: Iterable[bytes], format: StreamFormat) -> Iterable[bytes]:
    """Stream the file that these results of `encode_piece` make up."""
    if format != "parquet":
        return pieces
    from svmq.store.formats import row_groups

    return row_groups.join_pieces(pieces)


def render(tables: Iterable[pa.Table], format: StreamFormat, decimal_comma: bool = False) -> Iterator[bytes]:
    """Stream tables that share a schema as one file."""

    def pieces() -> Iterator[bytes]:
        start, encoding, empty = 0, Encoding.of(format, decimal_comma), None
        for table in tables:
            if len(table):
                yield encode_piece(table, start, encoding)
            start, empty = start + len(table), table[:0]
        if empty is not None and not start:
            yield encode_piece(empty, 0, encoding)

    return iter(join_pieces(pieces(), format))


def arrow_stream(tables: Iterable[pa.Table]) -> Iterator[bytes]:
    """Stream one or more tables that share a schema, in Arrow's own format."""
    sink, remaining = Outlet(), iter(tables)
    first = next(remaining)
    with pa.ipc.new_stream(sink, first.schema) as writer:
        for table in chain([first], remaining):
            writer.write_table(table)
            yield sink.take()
    yield sink.take()


def _csv_lines(table: pa.Table, separator: str) -> pa.Buffer:
    columns = [single_array(column) for column in table.columns]
    cells = [_as_text(column, partial(_csv_text, separator=separator)) for column in columns]
    for at, column in enumerate(columns):
        if separator == ";" and pa.types.is_floating(column.type):
            cells[at] = pc.replace_substring(cells[at], ".", ",")
    return _lines(cells, ["", *separator * (len(cells) - 1), "\n"], null="")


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


def without_guard(text: str) -> str:
    """Remove the apostrophe that a CSV cell was given so that no spreadsheet takes it for a formula."""
    return text[1:] if text.startswith("'") and re.match(_FORMULA, text[1:]) else text


def _json_lines(table: pa.Table) -> pa.Buffer:
    first, *others = (f"{json.dumps(name, ensure_ascii=False)}:" for name in table.column_names)
    cells = [_as_text(single_array(column), _json_text) for column in table.columns]
    return _lines(cells, [f"{{{first}", *(f",{name}" for name in others), "}\n"], null="null")


def _copy_lines(table: pa.Table) -> pa.Buffer:
    escape = partial(_escaped, escapes=_COPY_ESCAPES)
    cells = [_as_text(for_a_database(single_array(column)), escape) for column in table.columns]
    return _lines(cells, ["", *"\t" * (len(cells) - 1), "\n"], null="\\N")


def for_a_database(column: pa.Array) -> pa.Array:
    """An empty text becomes NULL. A NUL, which PostgreSQL cannot hold, becomes the replacement character."""
    if column.type != pa.string():
        return column
    column = _escaped(column, {"\0": "\ufffd"})
    if (empty := pc.equal(column, scalar(""))).true_count:
        column = pc.if_else(empty, pa.nulls(len(column), pa.string()), column)
    return column


def _lines(columns: Sequence[pa.Array], glue: Sequence[str], null: str) -> pa.Buffer:
    """Join each row's texts, with one text of `glue` before each of them and one after the last."""
    columns = [each.fill_null(scalar(null)) if each.null_count else each for each in columns]
    if (rows := len(columns[0])) < _MANY_ROWS:
        parts = chain.from_iterable(zip(map(scalar, glue), columns, strict=False))
        return text_buffer(pc.binary_join_element_wise(*parts, scalar(glue[-1]), scalar("")))
    from svmq.core.data.digits import SLACK, interleave, word_at_each_byte

    fixed = strings(glue)
    texts = [np.frombuffer(text_buffer(each), np.uint8) for each in (fixed, *columns)]
    source = np.concatenate([*texts, np.zeros(SLACK, np.uint8)])
    starts = np.cumsum([len(each) for each in texts])
    bounds = np.empty((len(columns), rows + 1), np.int64)
    for column, start, its_bounds in zip(columns, starts, bounds, strict=False):
        np.add(offsets(column), start - offsets(column)[0], out=its_bounds)
    out = np.empty(len(source) + rows * starts[0], np.uint8)
    size = interleave(
        word_at_each_byte(source), bounds, offsets(fixed).astype(np.int64), word_at_each_byte(out)
    )
    return pa.py_buffer(out[:size])


def _json_text(cells: pa.Array) -> pa.Array:
    return _between('"', _escaped(cells, _JSON_ESCAPES), '"')


def _escaped(cells: pa.Array, escapes: Mapping[str, str]) -> pa.Array:
    data = joined_bytes(cells)
    for character, escape in escapes.items():
        if ord(character) in data:
            cells = pc.replace_substring(cells, character, escape)
    return cells


def _as_text(values: pa.Array, escape: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Write a column as text. Floats read back exactly, but NaN and infinity become null, as in JSON."""
    is_long = values.type == pa.float64() and len(values) >= _MANY_ROWS
    text = _float_texts(values) if is_long else values.cast(pa.string())
    if not (pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
        return escape(text)
    if pa.types.is_floating(values.type) and (finite := pc.is_finite(values)).false_count:
        return pc.if_else(finite, text, pa.nulls(len(text), pa.string()))
    return text


def _float_texts(values: pa.Array) -> pa.Array:
    """Give the same text as Arrow's cast, in a fraction of the time."""
    from svmq.core.data.digits import LONGEST_WRITTEN, SLACK, word_at_each_byte, write_decimals

    data, ends = (
        np.empty(LONGEST_WRITTEN * len(values) + SLACK, np.uint8),
        np.empty(len(values) + 1, np.int32),
    )
    known = to_mask(values.is_valid())
    floats = np.where(known, to_numpy(values, np.float64), np.nan)
    unwritten = write_decimals(floats, word_at_each_byte(data), ends)
    valid = from_numpy(known).buffers()[1] if values.null_count else None
    texts = pa.Array.from_buffers(pa.string(), len(values), [valid, pa.py_buffer(ends), pa.py_buffer(data)])
    if unwritten == values.null_count:
        return texts
    rest = from_numpy(known & (np.diff(ends) == 0))
    return pc.replace_with_mask(texts, rest, values.filter(rest).cast(pa.string()))


def _between(before: str, cells: pa.Array, after: str) -> pa.Array:
    return pc.binary_join_element_wise(scalar(before), cells, scalar(after), scalar(""))
