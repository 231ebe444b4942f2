"""Detecting from a sample whether a file is aggregated, with weights that count loans (frequency weights)."""

from collections.abc import Collection

import numpy as np

from svmq.core.arrays import Ints
from svmq.core.data.counts import loans_per_row, look_counted, weight_of_a_loan
from svmq.core.data.names import words_of
from svmq.core.training.survey import Counted
from svmq.store.formats.cells.cells import Cells

# Sums of money in an aggregated table can look exactly like counts, so the column's name is checked too.
_MONEY_WORDS = frozenset(
    {
        "amount",
        "amounts",
        "amt",
        "balance",
        "balances",
        "ead",
        "exposure",
        "exposures",
        "premium",
        "principal",
    }
)
# A non-feature column with a higher share of distinct values is an id or a total, not a grouping key.
_MOST_DISTINCT_SHARE = 0.75
_MOST_BANDS = 50


def find_counts(cells: Cells, target: str, weight: str | None, features: Collection[str]) -> Counted | None:
    """Describe how the weights count loans. Return None if there are no weights or each row is one loan."""
    if weight is None or cells.layout.format == "libsvm":
        return None
    weights, labels = cells.without_own_markers().numbers(weight)[0].values, cells.labels(target).codes
    rows = np.flatnonzero((weights > 0) & (labels >= 0))
    weights, labels = weights[rows], labels[rows]
    if not len(weights) or (weights == 1).all():
        return None
    share, columns = len(cells) / cells.layout.rows, cells.layout.columns
    others = [name for name in columns if columns.count(name) == 1]
    others = [name for name in others if name not in (cells.find(target), cells.find(weight))]
    profiles = _profiles(cells, others, set(map(cells.find, features)), rows)
    if not look_counted(profiles, labels, weights, share):
        return None
    are_counts = (weights == np.rint(weights)).all() and _MONEY_WORDS.isdisjoint(words_of(weight))
    unit = 1.0 if are_counts else weight_of_a_loan(profiles, weights)
    if unit is None or not (are_counts or _is_a_grid(cells, features, int(profiles.max()) + 1)):
        return None
    per_row = unit * loans_per_row(weights.sum() / unit / share, len(columns))
    return Counted(column=cells.find(weight), per_row=per_row, exact=are_counts)


def _is_a_grid(cells: Cells, features: Collection[str], profiles: int) -> bool:
    """Say whether all features have few distinct values, which suggests aggregated rows, not loans."""
    return all(len(cells.spellings(name)[0]) <= max(_MOST_BANDS, profiles / 10) for name in features)


def _profiles(cells: Cells, columns: list[str], features: set[str], rows: Ints) -> Ints:
    """Give each row a profile number, shared by the rows that agree in every likely grouping column.

    Columns that the model leaves out count too, since a table may also be grouped by month, for example.
    """
    profiles = np.zeros(len(rows), np.int64)
    for name in columns:
        spellings, picks = cells.spellings(name)
        if name in features or len(spellings) <= _MOST_DISTINCT_SHARE * len(cells):
            profiles = np.unique(profiles * len(spellings) + picks[rows], return_inverse=True)[1]
    return profiles
