"""Piecewise-linear interpolation, with the results of `np.interp` at several times its speed."""

import numpy as np

from svmq.core.arrays import Array, Floats
from svmq.core.compute.compiler import compiled
from svmq.core.compute.lanes import item

_SEARCHES_AT_ONCE = 256


def interpolate(values: Floats, knots: Floats, heights: Floats) -> Floats:
    """Return the height at each value, which must not be NaN. The curve is flat beyond its knots."""
    padded, out = np.full(2 ** len(knots).bit_length(), np.inf), np.array(values, np.float64)
    padded[: len(knots)] = knots
    with np.errstate(all="ignore"):
        slopes = np.append(np.diff(heights) / np.diff(knots), 0.0)
    _interpolate(padded, np.array(heights, np.float64), slopes, np.empty(_SEARCHES_AT_ONCE, np.uint32), out)
    return out


@compiled
def _interpolate(knots: Floats, heights: Floats, slopes: Floats, found: Array, values: Floats) -> None:
    """Replace each value by its height. The search has no branch for the CPU to mispredict."""
    low, high = knots[0], knots[len(heights) - 1]
    for first in range(0, len(values), _SEARCHES_AT_ONCE):
        these, step = values[first : first + _SEARCHES_AT_ONCE], len(knots) // 2
        for i in range(len(these)):
            these[i], found[i] = min(max(these[i], low), high), 0
        while step:
            for i in range(len(these)):
                found[i] = 2 * found[i] + (item(knots, (2 * found[i] + 1) * step) <= these[i])
            step //= 2
        for i in range(len(these)):
            value, k = these[i], found[i]
            height = slopes[k] * (value - knots[k]) + heights[k]
            if height != height:  # A distance or a slope overflowed.
                height = heights[k if value == knots[k] else k + 1]
            these[i] = height
