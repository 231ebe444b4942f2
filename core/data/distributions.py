"""Weighted summaries of one column. A row of weight 2 counts exactly as that row repeated."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask, sum_by


@dataclass(frozen=True)
class Distribution:
    """Distinct values in rising order, and the share of the weight on each."""

    values: Floats
    shares: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> Self:
        usual = weights.max()
        odd = np.flatnonzero(weights != usual)
        # If nearly all the weights are equal, a sort will do, which is far quicker than an argsort.
        if len(odd) <= len(values) // 10:
            distinct, counts = np.unique(values, return_counts=True)
            places = np.searchsorted(distinct, values[odd])
            counts -= np.bincount(places, minlength=len(distinct))
            totals = counts + sum_by(places, weights[odd] / usual, len(distinct))
        else:
            distinct, places = np.unique(values, return_inverse=True)
            totals = sum_by(places, weights, len(distinct))
        return cls(distinct, totals / totals.sum())

    def among(self, kept: Mask) -> Self:
        return type(self)(self.values[kept], self.shares[kept] / self.shares[kept].sum())

    def quantiles(self, levels: Floats) -> Floats:
        return self.values[positions_of(levels, np.cumsum(self.shares))]

    def mixed_ranks(self) -> Floats:
        """Return each value's quantile averaged with its relative position among the distinct values.

        The quantile alone would squeeze all the detail out of a column that is mostly zeros.
        """
        quantiles = np.cumsum(self.shares) - self.shares / 2
        places = (np.arange(len(quantiles)) + 0.5) / len(quantiles)
        return np.asarray(quantiles + places) / 2

    def median(self) -> float:
        return float(self.quantiles(np.array([0.5]))[0])

    def mean_and_deviation(self) -> tuple[float, float]:
        mean = float(self.shares @ self.values)
        reach = float(np.abs(self.values - mean).max()) or 1.0  # Squares of huge values would overflow.
        return mean, reach * float(np.sqrt(self.shares @ ((self.values - mean) / reach) ** 2))


def positions_of(levels: Floats, rising: Floats) -> Ints:
    """Find where `rising` first reaches each level, allowing for the rounding in a cumulative sum."""
    return np.minimum(np.searchsorted(rising, levels - 1e-12), len(rising) - 1)
