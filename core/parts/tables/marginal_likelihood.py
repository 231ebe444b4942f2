"""Marginal likelihood selects the tables and scales their prior variances (MacKay, 1992; Robbins, 1956).

A table's Bayes factor says how much likelier the residuals are if the table is drawn from its prior, at some
weight, than if it is zero. Features are taken to be independent, which makes its logarithm a sum over them.
`dof` is effective degrees of freedom. A feature's *hold* is the loss's curvature times its prior variance.
"""

from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Array, Floats, Ints, sum_by
from svmq.core.parts.tables.space import Space

WEIGHTS = 10.0 ** np.arange(-5.5, 1.6, 0.5)
_HOLD_POOLS = 48
_PRIOR_ROUNDS = 30


class Curves(NamedTuple):
    """Each table's log Bayes factor and degrees of freedom at each weight, shaped (tables, WEIGHTS)."""

    log_bayes: Floats
    dof: Floats


def measure_curves(space: Space, codes: Array, slopes: Floats, curvatures: Floats) -> Curves:
    """Compute the curves of the tables in `space` from the first two derivatives of each row's loss."""
    pulls = space.correlate(codes, slopes) ** 2 * space.variances
    holds = np.maximum(space.correlate(codes, curvatures, squared=True) * space.variances, 1e-30)
    # Features are bucketed by log2 of their hold, so log1p is computed per bucket instead of per feature.
    count = len(space.scheme.terms)
    pools = (np.log2(holds) + _HOLD_POOLS // 2).clip(0, _HOLD_POOLS - 1).astype(np.int64)
    pools += np.repeat(np.arange(count) * _HOLD_POOLS, np.diff(space.starts))
    sizes, pulls, holds = (
        sum_by(pools, amounts, count * _HOLD_POOLS).reshape(count, _HOLD_POOLS, 1)
        for amounts in (np.ones(len(pools)), pulls, holds)
    )
    held = WEIGHTS * holds / np.maximum(sizes, 1)
    log_bayes = (pulls * WEIGHTS / (1 + held) - sizes * np.log1p(held)).sum(axis=1) / 2
    return Curves(log_bayes, (sizes * held / (1 + held)).sum(axis=1))


def judge(curves: Curves, earlier: Floats) -> tuple[Floats, Floats]:
    """Return each candidate table's expected gain in log likelihood, and the weight to start it with.

    This is empirical Bayes. The distribution of weights is estimated by EM from all the candidates and from
    the log Bayes factors of the tables chosen `earlier`. If most candidates are noise, this shrinks the gain
    of one that fits well by chance.
    """
    log_bayes = np.vstack([curves.log_bayes, earlier])
    likelihoods = np.exp(log_bayes - log_bayes.max(axis=1, keepdims=True))
    prior = np.ones(len(WEIGHTS))
    for _ in range(_PRIOR_ROUNDS):
        beliefs = likelihoods * prior
        beliefs /= beliefs.sum(axis=1, keepdims=True)
        counts = beliefs.sum(axis=0) + 0.5 / len(WEIGHTS)
        prior = np.convolve(np.pad(counts, 1, "edge"), [0.25, 0.5, 0.25], "valid")
    beliefs = beliefs[: len(curves.log_bayes)]
    dof = (beliefs * curves.dof).sum(axis=1)
    logs = [np.interp(*pair, np.log(WEIGHTS)) for pair in zip(dof, curves.dof, strict=True)]
    return (beliefs * np.maximum(curves.log_bayes, 0)).sum(axis=1), np.exp(logs)


def norms_and_dof(
    groups: Ints, count: int, coefs: Floats, bare: Floats, priors: Floats, posteriors: Floats
) -> tuple[Floats, Floats]:
    """Return the squared norm and the degrees of freedom of each group of coefficients.

    The marginal likelihood is highest where a group's weight is about their ratio (MacKay's update). `bare`
    holds the prior variances without the weights.
    """
    return sum_by(groups, coefs**2 / bare, count), sum_by(groups, (1 - posteriors / priors).clip(0), count)
