"""Proposing the pairs and triples that a round of structure learning chooses from."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from svmq.core.parts.tables.crossings import Crossing
from svmq.core.parts.tables.draft import Draft
from svmq.core.parts.tables.objective import Rows
from svmq.core.parts.tables.tables import Term

BINS_PER_AXIS = {2: 32, 3: 8}
# With few columns and many rows, pairs can afford twice as many bins on each axis.
FEW_COLUMNS, MANY_ROWS = 12, 10_000
PAIRED_COLUMNS = 30
TRIPLED_COLUMNS = 15
EXTENDED_PAIRS = 15
LARGEST_TABLE = 100_000
BINS_PER_ROW = 2
# Finding a row's combination costs as much as several lookups, so no round adds to this many crossings.
ENOUGH_CROSSINGS = 50


def propose(order: int, draft: Draft, rows: Rows, may_cross: bool) -> tuple[Draft, list[Term]]:
    """Return the draft, with any new axes and crossings, and the candidate tables on `order` columns."""
    scheme = draft.space.scheme
    variation = scheme.variances(draft.space.to_tables(draft.coefs), [axis.shares for axis in draft.axes])
    columns = [scheme.columns(table) for table in range(len(draft.terms))]
    order_of_columns = np.argsort(-scheme.by_column(variation), kind="stable").tolist()
    ranked = [column for column in order_of_columns if np.count_nonzero(draft.axes[column].shares) > 1]
    wanted: Iterable[tuple[int, ...]] = itertools.combinations(ranked[:PAIRED_COLUMNS], 2)
    if order == 3:
        pairs = [
            columns[table] for table in np.argsort(-variation, kind="stable") if len(columns[table]) == 2
        ]
        wanted = ((*pair, third) for pair in pairs[:EXTENDED_PAIRS] for third in ranked[:TRIPLED_COLUMNS])
    fresh = sorted({tuple(sorted(each)) for each in wanted if len(set(each)) == order} - set(columns))
    most_bins = min(LARGEST_TABLE, max(2_000, BINS_PER_ROW * len(rows)))
    sparse = [each for each in fresh if _is_sparse(draft, each, most_bins)]
    crossings = _cross(draft, sparse, rows) if may_cross and len(draft.crossings) < ENOUGH_CROSSINGS else {}
    fresh = sorted(set(fresh) - set(sparse))
    is_fine = order == 2 and len(ranked) <= FEW_COLUMNS and len(rows) >= MANY_ROWS
    bins = BINS_PER_AXIS[order] * (2 if is_fine else 1)
    draft, axis_of = _with_axes(order, bins, draft, {column for each in fresh for column in each})
    terms = [tuple(axis_of[column] for column in each) for each in fresh]
    terms = [term for term in terms if math.prod(draft.axes[at].size for at in term) <= most_bins]
    return replace(draft, crossings={**draft.crossings, **crossings}), [*terms, *crossings]


def _is_sparse(draft: Draft, columns: Term, most_bins: int) -> bool:
    """Tell whether a full table would be too large, or have cells that are fitted to one customer each.

    A category of many levels is not centred, so such a cell would show that its row exists, and its label.
    """
    axes = [draft.axes[at] for at in columns]
    of_many_levels = sum(axis.basis.vectors is None for axis in axes)
    if any(len(axis.places) for axis in axes):
        return of_many_levels > 1
    return of_many_levels > 0 or math.prod(axis.size for axis in axes) > most_bins


def _cross(draft: Draft, wanted: Iterable[Term], rows: Rows) -> dict[Term, Crossing]:
    """Cross each set of columns that are all categories.

    A column's own axis has the column's position, so the set is also the crossing's term.
    """

    def fit(term: Term) -> Crossing:
        return Crossing.fit(tuple(draft.axes[at].size for at in term), [rows.codes[at] for at in term])

    terms = [term for term in wanted if not any(len(draft.axes[at].places) for at in term)]
    return {term: each for term, each in zip(terms, rows.crew.map(fit, terms), strict=True) if len(each.keys)}


def _with_axes(order: int, bins: int, draft: Draft, columns: set[int]) -> tuple[Draft, dict[int, int]]:
    """Give each column one axis for all its tables of this order, since every axis costs a code per row."""
    space = draft.space
    full = [term for term in draft.terms if len(term) == order and term not in draft.crossings]
    axis_of = {draft.axes[at].column: at for term in full for at in term}
    axes, values = list(draft.axes), space.to_tables(draft.coefs)
    for column in sorted(columns - axis_of.keys()):
        axis_of[column] = len(axes)
        axes.append(axes[column].coarser(space.scheme.table(values, 1 + column), bins))
    return replace(draft, axes=axes), axis_of
