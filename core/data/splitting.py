"""Cutting well-formed CSV into cells, and reading the plain numbers among them in the same pass.

These are the compiled loops of `store/formats/readers/well_formed.py`, which says why they exist.
"""

import numpy as np

from svmq.core.arrays import Array
from svmq.core.compute.compiler import compiled, inlined

# These flags say what a column holds besides whole numbers.
GAPS, POINTS, COMMAS, TEXT = 1, 2, 4, 8
GAP = np.iinfo(np.int64).min
ILL_FORMED = -1
_MOST_DIGITS = 18
_MOST_PLACES = 21  # `cells/decimals.py` says why.
_MINUS, _ZERO, _POINT, _COMMA, _LINE_END, _QUOTE, _BACKSLASH = map(ord, '-0.,\n"\\')
_ONE = np.uint64(1)


@inlined
def _read_digits(data: Array, at: np.uint64, value: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Append the digits at `at` to `value`. Return it, and where they end."""
    digit = np.uint64(data[at]) - np.uint64(_ZERO)
    while digit <= 9:
        value, at = value * np.uint64(10) + digit, at + _ONE
        digit = np.uint64(data[at]) - np.uint64(_ZERO)
    return value, at


@inlined
def _read_number(data: Array, at: np.uint64, separator: int) -> tuple[np.uint64, np.int64, np.int64, int]:
    """Return where the number at `at` ends, its digits, its places and its flag.

    It is TEXT unless it would be written back as the very same characters.
    """
    negative = data[at] == _MINUS
    first = at + np.uint64(negative)
    value, at = _read_digits(data, first, np.uint64(0))
    odd = ((data[first] == _ZERO) & (at - first > _ONE)) | (at - first - _ONE >= _MOST_DIGITS)
    mark, places, kind = data[at], np.int64(0), 0
    if (mark != separator) & ((mark == _POINT) | (mark == _COMMA)):
        after_mark = at + _ONE
        value, at = _read_digits(data, after_mark, value)
        count = np.int64(at - after_mark)
        odd |= (count == 0) | (count > _MOST_PLACES)
        # Only zeros may come before the digits that fit, as in 0.0012345678901234567.
        for early in range(np.int64(first), np.int64(at) - _MOST_DIGITS - (count < _MOST_DIGITS)):
            odd |= data[early] > _ZERO
        places = -count if negative & (value == 0) else count
        kind = POINTS if mark == _POINT else COMMAS
    else:
        odd |= negative & (value == 0)
    digits = -np.int64(value) if negative else np.int64(value)
    kind = TEXT if odd else kind
    return at, digits, places, kind


@inlined
def _closing_quote(data: Array, at: np.uint64) -> np.uint64:
    """Find the quote that closes a cell. Return 0 if there is none, or if a backslash may escape one."""
    while at < len(data):
        if data[at] == _QUOTE:
            if data[at - _ONE] == _BACKSLASH:
                break
            if data[at + _ONE] != _QUOTE:
                return at
            at += _ONE
        at += _ONE
    return np.uint64(0)


@compiled
def split_rows(data: Array, separator: int, digits: Array, places: Array, ends: Array, kinds: Array) -> int:
    """Fill a row of `ends` with where each cell of a row ends, and count the rows. `data` ends a line.

    `digits` and `places` are (columns, lines), and are as `cells/decimals.py` describes. An empty cell has
    GAP for its digits. Returns ILL_FORMED if a row is ragged, or if a quote is not as in RFC 4180.
    """
    at, row, width = np.uint64(0), 0, ends.shape[1]
    while at < len(data):
        for column in range(width):
            start, closing = at, separator if column < width - 1 else _LINE_END
            at, value, count, kind = _read_number(data, start, separator)
            if (data[at] != closing) | (kind == TEXT):
                if data[start] == _QUOTE:
                    start += _ONE
                    at, value, count, kind = _read_number(data, start, _QUOTE)
                    end = _closing_quote(data, at)
                    if end == 0:
                        return ILL_FORMED
                    kind = GAPS if end == start else kind if end == at else TEXT
                    at = end + _ONE
                else:
                    while (data[at] != separator) & (data[at] != _LINE_END) & (data[at] != _QUOTE):
                        at += _ONE
                    kind = GAPS if at == start else TEXT
                if data[at] != closing:
                    return ILL_FORMED
                value = np.int64(GAP) if kind == GAPS else value
            digits[column, row], places[column, row] = value, count
            kinds[column] |= kind
            ends[row, column], at = at, at + _ONE
        row += 1
    return row


@compiled
def gather_cells(data: Array, starts: Array, ends: Array, bounds: Array, out: Array) -> None:
    """Copy these cells end to end without their quoting, and note in `bounds[1:]` where each one ends."""
    to = np.uint64(0)
    for cell in range(len(starts)):
        quoted = np.uint64(data[starts[cell]] == _QUOTE)
        at, end = np.uint64(starts[cell]) + quoted, np.uint64(ends[cell]) - quoted
        while at < end:
            out[to] = data[at]
            at, to = at + _ONE + np.uint64(data[at] == _QUOTE), to + _ONE
        bounds[cell + 1] = to
