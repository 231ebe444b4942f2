"""Reading and writing the commonest kind of number, such as -1234.5, in compiled loops.

Arrow gives the same results, and small files use it. But it reads a column with decimal commas, or with a
marker such as NA, only after a regular expression, which adds two or three seconds of CPU time to scoring a
million rows. It also takes several times as long to write floats, and to join texts into lines.
"""

import numpy as np

from svmq.core.arrays import Array, Floats
from svmq.core.compute.compiler import compiled, inlined

# With so few digits both the whole number and the power of ten are exact, so one division rounds
# correctly (Clinger, 1990).
_MOST_DIGITS = 15
_POWERS = 10.0 ** np.arange(_MOST_DIGITS + 1)
_MINUS, _ZERO, _POINT = ord("-"), ord("0"), ord(".")
_WRITTEN_DECIMALS = 8
LONGEST_WRITTEN = _MOST_DIGITS + 2
# Text is written and copied in whole words, which may reach this far past its end.
SLACK = 16
_ZEROS = np.uint64(0x3030_3030_3030_3030)
_FOUR_DIGITS = np.indices((10,) * 4, np.uint8).reshape(4, -1).T.copy().view("<u4").ravel()


@compiled
def read_decimals(data: Array, offsets: Array, mark: int, out: Floats) -> int:
    """Read plain decimals into `out`, and return how many cells were neither those nor empty.

    Cell i is `data` from `offsets[i]` to `offsets[i + 1]`. `mark` is the byte of the decimal mark.
    """
    unread = 0
    for i in range(len(out)):
        first, end = np.uint64(offsets[i]), np.uint64(offsets[i + 1])
        if first == end:
            continue
        negative = data[first] == _MINUS
        first += np.uint64(negative)
        whole, decimals, sound = np.uint64(0), np.uint64(0), 0 < end - first <= _MOST_DIGITS
        for at in range(first, end):
            digit = np.uint64(np.uint8(data[at] - _ZERO))
            if digit <= 9:
                whole = whole * np.uint64(10) + digit
            else:
                sound &= data[at] == mark and decimals == 0 and first < at < end - np.uint64(1)
                decimals = end - np.uint64(at) - np.uint64(1)
        if sound:
            value = whole / _POWERS[decimals] if decimals else np.float64(whole)
            out[i] = -value if negative else value
        else:
            unread += 1
    return unread


@compiled
def write_decimals(values: Floats, words: Array, offsets: Array) -> int:
    """Write the shortest text of each value that has few decimals and needs no exponent.

    The others are left empty, and their count is returned. `words` is the output as `word_at_each_byte` gives
    it, with room for LONGEST_WRITTEN bytes a value.
    """
    unit, byte = np.uint64(_POWERS[_WRITTEN_DECIMALS]), np.uint64(8)
    at = unwritten = offsets[0] = 0
    for i in range(len(values)):
        size = abs(values[i])
        scaled = np.rint(size * unit)
        if 1e-5 <= size < 1e7 and scaled / unit == size:
            whole, fraction = np.uint64(scaled) // unit, np.uint64(scaled) % unit
            words[at] = _MINUS
            at += values[i] < 0
            digits = 1
            while whole >= _POWERS[digits]:
                digits += 1
            words[at] = (_eight_digits(whole) + _ZEROS) >> byte * np.uint64(8 - digits)
            at += digits
            decimals, kept = _eight_digits(fraction), 0
            words[at], words[at + 1] = _POINT, decimals + _ZEROS
            for place in range(_WRITTEN_DECIMALS):
                kept += decimals >> byte * np.uint64(place) != 0
            at += kept + (kept > 0)
        else:
            unwritten += 1
        offsets[i + 1] = at
    return unwritten


@inlined
def _eight_digits(number: np.uint64) -> np.uint64:
    """Give the eight digits of a number below 10**8, one in each byte, with the first in the lowest."""
    high, low = number // np.uint64(10_000), number % np.uint64(10_000)
    return np.uint64(_FOUR_DIGITS[high]) | np.uint64(_FOUR_DIGITS[low]) << np.uint64(32)


@compiled
def interleave(source: Array, bounds: Array, glue: Array, out: Array) -> int:
    """Write a table's texts row by row, with fixed texts around them. Return the number of bytes written.

    Both `source` and `out` are as `word_at_each_byte` gives them. In `source`, the cell of column c and row i
    runs from `bounds[c, i]` to `bounds[c, i + 1]`. The text from `glue[c]` to `glue[c + 1]` goes before
    column c, and the last such text ends the row.
    """
    at, columns = 0, len(bounds)
    for i in range(bounds.shape[1] - 1):
        for c in range(columns):
            at = _copy(source, glue[c], glue[c + 1], out, at)
            at = _copy(source, bounds[c, i], bounds[c, i + 1], out, at)
        at = _copy(source, glue[columns], glue[columns + 1], out, at)
    return at


@inlined
def _copy(source: Array, start: int, stop: int, out: Array, at: int) -> int:
    """Copy whole words, which is quicker than stopping exactly. The next text overwrites the excess."""
    first, to, size = np.uint64(start), np.uint64(at), np.uint64(stop - start)
    out[to], done = source[first], np.uint64(8)
    while done < size:
        out[to + done] = source[first + done]
        done += np.uint64(8)
    return at + stop - start


def word_at_each_byte(data: Array) -> Array:
    """View bytes as the overlapping 64-bit words that begin at each. The last SLACK bytes hold no text."""
    return np.ndarray(len(data) - 7, "<u8", data, strides=1)
