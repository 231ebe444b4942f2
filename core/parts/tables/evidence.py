"""Choosing tables, and their kernels' weights, by the evidence (MacKay, 1992; Robbins, 1956).

The evidence for a table is how much likelier the residuals are if the table is drawn from its kernel, at some
weight, than if it is zero. Features are taken to be independent, which makes it a sum over them.
"""

from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Array, Floats, Ints, sum_by
from svmq.core.parts.tables.space import Space

WEIGHTS = 10.0 ** np.arange(-5.5, 1.6, 0.5)
_HOLD_BINS = 48
_PRIOR_ROUNDS = 30


class Curves(NamedTuple):
    """Both are (tables, WEIGHTS): the log of the Bayes factor, and the degrees of freedom it would use."""

    evidence: Floats
    freedom: Floats


def measure_curves(space: Space, codes: Array, slopes: Floats, curvatures: Floats) -> Curves:
    """For the tables of `space`, given the derivatives of each row's loss."""
    pulls = space.correlate(codes, slopes) ** 2 * space.variances
    holds = np.maximum(space.correlate(codes, curvatures, squared=True) * space.variances, 1e-30)
    # Features that the rows hold about as hard are taken together, which spares nearly all the logarithms.
    count = len(space.scheme.terms)
    bins = (np.log2(holds) + _HOLD_BINS // 2).clip(0, _HOLD_BINS - 1).astype(np.int64)
    bins += np.repeat(np.arange(count) * _HOLD_BINS, np.diff(space.starts))
    sizes, pulls, holds = (
        sum_by(bins, amounts, count * _HOLD_BINS).reshape(count, _HOLD_BINS, 1)
        for amounts in (np.ones(len(bins)), pulls, holds)
    )
    held = WEIGHTS * holds / np.maximum(sizes, 1)
    evidence = (pulls * WEIGHTS / (1 + held) - sizes * np.log1p(held)).sum(axis=1) / 2
    return Curves(evidence, (sizes * held / (1 + held)).sum(axis=1))


def judge(curves: Curves, earlier: Floats) -> tuple[Floats, Floats]:
    """What each table is expected to gain, and the weight that it should start with.

    How weights are spread is learned from all the candidates, and from the evidence for those chosen
    `earlier`. Where most candidates are noise, a lucky one is then not believed.
    """
    evidence = np.vstack([curves.evidence, earlier])
    likelihoods = np.exp(evidence - evidence.max(axis=1, keepdims=True))
    prior = np.ones(len(WEIGHTS))
    for _ in range(_PRIOR_ROUNDS):
        beliefs = likelihoods * prior
        beliefs /= beliefs.sum(axis=1, keepdims=True)
        counts = beliefs.sum(axis=0) + 0.5 / len(WEIGHTS)
        prior = np.convolve(np.pad(counts, 1, "edge"), [0.25, 0.5, 0.25], "valid")
    beliefs = beliefs[: len(curves.evidence)]
    freedom = (beliefs * curves.freedom).sum(axis=1)
    logs = [np.interp(*pair, np.log(WEIGHTS)) for pair in zip(freedom, curves.freedom, strict=True)]
    return (beliefs * np.maximum(curves.evidence, 0)).sum(axis=1), np.exp(logs)


def norms_and_freedom(
    groups: Ints, count: int, coefs: Floats, bare: Floats, priors: Floats, posteriors: Floats
) -> tuple[Floats, Floats]:
    """For each group of coefficients. The evidence is highest where its weight is about their ratio.

    `bare` are the prior variances without the weights.
    """
    return sum_by(groups, coefs**2 / bare, count), sum_by(groups, (1 - posteriors / priors).clip(0), count)
