"""Marginal likelihood selects the tables and scales their prior variances (MacKay, 1992; Robbins, 1956).

A table's Bayes factor says how much likelier the residuals are if the table is drawn from its prior, at some
weight, than if it is zero. Features are taken to be independent, which makes its logarithm a sum over them.
`dof` is effective degrees of freedom. A feature's *hold* is the loss's curvature times its prior variance.

The features of a pair or a triple fall into *groups*, by how many of their factors are straight lines. Each
group has its own weight, so that a table can be nearly a product of lines, or mostly local detail.
"""

import math
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints, sum_by
from svmq.core.compute.compiler import compiled
from svmq.core.parts.tables.objective import Rows
from svmq.core.parts.tables.space import Space
from svmq.core.parts.tables.tables import MOST_AXES

WEIGHTS = 10.0 ** np.arange(-5.5, 1.6, 0.5)
GROUPS = MOST_AXES + 1
# A prior's *tilt* is how many places along WEIGHTS each group lies from the one with a line fewer.
TILTS = np.array([-2, -1, 0, 1])
# A table must be expected to add this much to the log likelihood.
LEAST_GAIN = 0.01
_HOLD_POOLS = 48
_PRIOR_ROUNDS = 30
# This matrix spreads half of each weight's probability over its two neighbours.
_SMOOTHING = np.array(
    [np.convolve(np.pad(row, 1, "edge"), [0.25, 0.5, 0.25], "valid") for row in np.eye(len(WEIGHTS))]
)


class Curves(NamedTuple):
    """Log Bayes factors and degrees of freedom at each weight, shaped (tables, GROUPS, WEIGHTS)."""

    log_bayes: Floats
    dof: Floats


def measure_curves(space: Space, rows: Rows, slopes: Floats, curvatures: Floats) -> Curves:
    """Compute the curves of the tables in `space` from the first two derivatives of each row's loss."""
    curves = Curves(*np.zeros((2, len(space.ranks), GROUPS, len(WEIGHTS))))
    pulls, holds = rows.correlate(space, slopes), rows.correlate(space, curvatures, squared=True)
    pulls, holds = pulls**2 * space.variances, np.maximum(holds * space.variances, 1e-30)
    # Features are pooled by the exponent of their hold, so that log1p is needed only once for each pool.
    pools = (np.frexp(holds)[1] + (_HOLD_POOLS // 2 - 1)).clip(0, _HOLD_POOLS - 1)
    _add_curves(space.starts, space.lines, pools, pulls, holds, np.empty((GROUPS, _HOLD_POOLS, 3)), curves)
    return curves


@compiled
def _add_curves(
    starts: Ints, groups: Ints, pools: Ints, pulls: Floats, holds: Floats, sums: Floats, out: Curves
) -> None:
    for table in range(len(starts) - 1):
        sums[:] = 0
        for k in range(starts[table], starts[table + 1]):
            sums[groups[k], pools[k], 0] += 1
            sums[groups[k], pools[k], 1] += pulls[k]
            sums[groups[k], pools[k], 2] += holds[k]
        for group in range(GROUPS):
            log_bayes, dof = out.log_bayes[table, group], out.dof[table, group]
            for pool in range(_HOLD_POOLS):
                size, pull, hold = sums[group, pool, 0], sums[group, pool, 1], sums[group, pool, 2]
                for at in range(len(WEIGHTS) if size else 0):
                    held = WEIGHTS[at] * hold / size
                    log_bayes[at] += (pull * WEIGHTS[at] / (1 + held) - size * math.log1p(held)) / 2
                    dof[at] += size * held / (1 + held)


def judge(curves: Curves, earlier: Floats, most: int) -> tuple[Ints, Floats]:
    """Choose up to `most` candidate tables by their expected gain, and return them with their weights.

    This is empirical Bayes. The distribution of weights and tilts is estimated by EM from all the candidates
    and from the log Bayes factors of the tables chosen `earlier`. If most candidates are noise, this shrinks
    the gain of one that fits well by chance.
    """
    log_bayes, count = _tilted(np.vstack([curves.log_bayes, earlier])).sum(axis=1), len(curves.log_bayes)
    likelihoods = np.exp(log_bayes - log_bayes.max(axis=1, keepdims=True))
    prior = np.ones(likelihoods.shape[1])
    for _ in range(_PRIOR_ROUNDS - 1):
        counts = prior * (1 / (likelihoods @ prior) @ likelihoods) + 0.5 / len(prior)
        prior = (counts.reshape(len(TILTS), -1) @ _SMOOTHING).ravel()
    beliefs = likelihoods[:count] * prior
    beliefs /= beliefs.sum(axis=1, keepdims=True)
    gains = (beliefs * np.maximum(log_bayes[:count], 0)).sum(axis=1)
    chosen = np.argsort(-gains, kind="stable")[: min(most, np.count_nonzero(gains > LEAST_GAIN))]
    # Each group starts at the weight that gives it the degrees of freedom that it is expected to have.
    expected = (_tilted(curves.dof[chosen]) * beliefs[chosen, None]).sum(axis=2)
    pairs = zip(expected.ravel(), curves.dof[chosen].reshape(-1, len(WEIGHTS)), strict=True)
    return chosen, np.exp([np.interp(*pair, np.log(WEIGHTS)) for pair in pairs]).reshape(-1, GROUPS)


def _tilted(curves: Floats) -> Floats:
    """Read the curves under each prior, shaped (tables, GROUPS, every tilt with every weight)."""
    groups = np.arange(GROUPS)[:, None]
    places = ((groups * TILTS)[:, :, None] + np.arange(len(WEIGHTS))).clip(0, len(WEIGHTS) - 1)
    return np.asarray(curves[:, groups, places.reshape(GROUPS, -1)])


def norms_and_dof(
    groups: Ints, count: int, coefs: Floats, bare: Floats, priors: Floats, posteriors: Floats
) -> tuple[Floats, Floats]:
    """Return the squared norm and the degrees of freedom of each group of coefficients.

    The marginal likelihood is highest where a group's weight is about their ratio (MacKay's update). `bare`
    holds the prior variances without the weights.
    """
    return sum_by(groups, coefs**2 / bare, count), sum_by(groups, (1 - posteriors / priors).clip(0), count)
