"""Whether tonight's rows still look like the training rows.

A model keeps a histogram of each column and of its out-of-fold scores. Shards count their rows into the
same bins, the counts add up, and the totals are compared as PSI and KS.
"""

import math
from statistics import NormalDist
from typing import Self

import numpy as np

from svmq.core.arrays import Floats, Ints, sum_by
from svmq.core.distributions import Distribution
from svmq.core.features import CategoryFeature, Feature
from svmq.core.records import Finite, Record
from svmq.core.table import Categories, Column, Numbers

PSI_LIMIT = 0.25
KS_LIMIT = 0.2
# The chance that sampling alone flags one column. Small, since a file has many columns and comes every night.
FALSE_ALARM_RATE = 1e-5
FINE_BINS = 100
PSI_BINS = 10


class Histogram(Record):
    """Training rows per bin.

    Numbers fall in a bin for each edge (up to and including it), one above the last edge, and one for
    missing values. Categories have no edges, and a bin for each of their feature's codes.
    """

    edges: tuple[Finite, ...] | None
    counts: tuple[int, ...]

    @classmethod
    def of_numbers(cls, values: Floats) -> Self:
        known = values[~np.isnan(values)]
        levels = np.arange(1, FINE_BINS + 1) / FINE_BINS
        edges = (
            np.unique(Distribution.of(known, np.ones(len(known))).quantiles(levels)) if len(known) else known
        )
        return cls(edges=edges.tolist(), counts=_count_numbers(values, edges).tolist())

    @classmethod
    def of_column(cls, feature: Feature, column: Column) -> Self:
        if isinstance(feature, CategoryFeature) and isinstance(column, Categories):
            return cls(edges=None, counts=_count_categories(feature, column).tolist())
        return cls.of_numbers(_as_numbers(column))

    def count_numbers(self, values: Floats) -> Ints:
        return _count_numbers(values, np.array(self.edges))

    def count_column(self, feature: Feature, column: Column) -> Ints:
        if isinstance(feature, CategoryFeature) and isinstance(column, Categories):
            return _count_categories(feature, column)
        return self.count_numbers(_as_numbers(column))


class Drift(Record):
    """`significant` says that the PSI is more than a sample of this size would show by chance."""

    psi: float
    ks: float | None
    significant: bool
    flagged: bool


def _as_numbers(column: Column) -> Floats:
    """A sparse block is watched through the sum of each row."""
    if isinstance(column, Numbers):
        return column.values
    assert not isinstance(column, Categories)
    return sum_by(column.row_of_each_value(), column.values, len(column))


def _count_numbers(values: Floats, edges: Floats) -> Ints:
    ordered = np.sort(values)  # NaN sorts last.
    ends = np.searchsorted(ordered, np.r_[edges, np.inf], side="right")
    return np.diff(ends, prepend=0, append=len(values))


def _count_categories(feature: CategoryFeature, column: Categories) -> Ints:
    return np.bincount(feature.encode(column), minlength=feature.unseen_code + 1)


def psi(expected: Floats, actual: Floats) -> float:
    """The population stability index between two sets of shares."""
    return float((actual - expected) @ np.log(actual / expected))


def measure_drift(reference: Histogram, counts: Ints) -> Drift:
    before = np.array(reference.counts)
    groups = _psi_groups(before, ordered=reference.edges is not None)
    then, now = sum_by(groups, before), sum_by(groups, counts)
    then, now = then[then + now > 0], now[then + now > 0]
    # One row spread as both samples are keeps an empty bin from making the index infinite.
    blend = (then / then.sum() + now / now.sum()) / 2
    index = psi((then + blend) / (then.sum() + 1), (now + blend) / (now.sum() + 1))
    significant = _differ(then, now)
    ks, ks_flagged = None, False
    if reference.edges is not None and (known := before[:-1].sum()) and (known_now := counts[:-1].sum()):
        ks = float(np.abs(np.cumsum(before[:-1] / known - counts[:-1] / known_now)).max())
        by_chance = math.sqrt(-math.log(FALSE_ALARM_RATE / 2) / 2 * (1 / known + 1 / known_now))
        ks_flagged = ks > max(KS_LIMIT, by_chance)
    return Drift(
        psi=index, ks=ks, significant=significant, flagged=(significant and index > PSI_LIMIT) or ks_flagged
    )


def _psi_groups(counts: Ints, ordered: bool) -> Ints:
    """Merge numbers into deciles and rare categories into one. The last bin always stands alone."""
    shares = counts[:-1] / max(counts[:-1].sum(), 1)
    if ordered:
        groups = np.minimum((np.cumsum(shares) - shares / 2) * PSI_BINS, PSI_BINS - 1).astype(np.int64)
        # In a column that is mostly one value, what lies above that value must not merge with it.
        groups += np.r_[0, np.cumsum(shares[:-1] >= 1 / PSI_BINS)]
    else:
        groups = np.where(shares >= 0.01, np.arange(1, len(shares) + 1), 0)
    return np.append(groups, groups.max() + 1)


def _differ(then: Floats, now: Floats) -> bool:
    """A G-test of whether two rows of counts come from one distribution."""
    observed = np.array([then, now])
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
    filled = observed > 0
    statistic = 2 * observed[filled] @ np.log(observed[filled] / expected[filled])
    # Wilson and Hilferty's approximation of the chi-squared quantile.
    freedom = max(len(then) - 1, 1)
    spread = 2 / (9 * freedom)
    critical = freedom * (1 - spread + NormalDist().inv_cdf(1 - FALSE_ALARM_RATE) * math.sqrt(spread)) ** 3
    return bool(statistic > critical)
