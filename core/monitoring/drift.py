"""Drift from the training rows, by the population stability index (PSI) and Kolmogorov-Smirnov (KS).

A model keeps a histogram of each column and of its out-of-fold scores. Shards count their rows into the
same bins, the counts add up, and the totals are compared. One column's PSI is also known as its CSI.
"""

import math
import sys
from statistics import NormalDist
from typing import Self

import numpy as np

from svmq.core.arrays import Floats, Ints, sum_by
from svmq.core.data.distributions import Distribution
from svmq.core.data.features import CategoryFeature, Feature
from svmq.core.data.table import Categories, Column, Numbers
from svmq.core.records import Finite, Record
from svmq.core.specs.segments import Drift

PSI_LIMIT = 0.25
KS_LIMIT = 0.2
# This is the chance that sampling alone flags one column. It is small, since a file has many columns and
# comes every night.
FALSE_ALARM_RATE = 1e-5
FINE_BINS = 100
PSI_BINS = 10
_FLOAT32_ERROR = 1e-7


class Histogram(Record):
    """The training rows' weight in each bin, scaled to add up to their effective sample size.

    Numbers fall in a bin for each edge (up to and including it), one above the last edge, and one for
    missing values. Categories have no edges, and a bin for each of their feature's codes.
    """

    edges: tuple[Finite, ...] | None
    counts: tuple[Finite, ...]

    @classmethod
    def of_numbers(cls, values: Floats, weights: Floats) -> Self:
        known = ~np.isnan(values)
        edges = _edges(Distribution.of(values[known], weights[known])) if known.any() else np.empty(0)
        bins = np.where(known, np.searchsorted(edges, values), len(edges) + 1)
        return cls(edges=edges.tolist(), counts=_weigh(bins, weights, len(edges) + 2))

    @classmethod
    def of_column(cls, feature: Feature, column: Column, weights: Floats) -> Self:
        if isinstance(feature, CategoryFeature) and isinstance(column, Categories):
            return cls(edges=None, counts=_weigh(feature.encode(column), weights, feature.unseen_code + 1))
        return cls.of_numbers(as_numbers(column), weights)

    def count_numbers(self, values: Floats) -> Ints:
        return self.count_sorted(np.sort(values))

    def count_sorted(self, ordered: Floats) -> Ints:
        """Count values that are in ascending order, with any NaN last."""
        ends = np.searchsorted(ordered, np.append(self._forgiving_edges(), np.inf), side="right")
        return np.diff(np.concatenate([[0], ends, [len(ordered)]]))

    def _forgiving_edges(self) -> Floats:
        """Raise the edges that lie on a common value, so that rounding cannot move it into the next bin."""
        edges, counts = np.array(self.edges), np.array(self.counts[:-2])
        if not len(edges):
            return edges
        room = np.minimum(np.diff(edges / 2, append=np.inf), _rounding(edges))
        fuller_than_a_percentile = counts > 1.5 * counts.sum() / FINE_BINS + 2
        return np.asarray(edges + room * fuller_than_a_percentile)


def as_numbers(column: Column) -> Floats:
    """Return the values to monitor, which for a sparse block are the sums of its rows."""
    if isinstance(column, Numbers):
        return column.values
    assert not isinstance(column, Categories)
    return sum_by(column.row_of_each_value(), column.values, len(column))


def _edges(spread: Distribution) -> Floats:
    """Return the percentiles, merged where only their last digits differ, and an edge below them all."""
    edges = np.unique(spread.quantiles(np.arange(1, FINE_BINS + 1) / FINE_BINS))
    distinct = np.diff(edges / 2, append=np.inf) > _FLOAT32_ERROR * np.abs(edges)
    floor = max(float(spread.values[0]) - _rounding(edges), -sys.float_info.max)
    return np.unique(np.r_[floor, edges[distinct]])


def _rounding(edges: Floats) -> float:
    """Return the column's rounding tolerance, about 1% of its range, which is too small to move a score."""
    low, high = float(edges[0]), float(edges[-1])
    return max(high / FINE_BINS - low / FINE_BINS, 10 * _FLOAT32_ERROR * abs(high), 1e-12)


def _weigh(bins: Ints, weights: Floats, length: int) -> list[float]:
    """Sum the weights by bin, scaled to Kish's effective sample size so that heavy rows do not inflate it."""
    weights = weights / weights.max()
    return list((sum_by(bins, weights, length) * (weights.sum() / (weights @ weights))).tolist())


def psi(expected: Floats, actual: Floats) -> float:
    """Return the population stability index between two sets of shares."""
    return float((actual - expected) @ np.log(actual / expected))


def measure_drift(reference: Histogram, counts: Ints) -> Drift:
    before = np.array(reference.counts)
    groups = _psi_groups(before, ordered=reference.edges is not None)
    then, now = sum_by(groups, before), sum_by(groups, counts)
    then, now = then[then + now > 0], now[then + now > 0]
    # Each sample gains one row, spread like the average of both, so that an empty bin cannot make the index
    # infinite.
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


def _psi_groups(counts: Floats, ordered: bool) -> Ints:
    """Merge numbers into deciles and rare categories into one. The last bin always stands alone."""
    shares = counts[:-1] / max(counts[:-1].sum(), 1)
    if ordered:
        groups = np.minimum((np.cumsum(shares) - shares / 2) * PSI_BINS, PSI_BINS - 1).astype(np.int64)
        # In a column that is mostly one value, what lies on either side must not merge with that value.
        common = shares >= 1 / PSI_BINS
        groups += np.r_[0, np.cumsum(common[:-1] | common[1:])]
    else:
        groups = np.where(shares >= 0.01, np.arange(1, len(shares) + 1), 0)
    return np.append(groups, groups.max() + 1)


def _differ(then: Floats, now: Floats) -> bool:
    """Return whether a G-test rejects that two rows of counts come from one distribution."""
    observed = np.array([then, now])
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
    filled = observed > 0
    statistic = 2 * observed[filled] @ np.log(observed[filled] / expected[filled])
    # This is Wilson and Hilferty's approximation of the chi-squared quantile.
    dof = max(len(then) - 1, 1)
    spread = 2 / (9 * dof)
    critical = dof * (1 - spread + NormalDist().inv_cdf(1 - FALSE_ALARM_RATE) * math.sqrt(spread)) ** 3
    return bool(statistic > critical)
