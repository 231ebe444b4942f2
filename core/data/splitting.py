"""Cutting lines with no quotes into cells, and reading the plain numbers among them in the same pass.

These are the compiled loops of `store/formats/readers/unquoted.py`, which says why they exist.
"""

import numpy as np

from svmq.core.arrays import Array
from svmq.core.compute.compiler import compiled, inlined

# These flags say what a column holds besides whole numbers.
GAPS, POINTS, COMMAS, TEXT = 1, 2, 4, 8
GAP = np.iinfo(np.int64).min
_MOST_DIGITS = 18
_MOST_PLACES = 21  # `cells/decimals.py` says why.
_MINUS, _ZERO, _POINT, _COMMA, _LINE_END = map(ord, "-0.,\n")


@inlined
def _read_digits(data: Array, at: np.uint64, value: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Append the digits at `at` to `value`. Return it, and where they end."""
    digit = np.uint64(data[at]) - np.uint64(_ZERO)
    while digit <= 9:
        value, at = value * np.uint64(10) + digit, at + np.uint64(1)
        digit = np.uint64(data[at]) - np.uint64(_ZERO)
    return value, at


@compiled
def split_lines(data: Array, separator: int, digits: Array, places: Array, ends: Array, kinds: Array) -> bool:
    """Fill a row of `ends` with where each cell of a line ends. Return False if a line is ragged.

    A cell counts as a number only if it would be written back as the very same text. `digits` and `places`
    are (columns, rows), and are as `cells/decimals.py` describes. An empty cell has GAP for its digits.
    """
    one, at, (rows, width) = np.uint64(1), np.uint64(0), ends.shape
    for row in range(rows):
        for column in range(width):
            negative = data[at] == _MINUS
            at += np.uint64(negative)
            first = at
            value, at = _read_digits(data, at, np.uint64(0))
            odd = ((data[first] == _ZERO) & (at - first > one)) | (at - first - one >= _MOST_DIGITS)
            closing, mark = separator if column < width - 1 else _LINE_END, data[at]
            if (mark != separator) & ((mark == _POINT) | (mark == _COMMA)):
                after_mark = at + one
                value, at = _read_digits(data, after_mark, value)
                count = np.int64(at - after_mark)
                odd |= (count == 0) | (count > _MOST_PLACES)
                # Only zeros may come before the digits that fit, as in 0.0012345678901234567.
                for early in range(np.int64(first), np.int64(at) - _MOST_DIGITS - (count < _MOST_DIGITS)):
                    odd |= data[early] > _ZERO
                places[column, row] = -count if negative & (value == 0) else count
                kinds[column] |= POINTS if mark == _POINT else COMMAS
            else:
                odd |= negative & (value == 0)
            digits[column, row] = -np.int64(value) if negative else np.int64(value)
            if (data[at] != closing) | odd:
                empty = at == first and not negative and data[at] == closing
                digits[column, row] = GAP
                kinds[column] |= GAPS if empty else TEXT
                while data[at] != separator and data[at] != _LINE_END:
                    at += one
                if data[at] != closing:
                    return False
            ends[row, column], at = at, at + one
    return True


@compiled
def gather_cells(data: Array, starts: Array, ends: Array, out: Array) -> None:
    """Copy these stretches of `data` end to end."""
    to = np.uint64(0)
    for cell in range(len(starts)):
        for at in range(np.uint64(starts[cell]), np.uint64(ends[cell])):
            out[to] = data[at]
            to += np.uint64(1)
