"""Converting typed values, from workbooks and JSON, to the text that a clean CSV file would hold."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa

from svmq.core.data.names import name_key
from svmq.store.formats.buffers import strings
from svmq.store.formats.readers.source import PADDING

# Floats this large cannot hold every integer, so their last digits may not be those that were typed.
WHOLE_FLOAT_LIMIT = 1e16


def as_text(value: object) -> str:
    match value:
        case str():
            return value
        case float():
            whole = value.is_integer() and abs(value) < WHOLE_FLOAT_LIMIT
            return str(int(value)) if whole else repr(float(value))
        case Decimal():
            text = f"{value:f}"
            return text.rstrip("0").removesuffix(".") if "." in text else text
        case None:
            return ""
        case bool():
            return "true" if value else "false"
        case datetime() if value.time() == time() and not value.tzinfo:
            return value.date().isoformat()
        case timedelta():
            return as_text(value / timedelta(days=1))
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=as_text)
        case bytes():
            return value.decode(errors="backslashreplace")
    return str(value)


def text_columns(rows: Sequence[Sequence[Any]], typed_columns: set[int]) -> list[pa.Array]:
    """Turn rows of one width into text columns, and add those that hold a fraction to `typed_columns`."""
    return [text_column(values, at, typed_columns) for at, values in enumerate(zip(*rows, strict=True))]


def text_column(values: Sequence[Any], position: int, typed_columns: set[int]) -> pa.Array:
    kinds = set(map(type, values))
    if Decimal in kinds or (
        float in kinds and any(type(each) is float and not each.is_integer() for each in values)
    ):
        typed_columns.add(position)
    return strings(list(map(str if kinds <= {str, int} else as_text, values)))


class RecordColumns:
    """Collects the keys of JSON objects as columns. A key may change its case from row to row."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._position_of: dict[tuple[str, int], int] = {}
        self._last_keys: tuple[str, ...] = ()
        self._last_positions: list[int] = []

    def add(self, record: Iterable[str]) -> list[int]:
        """Return the column position of each of the record's keys, adding columns for new keys."""
        keys = tuple(record)
        if keys != self._last_keys:
            self._last_keys, self._last_positions = keys, list(self._positions(keys))
        return self._last_positions

    def _positions(self, keys: Iterable[str]) -> Iterable[int]:
        # Two spellings within one record are two columns.
        repeats: dict[str, int] = {}
        for key in keys:
            name = key.strip(PADDING).encode(errors="replace").decode()
            shared = name_key(name)
            repeats[shared] = repeats.get(shared, 0) + 1
            position = self._position_of.setdefault((shared, repeats[shared]), len(self.names))
            if position == len(self.names):
                self.names.append(name)
            yield position
