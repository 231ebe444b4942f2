"""Settling, from some of a file's rows, whether its weights count loans."""

from collections.abc import Collection

import numpy as np

from svmq.core.arrays import Ints
from svmq.core.data.counts import loans_per_row, look_counted, weight_of_a_loan
from svmq.core.data.names import words_of
from svmq.core.training.survey import Counted
from svmq.store.formats.cells.cells import Cells

# Totals of money for each profile and label can look exactly like counts.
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
# A left-out column that differs in more of the rows is an id or a total, and they were not grouped by it.
_MOST_DISTINCT_SHARE = 0.75
_MOST_BANDS = 50


def find_counts(cells: Cells, target: str, weight: str | None, features: Collection[str]) -> Counted | None:
    """Return None if there are no weights, or if each row is a single loan that has a weight."""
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
    """A grouped table repeats each feature's values, where single loans have amounts of their own."""
    return all(len(cells.spellings(name)[0]) <= max(_MOST_BANDS, profiles / 10) for name in features)


def _profiles(cells: Cells, columns: list[str], features: set[str], rows: Ints) -> Ints:
    """Columns that the model leaves out count too, since a table may be grouped by month as well."""
    profiles = np.zeros(len(rows), np.int64)
    for name in columns:
        spellings, picks = cells.spellings(name)
        if name in features or len(spellings) <= _MOST_DISTINCT_SHARE * len(cells):
            profiles = np.unique(profiles * len(spellings) + picks[rows], return_inverse=True)[1]
    return profiles
