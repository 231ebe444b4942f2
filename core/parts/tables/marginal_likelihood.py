"""Marginal likelihood selects the tables and scales their prior variances (MacKay, 1992; Robbins, 1956).

A table's Bayes factor says how much likelier the residuals are if the table is drawn from its prior, at some
weight, than if it is zero. Features are taken to be independent, which makes its logarithm a sum over them.
`dof` is effective degrees of freedom. A feature's *hold* is the loss's curvature times its prior variance.
"""

import math
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints, sum_by
from svmq.core.compute.compiler import compiled
from svmq.core.parts.tables.objective import Rows
from svmq.core.parts.tables.space import Space

WEIGHTS = 10.0 ** np.arange(-5.5, 1.6, 0.5)
_HOLD_POOLS = 48
_PRIOR_ROUNDS = 30


class Curves(NamedTuple):
    """Each table's log Bayes factor and degrees of freedom at each weight, shaped (tables, WEIGHTS)."""

    log_bayes: Floats
    dof: Floats


def measure_curves(space: Space, rows: Rows, slopes: Floats, curvatures: Floats) -> Curves:
    """Compute the curves of the tables in `space` from the first two derivatives of each row's loss."""
    curves = Curves(*np.zeros((2, len(space.ranks), len(WEIGHTS))))
    pulls, holds = rows.correlate(space, slopes), rows.correlate(space, curvatures, squared=True)
    pulls, holds = pulls**2 * space.variances, np.maximum(holds * space.variances, 1e-30)
    # Features are pooled by the exponent of their hold, so that log1p is needed only once for each pool.
    pools = (np.frexp(holds)[1] + (_HOLD_POOLS // 2 - 1)).clip(0, _HOLD_POOLS - 1)
    _add_curves(space.starts, pools, pulls, holds, np.zeros((len(space.ranks), _HOLD_POOLS, 3)), curves)
    return curves


@compiled
def _add_curves(starts: Ints, pools: Ints, pulls: Floats, holds: Floats, sums: Floats, out: Curves) -> None:
    for table in range(len(starts) - 1):
        for k in range(starts[table], starts[table + 1]):
            sums[table, pools[k], 0] += 1
            sums[table, pools[k], 1] += pulls[k]
            sums[table, pools[k], 2] += holds[k]
        for pool in range(_HOLD_POOLS):
            size, pull, hold = sums[table, pool, 0], sums[table, pool, 1], sums[table, pool, 2]
            for at in range(len(WEIGHTS) if size else 0):
                held = WEIGHTS[at] * hold / size
                out.log_bayes[table, at] += (pull * WEIGHTS[at] / (1 + held) - size * math.log1p(held)) / 2
                out.dof[table, at] += size * held / (1 + held)


def judge(curves: Curves, earlier: Floats) -> tuple[Floats, Floats]:
    """Return each candidate table's expected gain in log likelihood, and the weight to start it with.

    This is empirical Bayes. The distribution of weights is estimated by EM from all the candidates and from
    the log Bayes factors of the tables chosen `earlier`. If most candidates are noise, this shrinks the gain
    of one that fits well by chance.
    """
    log_bayes = np.vstack([curves.log_bayes, earlier])
    likelihoods = np.exp(log_bayes - log_bayes.max(axis=1, keepdims=True))
    prior = np.ones(len(WEIGHTS))
    for _ in range(_PRIOR_ROUNDS - 1):
        counts = prior * (1 / (likelihoods @ prior) @ likelihoods) + 0.5 / len(WEIGHTS)
        prior = np.convolve(np.concatenate([counts[:1], counts, counts[-1:]]), [0.25, 0.5, 0.25], "valid")
    beliefs = likelihoods[: len(curves.log_bayes)] * prior
    beliefs /= beliefs.sum(axis=1, keepdims=True)
    dof, log_weights = (beliefs * curves.dof).sum(axis=1), np.log(WEIGHTS)
    logs = [np.interp(*pair, log_weights) for pair in zip(dof, curves.dof, strict=True)]
    return (beliefs * np.maximum(curves.log_bayes, 0)).sum(axis=1), np.exp(logs)


def norms_and_dof(
    groups: Ints, count: int, coefs: Floats, bare: Floats, priors: Floats, posteriors: Floats
) -> tuple[Floats, Floats]:
    """Return the squared norm and the degrees of freedom of each group of coefficients.

    The marginal likelihood is highest where a group's weight is about their ratio (MacKay's update). `bare`
    holds the prior variances without the weights.
    """
    return sum_by(groups, coefs**2 / bare, count), sum_by(groups, (1 - posteriors / priors).clip(0), count)
