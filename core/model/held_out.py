"""The margins of labelled rows, in narrow bins: enough to set a cut-off, and to say what it would do."""

from typing import Self

import numpy as np
from pydantic import model_validator

from svmq.core.arrays import Floats, sum_by
from svmq.core.evidence.metrics import Judged
from svmq.core.model.policy import Policy
from svmq.core.monitoring.drift import Histogram
from svmq.core.records import Finite, Record

MOST_BINS = 2_000


class HeldOut(Record):
    """Of two classes. Each bin has its mean margin, rising, and the weight and the count of each class."""

    margins: tuple[Finite, ...]
    weights: tuple[tuple[Finite, Finite], ...]
    counts: tuple[tuple[int, int], ...]

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if not 0 < len(self.margins) == len(self.weights) == len(self.counts):
            raise ValueError("Every bin needs its margin, weights and counts")
        return self

    @classmethod
    def of(cls, judged: Judged) -> Self:
        ranking = judged.ranking
        totals, bins = ranking.positives + ranking.negatives, np.arange(len(ranking.scores))
        if len(bins) > MOST_BINS:
            levels = (np.cumsum(totals) - totals / 2) / totals.sum()
            bins = np.unique((levels * MOST_BINS).astype(np.int64), return_inverse=True)[1]
        cells, size = 2 * bins[ranking.place_of_row] + judged.truth, 2 * (bins[-1] + 1)
        return cls(
            margins=(sum_by(bins, totals * ranking.scores) / sum_by(bins, totals)).tolist(),
            weights=sum_by(cells, judged.weights, size).reshape(-1, 2).tolist(),
            counts=np.bincount(cells, minlength=size).reshape(-1, 2).tolist(),
        )

    @classmethod
    def of_histogram(cls, scores: Histogram, policy: Policy) -> Self:
        """A model of format 1 kept only the percentiles, so its outcomes are taken to be as it stated."""
        assert policy.calibration is not None
        edges = np.array(scores.edges)
        middles, sizes = (edges[1:] + edges[:-1]) / 2, np.array(scores.counts[1 : len(edges)])
        weights = policy.calibration.probabilities(middles[:, None]) * sizes[:, None]
        return cls(
            margins=middles.tolist(), weights=weights.tolist(), counts=np.rint(weights).astype(int).tolist()
        )

    @property
    def rate(self) -> float:
        safe, risky = np.sum(self.weights, axis=0)
        return float(risky / (safe + risky))

    def judged(self, policy: Policy) -> Judged:
        """A row for each class in each bin, weighted to the policy's base rate if it has one."""
        weights = np.array(self.weights) * class_factors(self.rate, policy.base_rate)
        bins, truth = np.nonzero(weights)
        scores = policy.apply(np.array(self.margins)[bins, None])
        counts = np.array(self.counts)[bins, truth]
        return Judged(
            truth, weights[bins, truth], scores.margins, scores.probabilities, policy.cutoff, counts=counts
        )


def class_factors(rate: float, base_rate: float | None) -> Floats:
    """What weighs two classes, of which the second has the share `rate`, back to their true shares."""
    return np.ones(2) if base_rate is None else np.array([(1 - base_rate) / (1 - rate), base_rate / rate])
