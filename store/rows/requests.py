"""Converting the JSON rows of an online request into `Cells`, so they are scored like a file's rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from svmq.core.data.labels import quote_some
from svmq.core.data.names import match_columns
from svmq.core.model.card import ModelCard
from svmq.core.specs.reading import FAULT, MAX_CELL_BYTES, MAX_SPARSE_INDEX, Layout
from svmq.store.formats.buffers import from_numpy, strings
from svmq.store.formats.cells.cells import Cells
from svmq.store.formats.cells.typed import as_text
from svmq.store.formats.readers.source import fault_column

_PAIRS = pa.list_(pa.struct([("column", pa.int32()), ("value", pa.float64())]))
_EXACT_WHOLE_NUMBERS = 2**53


@dataclass(frozen=True, slots=True)
class Row:
    """Holds one value for each of a model's columns, in order. A row with a `fault` cannot be scored."""

    values: Sequence[Any]
    fault: str | None = None


def value_of(record: Mapping[str, Any], column: str) -> Any:
    if column in record:
        return record[column]
    return next((record[key] for key in match_columns([column], record)[column]), None)


def align(record: Mapping[str, Any], card: ModelCard) -> Row:
    """Put a record's values in the model's order.

    Null is a missing value. An absent key is a fault, since a misspelt one would otherwise pass for missing.
    """
    if "sparse" in card.columns.values():
        return _align_sparse(record)
    blank = [""] * len(card.columns)
    if not card.columns.keys() <= record.keys():
        found = match_columns(card.columns, record)
        if absent := [name for name, keys in found.items() if not keys]:
            lack = (
                f"column {quote_some(absent)} is"
                if len(absent) == 1
                else f"columns {quote_some(absent, 100)} are"
            )
            return Row(blank, f"{lack} absent: send null for a missing value")
        if twice := [name for name, keys in found.items() if len(keys) > 1]:
            return Row(blank, f'column "{twice[0]}" is given twice')
        record = {name: record[keys[0]] for name, keys in found.items()}
    values: list[str | float] = []
    for name, kind in card.columns.items():
        if kind == "number" and _is_plain_number(record[name]):  # Reading it back from text takes longer.
            values.append(record[name])
            continue
        if isinstance(value := record[name], list | dict):
            return Row(blank, f'column "{name}" holds a list or an object, not one value')
        if len(text := as_text(value)) > MAX_CELL_BYTES:
            return Row(blank, f'column "{name}" is longer than the limit of {MAX_CELL_BYTES:,} characters')
        values.append(text)
    return Row(values)


def _is_plain_number(value: object) -> bool:
    return (type(value) is float or type(value) is int) and abs(value) < _EXACT_WHOLE_NUMBERS


def _as_column(values: Sequence[str | float]) -> pa.Array:
    if any(isinstance(value, str) for value in values):
        return strings([as_text(value) for value in values])
    return from_numpy(np.array(values, np.float64))


def as_cells(rows: Sequence[Row], card: ModelCard) -> Cells:
    """Make cells in which no row affects how another is read, so several requests can share a batch."""
    by_column = zip(*(row.values for row in rows), strict=True)
    width = 0
    if "sparse" in card.columns.values():
        columns = [pa.array(values, _PAIRS) for values in by_column]
        width = max((row.values[0][-1][0] + 1 for row in rows if row.values[0]), default=0)
    else:
        columns = [_as_column(values) for values in by_column]
    faults = fault_column({place: row.fault for place, row in enumerate(rows) if row.fault}, len(rows))
    table = pa.Table.from_arrays([*columns, faults], names=[*card.columns, FAULT])
    layout = Layout(format="jsonl", columns=tuple(card.columns), rows=len(rows), sparse_width=width)
    return Cells(table, layout, "The request")


def _align_sparse(record: Mapping[str, Any]) -> Row:
    """Convert a record for a sparse model. Its keys are LIBSVM indices, and an absent index means zero."""
    pairs = {}
    for key, value in record.items():
        if key == "id":
            continue
        if not (key.isdecimal() and len(key) < 10 and int(key) <= MAX_SPARSE_INDEX) or int(key) in pairs:
            return Row([[]], "this model takes each feature once, by its LIBSVM index")
        try:
            pairs[int(key)] = float(value)
        except (TypeError, ValueError, OverflowError):
            pairs[int(key)] = math.nan
        if not math.isfinite(pairs[int(key)]):
            return Row([[]], f"feature {key} is not a number")
    return Row([sorted(pairs.items())])
