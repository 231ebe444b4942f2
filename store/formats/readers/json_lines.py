"""JSON Lines: one object on each line."""

import json
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

from svmq.core.errors import UnreadableError
from svmq.core.specs.reading import ReadOptions
from svmq.store.formats.cells.typed import RecordColumns, text_columns
from svmq.store.formats.readers.source import Rows, Source, check_column_count
from svmq.store.formats.readers.text import read_blocks

# Short records with many different keys would otherwise make a block huge.
_CELLS_PER_BATCH = 250_000
_WHOLE_PAIR = re.compile(r'("[^"\\]{0,200}")\s*:\s*("[^"\\]*"|-?\d+)\s*[,}]')


class _RepeatedKeyError(ValueError):
    pass


def open_source(path: Path, name: str, options: ReadOptions) -> Source:
    # A first pass for the columns alone, because a key may first appear on the last line.
    keys = RecordColumns()
    for line in _lines(path, name, options):
        if not keys.names and (line == "{" or line.startswith("[")):
            raise UnreadableError(
                f"{name} is one JSON document; save it as JSON Lines, one object on each line."
            )
        record, fault = _parse(line)
        if not fault:
            keys.add(record)
            check_column_count(len(keys.names), name)
    if not keys.names:
        raise UnreadableError(f"{name} has no line that holds a JSON object with values.")
    typed_columns: set[int] = set()

    def batches() -> Generator[Rows, None, None]:
        rows: list[list[Any]] = []
        faults: dict[int, str] = {}
        for line in _lines(path, name, options):
            record, fault = _parse(line)
            if fault:
                faults[len(rows)] = fault
                record = _salvage(line, keys.names)
            rows.append(keys.row(record))
            if len(rows) * len(keys.names) >= _CELLS_PER_BATCH:
                yield Rows(text_columns(rows, typed_columns), faults)
                rows, faults = [], {}
        if rows:
            yield Rows(text_columns(rows, typed_columns), faults)

    return Source(keys.names, batches(), typed_columns=typed_columns)


def _lines(path: Path, name: str, options: ReadOptions) -> Iterator[str]:
    for block in read_blocks(path, name, options.encoding):
        yield from filter(None, map(str.strip, block.split("\n")))


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise _RepeatedKeyError
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys)


def _parse(line: str) -> tuple[dict[str, Any], str | None]:
    """The line's object, or the cause of its having none."""
    try:
        record = _DECODER.decode(line)
    except _RepeatedKeyError:
        return {}, "a key occurs twice in one object"
    except (ValueError, RecursionError):
        return {}, "the line is not valid JSON"
    return (record, None) if isinstance(record, dict) else ({}, "the line is not a JSON object")


def _salvage(line: str, columns: list[str]) -> dict[str, Any]:
    """The simple values of a broken line, so that its id still shows."""
    pairs = ((key.strip('"'), value.strip('"')) for key, value in reversed(_WHOLE_PAIR.findall(line)))
    return {key: value for key, value in pairs if key in columns}
