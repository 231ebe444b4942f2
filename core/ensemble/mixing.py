"""The mixing weights of a blend: one for the base model and one for the part that is added to it."""

from typing import Self

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.sampling import even_sample, sample_by_class
from svmq.core.model.calibration import class_scores
from svmq.core.model.likelihood import Likelihood
from svmq.core.records import Finite, Record
from svmq.core.targets.families import Family

# The base model is dropped if its share of the blend is below this.
LEAST_SHARE_OF_THE_BASE = 0.05
# The precision of a Gaussian prior on the difference between the two shares. It keeps a mix near 50/50 when
# there are few rows.
EVENNESS = 4.0
MOST_SCORES = 200_000
_MOST_STEPS = 30
FAINT = 1e-3  # A slope that keeps the base model's ranking but barely moves the log odds.


class Mix(Record):
    """The margin is `base` times one margin, plus `added` times the other, plus each output's offset.

    `share` is the added part's fraction of the total weight, once each margin is calibrated on its own
    or, for a number, scaled to the same spread.
    """

    base: Finite
    added: Finite
    offsets: tuple[Finite, ...]
    share: Finite

    @classmethod
    def fit(cls, base: Floats, added: Floats, truth: Ints, weights: Floats) -> Self:
        """Fit the mixing weights on held-out margins. No weight may be negative."""
        outputs = base.shape[1]
        rows, factors = sample_by_class(truth, MOST_SCORES // max(10, outputs))
        weights = weights[rows] * factors
        likelihood = Likelihood(truth[rows], weights / weights.mean(), max(2, outputs))
        scores = np.array([class_scores(margins[rows]).T for margins in (base, added)])
        alone = [likelihood.maximise(part[None]) for part in scores]
        units = np.array([fit.slopes[0] for fit in alone])
        share = float(units[1] > 0)
        if units.min() > 0:
            start = alone[0]._replace(
                slopes=np.full(2, 0.5), offsets=(alone[0].offsets + alone[1].offsets) / 2
            )
            penalty = EVENNESS * np.array([[1.0, -1], [-1, 1]])
            both = likelihood.maximise(scores * units[:, None, None], penalty, start)
            share = float(both.slopes[1] / both.slopes.sum())
            if 0 < share < 1 - LEAST_SHARE_OF_THE_BASE:
                slopes, offsets = both.slopes * units, both.offsets[-outputs:].tolist()
                return cls(base=slopes[0], added=slopes[1], offsets=offsets, share=share)
        if share > 0:
            return cls(base=0, added=units[1], offsets=alone[1].offsets[-outputs:].tolist(), share=1)
        if units[0] <= 0:  # Neither part is predictive, so fit only the intercepts.
            units[0], alone[0] = FAINT, likelihood.maximise(0 * scores[:1])
        return cls(base=units[0], added=0, offsets=alone[0].offsets[-outputs:].tolist(), share=0)

    @classmethod
    def fit_numbers(
        cls, base: Floats, added: Floats, drift: Floats, targets: Floats, weights: Floats, family: Family
    ) -> Self:
        """Do as `fit` does for a regression. The base is never dropped, since the link is its own.

        Each row's `drift` is added to its margin while the mix is fitted, and is no part of the mix.
        """
        rows = even_sample(len(targets), MOST_SCORES)
        terms, weights = np.array([base[rows], added[rows], np.ones(len(rows)), drift[rows]]), weights[rows]

        def regress(slopes: list[float], free: list[int]) -> Floats:
            start = np.array([*slopes, 1])
            return _regress(terms, targets[rows], weights / weights.mean(), family, start, free)[:-1]

        slopes = regress([1.0, 0, 0], [0, 1, 2])
        if slopes[1] <= 0:
            slopes = regress([1.0, 0, 0], [0, 2])
        if slopes[0] < LEAST_SHARE_OF_THE_BASE:
            slopes = regress([LEAST_SHARE_OF_THE_BASE, 0, 0], [1, 2] if slopes[1] else [2])
        slopes[1] = max(0, slopes[1])
        spreads = slopes[:2] * terms[:2].std(axis=1)
        return cls(
            base=slopes[0], added=slopes[1], offsets=slopes[2:], share=spreads[1] / (spreads.sum() or 1)
        )

    def margins(self, base: Floats, added: Floats) -> Floats:
        return np.asarray(self.base * base + self.added * added + self.offsets)


def _regress(
    terms: Floats, targets: Floats, weights: Floats, family: Family, start: Floats, free: list[int]
) -> Floats:
    """Fit the `free` slopes of a generalised linear model by damped Newton steps.

    A prior that is worth about one row holds them to their `start` where the terms barely vary.
    """

    def loss(slopes: Floats) -> float:
        return float(
            np.sum(weights * family.losses(slopes @ terms, targets)) + np.sum((slopes - start) ** 2) / 2
        )

    slopes, step = start, np.zeros(len(start))
    for _ in range(_MOST_STEPS):
        means, level = family.means(slopes @ terms), loss(slopes)
        gradient = (terms @ (weights * (means - targets)) + slopes - start)[free]
        hessian = (terms * (weights * family.variances(means))) @ terms.T + np.eye(len(start))
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient)
        trials = (slopes - step / 2**halvings for halvings in range(_MOST_STEPS))
        better = next((trial for trial in trials if loss(trial) <= level), slopes)
        if gradient @ step[free] < 1e-6 or better is slopes:
            return better
        slopes = better
    return slopes
