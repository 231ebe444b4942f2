"""JSON Lines: one object on each line.

Python parses the first lines to infer a schema. Arrow parses later blocks with the schema found so far, and
any block that does not fit it falls back to Python.
"""

import json
import re
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json as arrow_json

from svmq.core.errors import UnreadableError
from svmq.core.specs.reading import MAX_CELL_BYTES, ReadOptions
from svmq.store.formats.buffers import offsets, single_array, to_numpy
from svmq.store.formats.cells.columns import as_cells, mostly_empty
from svmq.store.formats.cells.typed import RecordColumns, text_column
from svmq.store.formats.readers.source import Rows, Source, check_column_count
from svmq.store.formats.readers.text import read_blocks
from svmq.store.formats.threads import in_threads

_WHOLE_PAIR = re.compile(r'("[^"\\]{0,200}")\s*:\s*("[^"\\]*"|-?\d+)\s*[,}]')
# A key is rare if fewer than one line in this many has it.
_RARE = 8
_CHARACTERS_FOR_A_SCHEMA = 200_000
_EXACT_WHOLE_FLOATS = 2**53
_TYPES = {
    frozenset(kinds): kind
    for kinds, kind in (
        ((), pa.null()),
        ((int,), pa.int64()),
        ((float,), pa.float64()),
        ((int, float), pa.float64()),
        ((str,), pa.string()),
        ((bool,), pa.bool_()),
    )
}


class _RepeatedKeyError(ValueError):
    pass


def open_source(path: Path, name: str, options: ReadOptions) -> Source:
    reader = _Reader(name)
    for line in (
        line for block in read_blocks(path, name, options.encoding, 65_536) for line in _lines(block)
    ):
        if line == "{" or line.startswith("["):
            raise UnreadableError(
                f"{name} is one JSON document; save it as JSON Lines, one object on each line."
            )
        if reader.keys.add(_parse(line)[0]):
            rows = reader.rows(read_blocks(path, name, options.encoding))
            return Source(reader.keys.names, rows, typed_columns=reader.typed_columns)
    raise UnreadableError(f"{name} has no line that holds a JSON object with values.")


def open_lines(blocks: Iterator[str], name: str, first_keys: Sequence[str]) -> Source:
    """Open a piece of a file, given the keys of the file's first object."""
    reader = _Reader(name)
    reader.keys.add(first_keys)
    return Source(reader.keys.names, reader.rows(blocks), typed_columns=reader.typed_columns, format="jsonl")


class _Reader:
    def __init__(self, name: str) -> None:
        self.keys = RecordColumns()
        self.typed_columns: set[int] = set()
        self._name = name
        self._kinds: dict[int, set[type]] = defaultdict(set)
        self._schema: pa.Schema | None = None

    def rows(self, blocks: Iterator[str]) -> Generator[Rows, None, None]:
        first = next(blocks, "")
        end = first.find("\n", _CHARACTERS_FOR_A_SCHEMA) + 1 or len(first)
        yield self._by_python(first[:end])
        blocks = filter(None, chain([first[end:]], blocks))
        # Pass each block the schema as it is now, so that the result does not depend on thread timing.
        for block, table in in_threads(_by_arrow, ((block, self._schema) for block in blocks)):
            yield self._by_python(block) if table is None else self._cells_of(table)

    def _cells_of(self, table: pa.Table) -> Rows:
        columns = [as_cells(single_array(column)) for column in table.columns]
        self.typed_columns |= {at for at, column in enumerate(columns) if column.type == pa.float64()}
        return Rows(columns, {})

    def _by_python(self, block: str) -> Rows:
        lines, faults = _lines(block), {}
        found: dict[int, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
        for row, line in enumerate(lines):
            record, fault = _parse(line)
            if fault:
                faults[row], record = fault, _salvage(line, self.keys.names)
            for position, value in zip(self.keys.add(record), record.values(), strict=True):
                rows, values = found[position]
                rows.append(row)
                values.append(value)
            check_column_count(len(self.keys.names), self._name)
        columns = [pa.nulls(len(lines))] * len(self.keys.names)
        for position, (rows, values) in found.items():
            texts = text_column(values, position, self.typed_columns)
            if len(rows) < len(lines):
                rare = len(rows) * _RARE < len(lines) and np.diff(offsets(texts)).max() <= MAX_CELL_BYTES
                texts = mostly_empty(np.array(rows), texts, len(lines))
                texts = texts if rare else as_cells(texts)
            columns[position] = texts
            if not faults:
                self._kinds[position] |= set(map(type, values)) - {type(None)}
        filled = sum(len(rows) for rows, _ in found.values())
        types = [_TYPES.get(frozenset(self._kinds[position])) for position in range(len(columns))]
        simple = None not in types and filled * _RARE >= len(lines) * len(columns)
        self._schema = pa.schema(zip(self.keys.names, types, strict=True)) if simple else None
        return Rows(columns, faults)


def _by_arrow(work: tuple[str, pa.Schema | None]) -> tuple[str, pa.Table | None]:
    """Return the block and its table. The table is None unless each line is an object that fits."""
    block, schema = work
    if schema is None or len(set(schema.names)) < len(schema):
        return block, None
    data = np.frombuffer(block.encode(errors="replace"), np.uint8)
    starts = np.append(0, np.flatnonzero(data[:-1] == ord("\n")) + 1)
    if (data[starts] != ord("{")).any():
        return block, None
    try:
        table = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
    except pa.ArrowException:
        return block, None
    floats = (to_numpy(single_array(each), np.float64) for each in table.columns if each.type == pa.float64())
    rounded = any((np.abs(each) >= _EXACT_WHOLE_FLOATS).any() for each in floats)
    return block, table if len(table) == len(starts) and not rounded else None


def _lines(block: str) -> list[str]:
    return list(filter(None, map(str.strip, block.split("\n"))))


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise _RepeatedKeyError
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys)


def _parse(line: str) -> tuple[dict[str, Any], str | None]:
    """Return the line's object and None, or an empty object and the cause of the fault."""
    try:
        record = _DECODER.decode(line)
    except _RepeatedKeyError:
        return {}, "a key occurs twice in one object"
    except (ValueError, RecursionError):
        return {}, "the line is not valid JSON"
    return (record, None) if isinstance(record, dict) else ({}, "the line is not a JSON object")


def _salvage(line: str, columns: list[str]) -> dict[str, Any]:
    """Recover the simple values of a broken line, so that its id still shows."""
    pairs = ((key.strip('"'), value.strip('"')) for key, value in reversed(_WHOLE_PAIR.findall(line)))
    return {key: value for key, value in pairs if key in columns}
