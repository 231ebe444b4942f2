"""Learning the kernel: which tables there are, and the weight of each. Every step takes a draft to the next.

Each column's own table comes first. Pairs and then triples are added in rounds, so that each round sees what
the last one left unexplained.
"""

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.parts.tables.curvature import Curvature
from svmq.core.parts.tables.descent import Descent
from svmq.core.parts.tables.draft import Draft, space_of
from svmq.core.parts.tables.evidence import judge, measure_curves, norms_and_freedom
from svmq.core.parts.tables.objective import Rows
from svmq.core.parts.tables.tables import Term

PAIR_ROUNDS = (0.13, 0.26, 0.26)
TRIPLE_ROUNDS = (0.175, 0.175)
CELLS_A_SIDE = {2: 32, 3: 8}
PAIRED_COLUMNS = 30
TRIPLED_COLUMNS = 15
EXTENDED_PAIRS = 15
LARGEST_TABLE = 100_000
CELLS_PER_ROW = 2
# In units of log likelihood.
LEAST_GAIN = 0.01
LEAST_FALL = 0.1
# As many degrees of freedom of belief in what a weight was expected to be.
OWN_STRENGTH = 1
JOINT_STRENGTH = 3
STEPS = 4

Step: TypeAlias = Callable[[Draft, Rows], Draft]
"""The rows' codes are their columns' cells."""


def list_steps(interactions: int) -> list[Step]:
    """For at most so many pairs and triples in all."""
    orders = [2] * len(PAIR_ROUNDS) + [3] * len(TRIPLE_ROUNDS)
    totals = [
        math.ceil(round(interactions * share, 6)) for share in np.cumsum([0, *PAIR_ROUNDS, *TRIPLE_ROUNDS])
    ]
    rounds = zip(orders, np.diff(totals).tolist(), strict=True)
    return [_learn_columns, *(partial(_add_tables, order, most) for order, most in rounds if most)]


@dataclass
class _Work:
    """A draft that is being fitted to some rows."""

    draft: Draft
    rows: Rows

    def __post_init__(self) -> None:
        self.weights = self.draft.weights.copy()
        self._descent = Descent(partial(self.rows.measure, self.draft.space), self.draft.coefs)
        self.measure_curvature()

    def measure_curvature(self) -> None:
        priors = self.draft.priors(self.weights)
        self._curvature = Curvature.at(self.draft.space, self.rows, self._descent.coefs, priors)

    def descend(self, steps: int) -> None:
        self._priors = self.draft.priors(self.weights)
        self._inverse = self._curvature.inverse(self._priors)
        self._descent.set_prior(self._priors, self._inverse)
        for _ in range(steps):
            if self._descent.step() < LEAST_FALL:
                break

    def norms_and_freedom(self) -> tuple[Floats, Floats]:
        draft, shape = self.draft, self.weights.shape
        bare, posteriors = draft.space.variances, self._inverse.diagonal
        norms, freedom = norms_and_freedom(
            draft.groups, self.weights.size, self._descent.coefs, bare, self._priors, posteriors
        )
        return norms.reshape(shape), freedom.reshape(shape)

    def result(self) -> Draft:
        return replace(self.draft, weights=self.weights, coefs=self._descent.coefs)


def _learn_columns(draft: Draft, rows: Rows) -> Draft:
    work = _Work(draft, rows)
    work.descend(STEPS + 2)
    work.measure_curvature()
    for _ in range(2):
        work.descend(STEPS // 2)
        norms, freedom = (each[1:] for each in work.norms_and_freedom())
        if (used := freedom > 1e-9).any():
            typical = float(np.median(norms[used] / freedom[used])) + 1e-5
            usual = max(typical, 0.3 * norms.sum() / freedom.sum())
            work.weights[1:] = (norms + OWN_STRENGTH * usual) / (freedom + OWN_STRENGTH)
        work.descend(STEPS // 2)
    return work.result()


def _add_tables(order: int, most: int, draft: Draft, rows: Rows) -> Draft:
    draft, candidates = _propose(order, draft, min(LARGEST_TABLE, max(2_000, CELLS_PER_ROW * len(rows))))
    if not candidates:
        return draft
    rows = replace(rows, codes=draft.space.scheme.codes(rows.codes))
    slopes, curvatures = rows.derivatives(draft.space, draft.coefs)
    # Where the model is too sure of itself, the residuals vary more than its curvature says.
    spread = (curvatures + slopes**2 / rows.weights) / 2
    curves = measure_curves(space_of(draft.sides, candidates), rows.codes, slopes, spread)
    orders = np.array([len(term) for term in draft.terms if len(term) > 1])
    gains, weights = judge(curves, draft.evidence[orders == order])
    chosen = [at for at in np.argsort(-gains, kind="stable")[:most] if gains[at] > LEAST_GAIN]
    if not chosen:
        return draft
    work = _Work(
        draft.with_tables([candidates[at] for at in chosen], weights[chosen], curves.evidence[chosen]), rows
    )
    work.descend(STEPS)
    norms, freedom = (each[-len(chosen) :, :1] for each in work.norms_and_freedom())
    expected = weights[chosen, None]
    work.weights[-len(chosen) :] = (norms + JOINT_STRENGTH * expected) / (freedom + JOINT_STRENGTH)
    work.descend(STEPS)
    return work.result()


def _propose(order: int, draft: Draft, most_cells: int) -> tuple[Draft, list[Term]]:
    """The tables of this order that might be added, and the draft with the sides that they need."""
    scheme = draft.space.scheme
    variation = scheme.variances(draft.space.to_cells(draft.coefs), [side.shares for side in draft.sides])
    columns = [scheme.columns(table) for table in range(len(draft.terms))]
    order_of_columns = np.argsort(-scheme.by_column(variation), kind="stable").tolist()
    ranked = [column for column in order_of_columns if np.count_nonzero(draft.sides[column].shares) > 1]
    wanted: Iterable[tuple[int, ...]] = itertools.combinations(ranked[:PAIRED_COLUMNS], 2)
    if order == 3:
        pairs = [
            columns[table] for table in np.argsort(-variation, kind="stable") if len(columns[table]) == 2
        ]
        wanted = ((*pair, third) for pair in pairs[:EXTENDED_PAIRS] for third in ranked[:TRIPLED_COLUMNS])
    fresh = sorted({tuple(sorted(each)) for each in wanted if len(set(each)) == order} - set(columns))
    draft, side_of = _with_sides(order, draft, {column for each in fresh for column in each})
    terms = [tuple(side_of[column] for column in each) for each in fresh]
    return draft, [
        term for term in terms if math.prod(draft.sides[at].axis.size for at in term) <= most_cells
    ]


def _with_sides(order: int, draft: Draft, columns: set[int]) -> tuple[Draft, dict[int, int]]:
    """Each column's side in tables of this order. They share sides, since each costs a code per row."""
    draft = draft.without_unused_sides()
    space = draft.space
    side_of = {draft.sides[at].axis.column: at for term in draft.terms if len(term) == order for at in term}
    sides, values = list(draft.sides), space.to_cells(draft.coefs)
    for column in sorted(columns - side_of.keys()):
        side_of[column] = len(sides)
        sides.append(sides[column].coarser(space.scheme.table(values, 1 + column), CELLS_A_SIDE[order]))
    return replace(draft, sides=sides), side_of
