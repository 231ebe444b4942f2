"""Round edges, such as 5,000 or 0.25, which a person can read and apply."""

import math
from decimal import Decimal

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.data.distributions import Distribution, positions_of

_MOST_DIGITS = 15


def round_edges(spread: Distribution, edges: Floats) -> list[float]:
    """Move each edge to the roundest number between the medians of the bins on its two sides.

    Those intervals cover the column's range, so every very round number in it becomes an edge.
    """
    passed = np.r_[0, np.cumsum(spread.shares)]
    firsts = np.r_[0, np.searchsorted(spread.values, edges, side="right")]
    stops = np.r_[firsts[1:], len(spread.values)]
    middles = positions_of((passed[firsts] + passed[stops]) / 2, passed[1:]).clip(firsts, stops - 1)
    medians = spread.values[middles].tolist()
    return list(map(roundest, medians[:-1], medians[1:]))


def roundest(low: float, high: float) -> float:
    """Return the roundest number from `low` up to, but not including, `high`."""
    if low <= 0 < high:
        return 0.0
    top = math.floor(math.log10(max(abs(low), abs(high))))
    for power in range(top, top - _MOST_DIGITS, -1):
        for digit in (10, 5, 1):
            step = Decimal(digit).scaleb(power)
            if (edge := float(math.ceil(Decimal(repr(low)) / step) * step)) < high:
                return edge
    return low


def count_digits(edge: float) -> float:
    """Count an edge's significant digits. A last 5 counts as half a digit, and zero has none."""
    digits = f"{abs(edge):.{_MOST_DIGITS - 1}e}".partition("e")[0].replace(".", "").rstrip("0")
    return len(digits) - digits.endswith("5") / 2
