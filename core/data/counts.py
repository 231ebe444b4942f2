"""Tables in which one row stands for many loans, as `GROUP BY` with `COUNT(*)` writes them.

Such a row is expanded into one row per loan. Folds, fits, calibration and intervals then need no special
handling. A row weighted by a sampling weight or an amount of money is one loan, and is never expanded.
"""

import math

import numpy as np

from svmq.core.arrays import Floats, Ints

# These limit the expanded table. Validation never scores more rows than this anyway.
MOST_SPREAD_ROWS, MOST_SPREAD_CELLS = 1_000_000, 20_000_000
_STANDARD_ERRORS = 3
_SMALL_COUNT = 5
_PAIRED_SHARE = 0.8
_LONE_ROWS_PER_SMALL_COUNT = 20


def look_counted(profiles: Ints, labels: Ints, weights: Floats, sampled_share: float = 1.0) -> bool:
    """Return whether the table is aggregated. Rows that differ only in label or weight share a profile.

    In loan-level data, rows that share a profile have the same label at least as often as chance predicts.
    In aggregated data they hardly ever do, since such rows were merged. The rows given may be a random
    `sampled_share` of the table.
    """
    classes = int(labels.max()) + 1
    sizes, alike = np.bincount(profiles), np.unique(profiles * classes + labels, return_counts=True)[1]
    pairs, same_label = (int(each @ (each - 1)) // 2 for each in (sizes, alike))
    lone = np.count_nonzero(sizes == 1)
    mostly_paired = len(profiles) - lone >= _PAIRED_SHARE * sampled_share * len(profiles)
    by_chance = (pairs - _STANDARD_ERRORS * math.sqrt(pairs * (classes - 1))) / classes
    merged = same_label <= by_chance or (same_label == 0 and mostly_paired)
    # If many profiles have no bad loan, real counts include ones and twos. Sums of money are rarely so small.
    has_small_counts = np.count_nonzero(weights <= _SMALL_COUNT) * _LONE_ROWS_PER_SMALL_COUNT >= lone
    return bool(pairs and merged and (mostly_paired or has_small_counts))


def weight_of_a_loan(profiles: Ints, weights: Floats) -> float | None:
    """Estimate one loan's weight if the weights are group totals, such as shares or money, or return None.

    The estimate is conservative, since every total covers at least one loan. It is the smallest weight if
    every profile has both labels, and otherwise the 10th percentile, as small totals are then about one loan.
    """
    totals, sizes = np.bincount(profiles, weights), np.bincount(profiles)
    # Reject inference lists one applicant under both labels, with weights that add up to 1.
    if np.mean(sizes[profiles] > 1) < _PAIRED_SHARE or np.allclose(totals[sizes > 1], 1, atol=0.01):
        return None
    return float(weights.min() if sizes.min() > 1 else np.quantile(weights, 0.1))


def loans_per_row(loans: float, columns: int) -> int:
    """Return the number of loans per expanded row: one, unless that would make too many rows."""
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
