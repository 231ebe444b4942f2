"""Tables in which one row stands for many loans, as `GROUP BY` with `COUNT(*)` writes them.

Such a row is spread into one row for each loan. Folds, fits, calibration and intervals then need no rule of
their own. A sampling weight or an amount of money is one loan however large it is, and is never spread.
"""

import math

import numpy as np

from svmq.core.arrays import Floats, Ints

# Validation scores no more rows than this in any case.
MOST_SPREAD_ROWS, MOST_SPREAD_CELLS = 1_000_000, 20_000_000
_STANDARD_ERRORS = 3
_SMALL_COUNT = 5
_PAIRED_SHARE = 0.8
_LONE_ROWS_PER_SMALL_COUNT = 20


def look_counted(profiles: Ints, labels: Ints, weights: Floats, sampled_share: float = 1.0) -> bool:
    """Tell whether these whole weights count loans. Rows that agree in all else share a profile.

    Single loans that happen to share a profile have the same label at least as often as chance would have it.
    In a counted table they hardly ever do, since those rows were merged. The rows given may be a random
    `sampled_share` of the table.
    """
    classes = int(labels.max()) + 1
    sizes, alike = np.bincount(profiles), np.unique(profiles * classes + labels, return_counts=True)[1]
    pairs, same_label = (int(each @ (each - 1)) // 2 for each in (sizes, alike))
    lone = np.count_nonzero(sizes == 1)
    mostly_paired = len(profiles) - lone >= _PAIRED_SHARE * sampled_share * len(profiles)
    by_chance = (pairs - _STANDARD_ERRORS * math.sqrt(pairs * (classes - 1))) / classes
    merged = same_label <= by_chance or (same_label == 0 and mostly_paired)
    # Where many profiles have no bad loan, others have only one or two. Totals of money skip those values.
    has_small_counts = np.count_nonzero(weights <= _SMALL_COUNT) * _LONE_ROWS_PER_SMALL_COUNT >= lone
    return bool(pairs and merged and (mostly_paired or has_small_counts))


def weight_of_a_loan(profiles: Ints, weights: Floats) -> float | None:
    """Give a cautious unit for weights that are totals, such as shares or money, or None if they are not.

    Each total holds at least one loan. Where every profile has both labels the smallest holds at least one,
    and otherwise the smaller ones hold about one each.
    """
    totals, sizes = np.bincount(profiles, weights), np.bincount(profiles)
    # Reject inference lists one applicant under both labels, with weights that add up to 1.
    if np.mean(sizes[profiles] > 1) < _PAIRED_SHARE or np.allclose(totals[sizes > 1], 1, atol=0.01):
        return None
    return float(weights.min() if sizes.min() > 1 else np.quantile(weights, 0.1))


def loans_per_row(loans: float, columns: int) -> int:
    """Return how many loans each spread row holds: one, unless that would make too many rows."""
    return math.ceil(loans / min(MOST_SPREAD_ROWS, MOST_SPREAD_CELLS // columns))


def spread_counts(rows: Ints, weights: Floats, per_row: float | None) -> tuple[Ints, Floats]:
    """Repeat each of these `rows`, and share its weight among its copies.

    Both `weights` and the weights returned have one entry for each row of the file. `per_row` is None if the
    weights are not counts, and nothing then changes.
    """
    if per_row is None:
        return rows, weights
    copies = np.ones(len(weights), np.int64)
    # Whether the weights are counts was settled on a sample, which may have missed a huge one.
    copies[rows] = np.ceil(weights[rows] / per_row).clip(1, MOST_SPREAD_ROWS)
    return np.repeat(rows, copies[rows]), weights / copies
