"""Learning the model's structure: which tables there are, and the weight of each one's prior.

Each column's own table (its main effect) comes first. Pairs and then triples are added in rounds, so that
each round sees the residuals of the last. Every step takes one draft to the next. `dof` stands for effective
degrees of freedom.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.parts.tables.curvature import Curvature
from svmq.core.parts.tables.descent import Descent
from svmq.core.parts.tables.draft import Draft
from svmq.core.parts.tables.marginal_likelihood import judge, measure_curves, norms_and_dof
from svmq.core.parts.tables.objective import Rows
from svmq.core.parts.tables.proposals import propose

# Each round may add this share of the allowed interactions.
PAIR_ROUNDS = (0.13, 0.26, 0.26)
TRIPLE_ROUNDS = (0.175, 0.175)
# These two thresholds are in units of log likelihood.
LEAST_GAIN = 0.01
LEAST_FALL = 0.1
# A learned weight is shrunk toward its expected value, as if that value were backed by this many degrees of
# freedom. OWN is for main effects, and JOINT for pairs and triples.
OWN_STRENGTH = 1
JOINT_STRENGTH = 3
STEPS = 4
MOST_LOOSENING = 5.0
# The weights of many rare levels rise slowly from their first value, and need the most updates. A model
# with few degrees of freedom gets the fewest, because more would fit its weights to noise.
FEWEST_UPDATES, MOST_UPDATES, FEW_DEGREES_OF_FREEDOM = 3, 5, 40

Step: TypeAlias = Callable[[Draft, Rows], Draft]
"""A step improves a draft, given rows whose codes are their columns' bins."""


def list_steps(interactions: int, may_cross: bool = True) -> list[Step]:
    """List the steps that learn the main effects and then at most `interactions` pairs and triples."""
    orders = [2] * len(PAIR_ROUNDS) + [3] * len(TRIPLE_ROUNDS)
    totals = [
        math.ceil(round(interactions * share, 6)) for share in np.cumsum([0, *PAIR_ROUNDS, *TRIPLE_ROUNDS])
    ]
    rounds = zip(orders, np.diff(totals).tolist(), strict=True)
    joint = [partial(_add_tables, order, most, may_cross) for order, most in rounds if most]
    return [learn_columns, *joint, _loosen_levels]


class _Work:
    """A draft that is being fitted to some rows, whose losses have these `curvatures` at its coefficients."""

    def __init__(self, draft: Draft, rows: Rows, curvatures: Floats) -> None:
        self.draft, self.rows, self.weights = draft, rows, draft.weights.copy()
        self._descent = Descent(partial(rows.measure, draft.space), draft.coefs)
        self._curvature = Curvature.at(draft.space, rows, curvatures, draft.priors(self.weights))

    def measure_curvature(self) -> None:
        _, curvatures = self.rows.derivatives(space := self.draft.space, self._descent.coefs)
        self._curvature = Curvature.at(space, self.rows, curvatures, self.draft.priors(self.weights))

    def descend(self, steps: int) -> None:
        self._priors = self.draft.priors(self.weights)
        self._inverse = self._curvature.inverse(self._priors)
        self._descent.set_prior(self._priors, self._inverse)
        for _ in range(steps):
            if self._descent.step() < LEAST_FALL:
                break

    def norms_and_dof(self) -> tuple[Floats, Floats]:
        draft, shape = self.draft, self.weights.shape
        bare, posteriors = draft.space.variances, self._inverse.diagonal
        norms, dof = norms_and_dof(
            draft.groups, self.weights.size, self._descent.coefs, bare, self._priors, posteriors
        )
        return norms.reshape(shape), dof.reshape(shape)

    def result(self) -> Draft:
        return replace(self.draft, weights=self.weights, coefs=self._descent.coefs)


def learn_columns(draft: Draft, rows: Rows) -> Draft:
    """Fit the main effects, alternating between their coefficients and their priors' weights."""
    work = _Work(draft, rows, rows.derivatives(draft.space, draft.coefs)[1])
    work.descend(STEPS + 2)
    work.measure_curvature()
    for updates in range(1, MOST_UPDATES + 1):
        work.descend(STEPS // 2)
        norms, dof = (each[1:] for each in work.norms_and_dof())
        if (used := dof > 1e-9).any():
            typical = float(np.median(norms[used] / dof[used])) + 1e-5
            usual = max(typical, 0.3 * norms.sum() / dof.sum())
            work.weights[1:] = (norms + OWN_STRENGTH * usual) / (dof + OWN_STRENGTH)
        work.descend(STEPS // 2)
        if updates >= FEWEST_UPDATES and dof.sum() < FEW_DEGREES_OF_FREEDOM:
            break
    return work.result()


def _add_tables(order: int, most: int, may_cross: bool, draft: Draft, rows: Rows) -> Draft:
    """Add and fit the best candidate tables on `order` columns, up to `most` of them."""
    wider, candidates = propose(order, draft, rows, may_cross)
    if not candidates:
        return draft
    rows = rows.on_axes_of(wider.space.scheme)
    slopes, curvatures = rows.derivatives(wider.space, wider.coefs)
    # Where the model is too sure of itself, the residuals vary more than its curvature says.
    spread = (curvatures + slopes**2 / rows.weights) / 2
    curves = measure_curves(wider.space_of(candidates), rows, slopes, spread)
    orders = np.array([len(term) for term in draft.terms if len(term) > 1])
    gains, weights = judge(curves, draft.log_bayes[orders == order])
    chosen = [at for at in np.argsort(-gains, kind="stable")[:most] if gains[at] > LEAST_GAIN]
    if not chosen:
        return draft
    grown = wider.with_tables([candidates[at] for at in chosen], weights[chosen], curves.log_bayes[chosen])
    work = _Work(grown, rows, curvatures)
    work.descend(STEPS)
    norms, dof = (each[-len(chosen) :, :1] for each in work.norms_and_dof())
    expected = weights[chosen, None]
    work.weights[-len(chosen) :] = (norms + JOINT_STRENGTH * expected) / (dof + JOINT_STRENGTH)
    work.descend(STEPS)
    return work.result().without_unused_axes()


def _loosen_levels(draft: Draft, rows: Rows) -> Draft:
    """Raise the weights of the one-hot tables, which are the crossings and those of many levels.

    MacKay's update takes the loss for a parabola. Where each level has few events, that underrates how much
    levels differ (Breslow and Lin, 1995). The shortfall grows with the posterior variance of a row's margin,
    which is the degrees of freedom over the total curvature. The factor is the square of 1 plus that
    variance. It is a rule of thumb, which still falls a little short on levels drawn with a known spread.
    """
    space = draft.space
    one_hot = np.array(
        [bool(its) and all(space.bases[at].vectors is None for at in its) for its in space.scheme.indices]
    )
    if not one_hot.any():
        return draft
    rows = rows.on_axes_of(space.scheme)
    _, curvatures = rows.derivatives(space, draft.coefs)
    holds = rows.correlate(space, curvatures, squared=True) * draft.priors(draft.weights)
    dof = (holds / (1 + holds))[np.repeat(one_hot, np.diff(space.starts))].sum()
    factor = min(1 + dof / max(curvatures.sum(), 1e-300), math.sqrt(MOST_LOOSENING)) ** 2
    return replace(draft, weights=draft.weights * np.where(one_hot, factor, 1)[:, None])
