"""Widening single-precision floats. Each stands for the shortest decimal that gives it, as in a CSV file."""

import numpy as np

from svmq.core.arrays import Array, Floats, Mask

# Any decimal of six digits survives single precision, and nine digits tell any two values apart.
_FEWEST_DIGITS, _MOST_DIGITS = 6, 9
# Within these, scaling a value to so many digits takes a power of ten that a double holds exactly.
_SMALLEST, _LARGEST = 1e-12, 1e6
_POWERS = np.array([float(10**power) for power in range(23)])


def shortest_decimals(singles: Array) -> tuple[Floats, Mask]:
    """Return the decimals, and a mask of the few that must be found by printing the value instead."""
    with np.errstate(all="ignore"):
        exact, sizes = singles.astype(np.float64), np.abs(singles)
        usual = (sizes >= _SMALLEST) & (sizes < _LARGEST)
        whole_digits = np.floor(np.log10(np.where(usual, np.abs(exact), 1))).astype(np.intp) + 1
        scales, found, left = _POWERS.take(_MOST_DIGITS - whole_digits), exact, ~usual & (sizes != 0)
        for _ in range(_FEWEST_DIGITS, _MOST_DIGITS + 1):
            scaled = exact * scales
            rounded = np.rint(scaled)
            decimal = rounded / scales
            fits = decimal.astype(np.float32) == singles
            found = np.where(fits, decimal, found)
            # A value midway between two decimals could stand for either.
            left |= fits & (np.abs(scaled - rounded) == 0.5)
            scales /= 10
    return found, left
