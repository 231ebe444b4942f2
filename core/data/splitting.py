"""Cutting lines with no quotes into cells, and reading the whole numbers among them in the same pass.

These are the compiled loops of `store/formats/readers/unquoted.py`, which says why they exist.
"""

import numpy as np

from svmq.core.arrays import Array
from svmq.core.compute.compiler import compiled

# What a column's cells turn out to be, from the narrowest to the widest.
WHOLE, WHOLE_WITH_GAPS, TEXT = 0, 1, 2
GAP = np.iinfo(np.int64).min
_MOST_DIGITS = 18
_MINUS, _ZERO, _LINE_END = ord("-"), ord("0"), ord("\n")


@compiled
def split_lines(data: Array, separator: int, wholes: Array, ends: Array, kinds: Array) -> bool:
    """Fill a row of `ends` with where each cell of a line ends. Return False if a line is ragged.

    A cell counts as whole only if its number would be written back as the very same text. `wholes` is
    (columns, rows), with GAP for an empty cell.
    """
    one, at, (rows, width) = np.uint64(1), np.uint64(0), ends.shape
    for row in range(rows):
        for column in range(width):
            negative = data[at] == _MINUS
            at += np.uint64(negative)
            first, value = at, np.uint64(0)
            digit = np.uint64(data[at]) - np.uint64(_ZERO)
            while digit <= 9:
                value, at = value * np.uint64(10) + digit, at + one
                digit = np.uint64(data[at]) - np.uint64(_ZERO)
            wholes[column, row] = -np.int64(value) if negative else np.int64(value)
            padded = (data[first] == _ZERO) & (negative | (at - first > one))
            closing = separator if column < width - 1 else _LINE_END
            if (data[at] != closing) | padded | (at - first - one >= _MOST_DIGITS):
                empty = at == first and not negative and data[at] == closing
                wholes[column, row] = GAP
                kinds[column] = max(kinds[column], WHOLE_WITH_GAPS if empty else TEXT)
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
