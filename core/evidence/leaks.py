"""Detecting target leakage: columns that give the outcome away, often by being filled in after it."""

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.distributions import Distribution
from svmq.core.data.examples import Examples
from svmq.core.data.table import Categories, Column, Numbers, SparseRows

# A column is suspicious if it alone removes this share of the null model's log loss. An AUC of 0.96 is about
# 0.6. One measurement can honestly tell most of many classes apart, so there the bar is higher.
SUSPICIOUS_OF_TWO = 0.6
SUSPICIOUS_OF_MANY = 0.85
# It is also suspicious if it marks this share of the rarer of two classes with no mistake, as an amount
# recovered does.
SUSPICIOUS_MARKED = 0.45
# A limit may honestly tell most of an exposure, so the bar for a number's ranks is higher still.
SUSPICIOUS_OF_A_NUMBER = 0.98
_FEWEST_ROWS = 30
_SAMPLED_ROWS = 20_000
_ROWS_PER_BIN = 12
_MOST_BINS = 32


def find_leaks(examples: Examples) -> tuple[str, ...]:
    if len(examples) < _FEWEST_ROWS:
        return ()
    rows = np.random.default_rng(0).permutation(len(examples))[:_SAMPLED_ROWS]
    if examples.numbers is not None:
        return _leaks_of_a_number(examples.take(rows), examples.numbers[rows])
    truth = np.unique(examples.truth[rows], return_inverse=True)[1]
    if not truth.any():
        return ()
    return tuple(
        name
        for name, column in examples.table.items()
        if not isinstance(column, SparseRows) and _gives_away(_bin_column(column.take(rows), truth), truth)
    )


def _leaks_of_a_number(examples: Examples, numbers: Floats) -> tuple[str, ...]:
    """Find the columns whose bins predict the target's rank almost perfectly, with each row left out."""
    spread = Distribution.of(numbers, np.ones(len(numbers)))
    ranks = (np.cumsum(spread.shares) - spread.shares / 2)[np.searchsorted(spread.values, numbers)] - 0.5

    def gives_away(column: Column) -> bool:
        bins = _bin_column(column, examples.truth)
        others = (np.bincount(bins, ranks)[bins] - ranks) / np.maximum(np.bincount(bins)[bins] - 1, 1)
        return bool(((ranks - others) ** 2).sum() < (1 - SUSPICIOUS_OF_A_NUMBER) * (ranks**2).sum())

    return tuple(
        name
        for name, column in examples.table.items()
        if not isinstance(column, SparseRows) and gives_away(column)
    )


def _gives_away(bins: Ints, truth: Ints) -> bool:
    removed = 1 - _held_out_loss(bins, truth) / _held_out_loss(np.zeros_like(truth), truth)
    if truth.max() > 1:
        return removed > SUSPICIOUS_OF_MANY
    rarer = truth == np.bincount(truth).argmin()
    sizes, marked = np.bincount(bins), np.bincount(bins, rarer)
    # A bin counts as pure only if chance would hardly have made it so.
    pure = (marked >= 0.99 * sizes) & (rarer.mean() ** sizes < 0.001)
    return bool(removed > SUSPICIOUS_OF_TWO or marked[pure].sum() > SUSPICIOUS_MARKED * rarer.sum())


def _bin_column(column: Column, truth: Ints) -> Ints:
    """Return each row's bin. Numbers are cut at quantiles in which every class has the same weight."""
    if isinstance(column, Categories):
        return column.codes.astype(np.int64) + 1
    assert isinstance(column, Numbers)
    known = ~np.isnan(column.values)
    if not known.any():
        return np.zeros_like(truth)
    count = min(max(_MOST_BINS, 4 * (truth.max() + 1)), max(4, len(truth) // _ROWS_PER_BIN))
    balanced = Distribution.of(column.values[known], 1 / np.bincount(truth)[truth[known]])
    edges = np.unique(balanced.quantiles(np.arange(1, count + 1) / count))
    return np.where(known, np.searchsorted(edges, column.values) + 1, 0)


def _held_out_loss(bins: Ints, truth: Ints) -> float:
    """Return the leave-one-out log loss of predicting each row by its bin's class shares."""
    classes = truth.max() + 1
    prior: Floats = np.bincount(truth) / len(truth)
    alike = np.bincount(bins * classes + truth)[bins * classes + truth] - 1
    return float(-np.log((alike + prior[truth]) / np.bincount(bins)[bins]).mean())
