"""Detecting out-of-range values, which indicate a broken data feed and not just a riskier portfolio.

A value is *unfamiliar* if it is a number well outside the training range, an unseen category, or missing
where training had almost no missing values. One outlier can stretch the range so far that amounts sent in
cents still fit inside it. So the gate also counts numbers that are far from the bulk of the training values.
The code calls both kinds of number, and unseen categories, *odd*.
"""

import math
import sys
from typing import Self

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.data.distributions import Distribution
from svmq.core.data.features import CategoryFeature, Feature, NumberFeature
from svmq.core.data.levels import FEWEST_ROWS_OF_A_LEVEL
from svmq.core.data.table import Categories, Column, find_gaps
from svmq.core.monitoring.drift import FALSE_ALARM_RATE, Histogram, as_numbers
from svmq.core.records import Finite, Record, Share

NEXT_TO_NONE = 0.02
# A value that holds this share of the rows, most often zero, is left out of the quantiles of the range.
_COMMON_SHARE = 0.1
_NINES = [sign * (10.0**digits - 1) for digits in range(2, 13) for sign in (1, -1)]
_SAMPLED_ROWS = 100_000


class Span(Record):
    """The numbers from `low` to `high`.

    The span excludes the `stand_ins`, which are sentinel values such as 999, and any non-zero number whose
    absolute value is below `least_size`.
    """

    low: Finite
    high: Finite
    least_size: Finite = 0.0
    stand_ins: tuple[Finite, ...] = ()

    @classmethod
    def around(cls, low: float, high: float, reach: float) -> Self:
        margin = reach * (high - low) or 1e-3 * abs(high)
        return cls(low=max(low - margin, -sys.float_info.max), high=min(high + margin, sys.float_info.max))

    @property
    def bounds(self) -> tuple[float, ...]:
        """These are the only values at which the answer of `excludes` can change."""
        return self.low, self.high, -self.least_size, 0.0, self.least_size, *self.stand_ins

    def excludes(self, values: Floats) -> Mask:
        outside = (values < self.low) | (values > self.high)
        for stand_in in self.stand_ins:
            outside |= values == stand_in
        if self.least_size:
            outside |= (values < self.least_size) & (values > -self.least_size) & (values != 0)
        return outside


