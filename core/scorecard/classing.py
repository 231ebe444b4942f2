"""Coarse classing: merging a column's fine bins into a few, so as to lose the least of its fitted effect."""

from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints, sum_by
from svmq.core.parts.tables.round_edges import count_digits
from svmq.core.scorecard.shapes import gain_of

# A bin must gain this much log likelihood, and this share of all that the column gains.
LEAST_GAIN_OF_A_BIN, LEAST_SHARE_OF_A_BIN = 0.1, 0.002
# An edge with one digit more must gain this share of all that the column gains.
SHARE_OF_A_DIGIT = 0.003
# A bin with less than this share of the rows must gain this much, and this share of the column's gain.
SMALL_BIN, LEAST_GAIN_OF_A_SMALL_BIN, LEAST_SHARE_OF_A_SMALL_BIN = 0.02, 3.0, 0.25


class FineBins(NamedTuple):
    """Some bins of one column. `effects` is shaped (outputs, bins), and `shares` are of all the rows."""

    effects: Floats
    curvatures: Floats
    shares: Floats

    def take(self, bins: Ints) -> "FineBins":
        return FineBins(self.effects[:, bins], self.curvatures[bins], self.shares[bins])

    def merge(self, merged: Ints) -> "FineBins":
        curvatures = sum_by(merged, self.curvatures) + 1e-9
        effects = [sum_by(merged, each * self.curvatures) / curvatures for each in self.effects]
        return FineBins(np.array(effects), curvatures, sum_by(merged, self.shares))

    @property
    def gain(self) -> float:
        return sum(gain_of(each, self.curvatures + 1e-9) for each in self.effects)


def merge_ranges(fine: FineBins, edges: Floats, most: int, least_share: float) -> Ints:
    """Number the merged bin of each range. Of two edges that do about as well, the rounder is kept."""
    digits = np.array([max(1.0, count_digits(edge)) for edge in edges.tolist()])
    prices = SHARE_OF_A_DIGIT * fine.gain * (digits - digits.min(initial=np.inf))
    return _merge_neighbours(fine, prices, most, least_share)


def merge_levels(fine: FineBins, most: int, least_share: float) -> Ints:
    """Number the merged bin of each category, from the lowest effect up."""
    leading = max(fine.effects, key=lambda each: gain_of(each, fine.curvatures + 1e-9))
    order, merged = np.argsort(leading, kind="stable"), np.empty(len(leading), np.int64)
    merged[order] = _merge_neighbours(fine.take(order), np.zeros(len(order) - 1), most, least_share)
    return merged


def _merge_neighbours(fine: FineBins, prices: Floats, most: int, least_share: float) -> Ints:
    """Find the best cuts by dynamic programming (Fisher, 1958). `prices` has the cost of each cut."""
    count = len(fine.shares)

    def of_spans(amounts: Floats) -> Floats:
        running = np.r_[0, np.cumsum(amounts)]
        return np.asarray(running[None, :] - running[:, None])

    # Entry (i, j) is for one bin that is made of the fine bins from i up to, but not including, j.
    curvatures = fine.curvatures + 1e-9
    gains = sum(of_spans(each * curvatures) ** 2 for each in fine.effects) / (
        2 * np.maximum(of_spans(curvatures), 1e-9)
    )
    gains[1:-1] -= (prices + LEAST_GAIN_OF_A_BIN + LEAST_SHARE_OF_A_BIN * fine.gain)[:, None]
    shares = of_spans(fine.shares) + 1e-12
    gains -= (shares < SMALL_BIN) * (LEAST_GAIN_OF_A_SMALL_BIN + LEAST_SHARE_OF_A_SMALL_BIN * fine.gain)
    allowed = np.triu(shares >= least_share, 1)
    allowed[0, count] = True
    gains = np.where(allowed, gains, -np.inf)
    best, starts = [gains[0]], []
    for _ in range(min(most, count) - 1):
        totals = best[-1][:, None] + gains
        starts.append(totals.argmax(axis=0))
        best.append(totals.max(axis=0))
    cuts, stop = np.zeros(count, np.int64), count
    for start in reversed(starts[: int(np.argmax([each[count] for each in best]))]):
        stop = start[stop]
        cuts[stop] = 1
    return np.cumsum(cuts)
