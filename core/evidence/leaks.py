"""Columns that give the outcome away, most often because they were filled in after it."""

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.distributions import Distribution
from svmq.core.data.examples import Examples
from svmq.core.data.table import Categories, Column, Numbers, SparseRows

# Of the log loss that knowing nothing has, the share that one column removes. An AUC of 0.96 is about 0.6.
# One measurement can honestly tell most of many classes apart, so there the bar is higher.
SUSPICIOUS_OF_TWO = 0.6
SUSPICIOUS_OF_MANY = 0.85
# Or it marks this much of the rarer of two classes with no mistake, as an amount recovered does.
SUSPICIOUS_MARKED = 0.45
_FEWEST_ROWS = 30
_SAMPLED_ROWS = 20_000
_ROWS_PER_CELL = 12
_MOST_CELLS = 32


def find_leaks(examples: Examples) -> tuple[str, ...]:
    if len(examples) < _FEWEST_ROWS:
        return ()
    rows = np.random.default_rng(0).permutation(len(examples))[:_SAMPLED_ROWS]
    truth = np.unique(examples.truth[rows], return_inverse=True)[1]
    if not truth.any():
        return ()
    return tuple(
        name
        for name, column in examples.table.items()
        if not isinstance(column, SparseRows) and _gives_away(_cells(column.take(rows), truth), truth)
    )


def _gives_away(cells: Ints, truth: Ints) -> bool:
    removed = 1 - _held_out_loss(cells, truth) / _held_out_loss(np.zeros_like(truth), truth)
    if truth.max() > 1:
        return removed > SUSPICIOUS_OF_MANY
    rarer = truth == np.bincount(truth).argmin()
    sizes, marked = np.bincount(cells), np.bincount(cells, rarer)
    # A cell counts only if chance would hardly fill it so.
    pure = (marked >= 0.99 * sizes) & (rarer.mean() ** sizes < 0.001)
    return bool(removed > SUSPICIOUS_OF_TWO or marked[pure].sum() > SUSPICIOUS_MARKED * rarer.sum())


def _cells(column: Column, truth: Ints) -> Ints:
    """Numbers are cut so that each class is spread over as many cells, however rare it is."""
    if isinstance(column, Categories):
        return column.codes.astype(np.int64) + 1
    assert isinstance(column, Numbers)
    known = ~np.isnan(column.values)
    if not known.any():
        return np.zeros_like(truth)
    count = min(max(_MOST_CELLS, 4 * (truth.max() + 1)), max(4, len(truth) // _ROWS_PER_CELL))
    balanced = Distribution.of(column.values[known], 1 / np.bincount(truth)[truth[known]])
    edges = np.unique(balanced.quantiles(np.arange(1, count + 1) / count))
    return np.where(known, np.searchsorted(edges, column.values) + 1, 0)


def _held_out_loss(cells: Ints, truth: Ints) -> float:
    """The log loss of each cell's class shares, with each row left out of its own cell."""
    classes = truth.max() + 1
    prior: Floats = np.bincount(truth) / len(truth)
    alike = np.bincount(cells * classes + truth)[cells * classes + truth] - 1
    return float(-np.log((alike + prior[truth]) / np.bincount(cells)[cells]).mean())
