"""Reading and writing the commonest kind of number, such as -1234.5, in compiled loops.

Arrow gives the same results, and small files use it. But it reads a column with decimal commas, or with a
marker such as NA, only after a regular expression, which adds two or three seconds of CPU time to scoring a
million rows. It also writes floats in three times as long, in a step that more workers do not speed up.
"""

import numpy as np

from svmq.core.arrays import Array, Floats
from svmq.core.compute.compiler import compiled

# With so few digits both the whole number and the power of ten are exact, so one division rounds
# correctly (Clinger, 1990).
_MOST_DIGITS = 15
_POWERS = 10.0 ** np.arange(_MOST_DIGITS + 1)
_MINUS, _ZERO, _POINT = ord("-"), ord("0"), ord(".")
_WRITTEN_DECIMALS = 8
LONGEST_WRITTEN = _MOST_DIGITS + 2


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
def write_decimals(values: Floats, data: Array, offsets: Array) -> int:
    """Write the shortest text of each value that has few decimals and needs no exponent.

    The others are left empty, and their count is returned. `data` has room for LONGEST_WRITTEN bytes a value.
    """
    unit, ten = np.uint64(_POWERS[_WRITTEN_DECIMALS]), np.uint64(10)
    at = unwritten = offsets[0] = 0
    for i in range(len(values)):
        size = abs(values[i])
        scaled = np.rint(size * unit)
        if 1e-5 <= size < 1e7 and scaled / unit == size:
            whole, fraction = np.uint64(scaled) // unit, np.uint64(scaled) % unit
            data[at] = _MINUS
            at += values[i] < 0
            digits = 1
            while whole >= _POWERS[digits]:
                digits += 1
            for place in range(digits):
                data[at + digits - 1 - place], whole = _ZERO + whole % ten, whole // ten
            at += digits
            data[at], kept = _POINT, 0
            for place in range(_WRITTEN_DECIMALS, 0, -1):
                digit, fraction = fraction % ten, fraction // ten
                data[at + place], kept = _ZERO + digit, max(kept, place + 1 if digit else 0)
            at += kept
        else:
            unwritten += 1
        offsets[i + 1] = at
    return unwritten