class Familiar(Record):
    """A profile of one column over `rows` training rows. `odd_share` is the expected rate of odd values.

    `possible` is a wide range around all the training values, and `usual` is one around nearly all of them.
    `in_runs` is true if consecutive rows repeat a value far more than by chance, as an interest rate does in
    a file sorted by time.
    """

    rows: int
    gap_share: Share
    odd_share: Share = 0.0
    possible: Span | None = None
    usual: Span | None = None
    in_runs: bool = False

    @classmethod
    def of_column(cls, feature: Feature, column: Column, weights: Floats, split: tuple[Ints, Ints]) -> Self:
        """Describe one training column. `split` is some training rows, and others held out from them."""
        seen, held_out = split
        if isinstance(feature, CategoryFeature) and isinstance(column, Categories):
            codes = feature.encode(column)
            counts = np.bincount(codes, minlength=feature.unseen_code + 1)
            familiar = cls._of_categories(counts, FEWEST_ROWS_OF_A_LEVEL)
            novel = ~np.isin(codes[held_out], codes[seen]) & (codes[held_out] != feature.missing_code)
            novel |= codes[held_out] == feature.unseen_code
        else:
            values = as_numbers(column)
            gap_share = float(np.average(find_gaps(column), weights=weights))
            familiar = cls._of_numbers(feature, values, weights).model_copy(
                update={"gap_share": gap_share, "in_runs": _comes_in_runs(values)}
            )
            seen = seen[:: len(seen) // _SAMPLED_ROWS + 1]
            novel = cls._of_numbers(feature, values[seen], weights[seen])._odd_numbers(values[held_out])
        odd_share = max(familiar.odd_share, float(novel.mean()) if len(novel) else 0.0)
        return familiar.model_copy(update={"odd_share": odd_share})

    @classmethod
    def of_histogram(cls, feature: Feature, histogram: Histogram) -> Self:
        """Describe a column from its drift histogram, for an older model that kept nothing more."""
        counts = np.array(histogram.counts)
        if histogram.edges is None:
            return cls._of_categories(counts, 1)
        lowest = feature.knots[:1] if isinstance(feature, NumberFeature) else ()
        values = np.r_[lowest, histogram.edges, np.nan]
        weights = np.r_[np.ones(len(lowest)), counts[:-2], counts[-1]]
        familiar = cls._of_numbers(feature, values[weights > 0], weights[weights > 0])
        return familiar.model_copy(update={"rows": int(counts.sum())})

    @classmethod
    def _of_categories(cls, counts: Floats | Ints, fewest_rows: int) -> Self:
        """Describe a categorical column, estimating its odd share by leaving one row out.

        A left-out row counts as unseen if its category was pooled, or has exactly `fewest_rows` rows and so
        would be pooled without it.
        """
        rows = int(counts.sum())
        odd = counts[-1] + fewest_rows * np.sum(counts[:-2] == fewest_rows)
        return cls(rows=rows, gap_share=counts[-2] / rows, odd_share=odd / rows)

    @classmethod
    def _of_numbers(cls, feature: Feature, values: Floats, weights: Floats) -> Self:
        known = ~np.isnan(values)
        familiar = cls(rows=len(values), gap_share=float(np.average(~known, weights=weights)))
        if not known.any() or (isinstance(feature, NumberFeature) and feature.factor == 0):
            return familiar  # No number in this column can move a score.
        spread = Distribution.of(values[known], weights[known])
        spans = {"possible": _possible_span(spread), "usual": _usual_span(spread)}
        familiar = familiar.model_copy(update=spans)
        odd_share = float(np.average(familiar._odd_numbers(values), weights=weights))
        return familiar.model_copy(update={"odd_share": odd_share})

    @property
    def expects_gaps(self) -> bool:
        return self.gap_share > NEXT_TO_NONE

    def count_odd(self, ordered: Floats) -> int:
        """Count the odd numbers among values in ascending order, with any NaN last.

        The spans' bounds cut the values into runs that are all odd or all not, so one of each run is tested.
        """
        bounds = [bound for span in (self.possible, self.usual) if span for bound in span.bounds]
        starts, ends = np.searchsorted(ordered, bounds), np.searchsorted(ordered, [*bounds, np.inf], "right")
        cuts = np.unique(np.concatenate([[0], starts, ends]))
        return int(np.diff(cuts)[self._odd_numbers(ordered[cuts[:-1]])].sum())

    def _odd_numbers(self, values: Floats) -> Mask:
        if self.possible is None or self.usual is None:
            return np.zeros(len(values), bool)
        return self.possible.excludes(values) | self.usual.excludes(values)

    def broken_rows(self, odd: int, gaps: int, rows: int, limit: float) -> int:
        """Return how many of a file's rows show that this column is broken, or 0 if they do not."""
        if self.expects_gaps:
            # A riskier portfolio can have far more missing values, but does not lose most of a column.
            emptied = gaps / rows >= min(0.99, 0.5 + 2 * self.gap_share)
            if emptied and self._is_excess(gaps, self.gap_share, rows, limit):
                return gaps
            return odd if self._is_excess(odd, self.odd_share, rows, limit) else 0
        return odd + gaps if self._is_excess(odd + gaps, self.odd_share + self.gap_share, rows, limit) else 0

    def _is_excess(self, count: int, expected: float, rows: int, limit: float) -> bool:
        """Return whether `count` exceeds the expected share by more than `limit`, and by more than chance."""
        if count <= (expected + limit) * rows:
            return False
        from scipy.special import betainc

        # Allow for sampling error in the training rate, and for the few stray values in any portfolio.
        doubt = 2 * math.sqrt(expected * (1 - expected) / self.rows) + 1 / self.rows
        chance = min(1.0, max(expected + doubt, min(NEXT_TO_NONE, limit / 5)))
        return bool(betainc(count, rows - count + 1, chance) < FALSE_ALARM_RATE)


def _comes_in_runs(values: Floats) -> bool:
    values = values[~np.isnan(values)]
    shares = np.unique(values, return_counts=True)[1] / max(1, len(values))
    changes_by_chance = (1 - shares @ shares) * (len(values) - 1)
    return bool(np.count_nonzero(np.diff(values)) < changes_by_chance / 4)


def _possible_span(spread: Distribution) -> Span:
    """Widen the training range by its own width on each side, but keep a one-signed column one-signed."""
    values = spread.values
    low, high = float(values[0]), float(values[-1])
    span = Span.around(low, high, 0.5 if len(values) == 2 else 1.0)
    least, most = span.low, span.high
    if low >= 0:
        # Zero is a placeholder in a column that never came near it, such as age, but is plausible for a count
        # that started at 1.
        step = float(values[1]) - low if len(values) > 1 else low
        far_from_zero = low > max(2 * step, spread.median() / 20)
        least = max(least, low / 10 if far_from_zero else -1e-9 * high)
    elif high <= 0:
        most = min(most, -1e-9 * low)
    nines = [value for value in _NINES if least <= value < low * 1.05 or high * 1.05 < value <= most]
    return Span(low=least, high=most, stand_ins=[value for value in nines if not low <= value <= high])


def _usual_span(spread: Distribution) -> Span:
    """Widen the range of the middle 98% of the values, and of any common ones, by its width on each side."""
    spread = _without_codes(spread)
    common = spread.shares >= _COMMON_SHARE
    ends = spread.values[common].tolist()
    if not common.all():
        ends += spread.among(~common).quantiles(np.array([0.01, 0.99])).tolist()
    span = Span.around(min(ends), max(ends), 1.0)
    if not (nonzero := spread.values != 0).any():
        return span
    sizes = Distribution.of(np.abs(spread.values[nonzero]), spread.shares[nonzero])
    return span.model_copy(update={"least_size": float(sizes.quantiles(np.array([0.05]))[0]) / 10})


def _without_codes(spread: Distribution) -> Distribution:
    """Drop a lowest or highest value, such as -999, that lies far outside the range of all the others."""
    values, kept = spread.values / 8, np.ones(len(spread.values), bool)
    if len(values) > 3:
        kept[0] = values[1] - values[0] <= 3 * (values[-2] - values[1])
        kept[-1] = values[-1] - values[-2] <= 3 * (values[-2] - values[1])
    return spread.among(kept | (spread.shares > 0.5))
