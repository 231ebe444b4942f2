"""A column of cells is an Arrow string array with no nulls, or a more compact array that converts to one.

The compact types are those of NUMBER_TYPES and of `decimals.py`, run-end encoded strings for a mostly empty
column, and the null type for an empty one. `cell_texts` converts any of them to the text that a clean CSV
file would hold.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.arrays import Floats, Ints, Mask
from svmq.store.formats.buffers import from_numpy, scalar, single_array, strings, to_mask, to_numpy
from svmq.store.formats.cells.decimals import decimal_texts, decimal_values, decimals, mark_of
from svmq.store.formats.cells.singles import shortest_decimals
from svmq.store.formats.cells.typed import WHOLE_FLOAT_LIMIT, as_text

NUMBER_TYPES = (pa.int64(), pa.float64(), pa.float32())
_UNREADABLE = "(unreadable)"


def as_cells(values: pa.Array) -> pa.Array:
    """Convert an array of any type to cells. Numbers stay numbers, as most are never wanted as text."""
    if values.type in NUMBER_TYPES:
        return values
    if pa.types.is_integer(values.type) and values.type != pa.uint64():
        return values.cast(pa.int64())
    return cell_texts(values)


def cell_texts(values: pa.Array) -> pa.Array:
    """Convert an array of any type to text. This never fails, since the column may never be used."""
    try:
        texts = _texts(values)
        texts.validate(full=True)
    except (pa.ArrowException, ValueError, OverflowError, LookupError):
        texts = strings([_text_of(values[at : at + 1]) for at in range(len(values))])
    return pc.coalesce(texts, scalar("")) if texts.null_count else texts


def typed_numbers(column: pa.ChunkedArray) -> tuple[Floats, Mask]:
    """Return a numeric column as floats, with NaN for nulls and infinities, and a mask of the infinities."""
    numbers, start, floats = np.empty(len(column)), 0, pa.types.is_floating(column.type)
    for piece in column.chunks:
        out, start = numbers[start : start + len(piece)], start + len(piece)
        if piece.type == pa.float32():
            out[:], left = shortest_decimals(singles := to_numpy(piece, np.float32))
            if left.any():
                out[left] = to_numpy(_float_text(from_numpy(singles[left])).cast(pa.float64()), np.float64)
        elif piece.type in NUMBER_TYPES:
            out[:] = to_numpy(piece, np.float64 if floats else np.int64)
        else:
            decimal_values(piece, out)
    if column.null_count:
        numbers[to_mask(single_array(column.is_null()))] = np.nan
    if not floats:
        return numbers, np.zeros(len(numbers), bool)
    numbers[infinite := np.isinf(numbers)] = np.nan
    return numbers, infinite


def mostly_empty(rows: Ints, texts: pa.Array, length: int) -> pa.Array:
    """Build a run-encoded column that has `texts` in the ascending `rows` and is empty elsewhere."""
    ends = np.append(np.column_stack([rows, rows + 1]).ravel(), length).astype(np.int32)
    picks = np.zeros(len(ends), np.int32)
    picks[1::2] = np.arange(1, len(rows) + 1)
    kept = np.diff(ends, prepend=0) > 0
    runs = pa.concat_arrays([strings([""]), texts]).take(from_numpy(picks[kept]))
    kind = pa.run_end_encoded(pa.int32(), pa.string())
    return pa.Array.from_buffers(kind, length, [None], children=[from_numpy(ends[kept]), runs])


def stack_rows(parts: Sequence[pa.Table], width: int) -> pa.Table:
    """Concatenate tables that have up to `width` data columns and a last column of per-row parse errors.

    In JSON Lines a column can change its form from part to part, and the earlier parts can lack it.
    """
    if all(part.schema == parts[0].schema for part in parts) and parts[0].num_columns > width:
        return pa.concat_tables(parts)
    columns = []
    for position in range(width):
        pieces = [
            part.column(position) if position < part.num_columns - 1 else _null_column(part) for part in parts
        ]
        if any(piece.type != pieces[0].type for piece in pieces):
            pieces = [pa.chunked_array([each]) for each in _alike(list(map(single_array, pieces)))]
        columns.append(pa.chunked_array([each for piece in pieces for each in piece.chunks], pieces[0].type))
    faults = [each for part in parts for each in part.column(-1).chunks]
    return pa.Table.from_arrays([*columns, pa.chunked_array(faults, pa.string())], names=[""] * (width + 1))


def take_cells(table: pa.Table, rows: Ints) -> pa.Table:
    """Select rows. Run-encoded columns are expanded first, since Arrow cannot select from them."""
    picks = from_numpy(rows)
    columns = (
        cell_texts(single_array(each)) if pa.types.is_run_end_encoded(each.type) else each
        for each in table.columns
    )
    return pa.Table.from_arrays([each.take(picks) for each in columns], names=table.column_names)


def _alike(pieces: list[pa.Array]) -> list[pa.Array]:
    """Give the pieces of a column one type: decimals if the others are whole numbers, or else text."""
    kinds = {piece.type for piece in pieces} - {pa.int64()}
    if len(kinds) > 1 or not (mark := mark_of(*kinds)):
        return list(map(cell_texts, pieces))
    return [
        decimals(piece, np.zeros(len(piece), np.int8), mark) if piece.type == pa.int64() else piece
        for piece in pieces
    ]


def _null_column(part: pa.Table) -> pa.ChunkedArray:
    return pa.chunked_array([pa.nulls(len(part))])


def _texts(values: pa.Array) -> pa.Array:
    if mark := mark_of(values.type):
        return decimal_texts(values, mark)
    if pa.types.is_run_end_encoded(values.type):
        values = pc.run_end_decode(values)
    if pa.types.is_dictionary(values.type):
        return cell_texts(values.dictionary).take(values.indices)
    if pa.types.is_duration(values.type):  # Days are used so that the storage unit does not matter.
        values = _in_days(values)
    if pa.types.is_floating(values.type):
        return _float_text(values)
    if pa.types.is_decimal(values.type):
        return without_padding(values.cast(pa.string()))
    if pa.types.is_timestamp(values.type):
        text = pc.replace_substring_regex(values.cast(pa.string()), r"\.0+($|[Z+-])", r"\1")
        return without_midnight(text)
    if not isinstance(values.type, pa.BaseExtensionType):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return values.cast(pa.string())
    return strings([as_text(value) for value in values.to_pylist()])


def without_padding(decimals: pa.Array) -> pa.Array:
    """Strip the trailing zeros of decimals, which belong to their type and not to their value."""
    decimals = pc.replace_substring_regex(decimals, r"^0E[-+]\d+$", "0")
    return pc.replace_substring_regex(decimals, r"\.0*$|(\.\d*[1-9])0+$", r"\1")


def without_midnight(times: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(times, " 00:00:00$", "")


def _text_of(value: pa.Array) -> str:
    with suppress(pa.ArrowException, ValueError, OverflowError, LookupError):
        is_text = value.type in (pa.string(), pa.large_string())
        return as_text((value.cast(pa.large_binary()) if is_text else value)[0].as_py())
    return _UNREADABLE


def _in_days(durations: pa.Array) -> pa.Array:
    ticks = to_numpy(durations.cast(pa.int64()), np.int64).view(f"timedelta64[{durations.type.unit}]")
    days = from_numpy(ticks / np.timedelta64(1, "D"))
    return pc.if_else(durations.is_valid(), days, pa.nulls(len(days), days.type))


def _float_text(values: pa.Array) -> pa.Array:
    """Write floats as text. Large whole numbers get no exponent, which would spoil an id."""
    text = values.cast(pa.string())
    floats = to_numpy(values.cast(pa.float64()), np.float64)
    large = (np.abs(floats) >= 1e6) & (np.abs(floats) < WHOLE_FLOAT_LIMIT) & (floats == np.trunc(floats))
    if not large.any():
        return text
    digits = from_numpy(np.where(large, floats, 0).astype(np.int64)).cast(pa.string())
    return pc.if_else(pc.and_(from_numpy(large), values.is_valid()), digits, text)
