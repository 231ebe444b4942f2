"""The margins of labelled rows, in narrow bins: enough to set a cut-off, and to say what it would do."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from svmq.core.arrays import Floats, sum_by
from svmq.core.data.table import Categories
from svmq.core.evidence.metrics import Judged
from svmq.core.evidence.segments import judge_protected, named_places
from svmq.core.model.applicants import Refusals
from svmq.core.model.policy import Policy
from svmq.core.monitoring.drift import Histogram
from svmq.core.records import Finite, Record
from svmq.core.specs.segments import Segment

MOST_BINS, MOST_BINS_OF_A_GROUP = 2_000, 200


class HeldOut(Record):
    """A binary model's held-out rows, binned by margin.

    Each bin has its mean margin, and the weight and row count of each class.

    `groups` has the same summary for each group of each protected column. `refusals` is set if the rows came
    from a file of approved loans only, and says which applicants are missing.
    """

    margins: tuple[Finite, ...]
    weights: tuple[tuple[Finite, Finite], ...]
    counts: tuple[tuple[int, int], ...]
    groups: dict[str, dict[str, "HeldOut"]] = Field(default_factory=dict)
    refusals: Refusals | None = None

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if not 0 < len(self.margins) == len(self.weights) == len(self.counts):
            raise ValueError("Every bin needs its margin, weights and counts")
        return self

    @classmethod
    def of(cls, judged: Judged, protected: Mapping[str, Categories]) -> Self:
        groups = {}
        for name, column in protected.items():
            values, places = named_places(column)
            groups[name] = {
                value: cls._binned(judged.take(np.flatnonzero(places == at)), MOST_BINS_OF_A_GROUP)
                for at, value in enumerate(values)
            }
        return cls._binned(judged, MOST_BINS).model_copy(update={"groups": groups})

    @classmethod
    def _binned(cls, judged: Judged, most: int) -> Self:
        ranking = judged.ranking
        totals, bins = ranking.positives + ranking.negatives, np.arange(len(ranking.scores))
        if len(bins) > most:
            levels = (np.cumsum(totals) - totals / 2) / totals.sum()
            bins = np.unique((levels * most).astype(np.int64), return_inverse=True)[1]
        slots, size = 2 * bins[ranking.place_of_row] + judged.truth, 2 * (bins[-1] + 1)
        return cls(
            margins=(sum_by(bins, totals * ranking.scores) / sum_by(bins, totals)).tolist(),
            weights=sum_by(slots, judged.weights, size).reshape(-1, 2).tolist(),
            counts=np.bincount(slots, minlength=size).reshape(-1, 2).tolist(),
        )

    @classmethod
    def of_histogram(cls, scores: Histogram, policy: Policy) -> Self:
        """Approximate the bins for a format 1 model, which stored only its score percentiles.

        The outcomes are assumed to match the model's predicted probabilities.
        """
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
        """Make a row for each class in each bin, weighted to the policy's base rate if it has one."""
        return self._judged(policy, class_factors(self.rate, policy.base_rate))

    def protected(self, policy: Policy, references: Mapping[str, str]) -> list[Segment]:
        """Measure how each protected group fares under this policy."""
        segments, factors = [], class_factors(self.rate, policy.base_rate)
        for column, groups in self.groups.items():
            parts = groups.values()
            joined = HeldOut(
                margins=[margin for each in parts for margin in each.margins],
                weights=[pair for each in parts for pair in each.weights],
                counts=[pair for each in parts for pair in each.counts],
            )
            places = np.repeat(np.arange(len(parts)), [np.count_nonzero(each.weights) for each in parts])
            of_rows = {column: Categories(places, tuple(groups))}
            segments += judge_protected(of_rows, joined._judged(policy, factors), references)
        return segments

    def auc_approving(self, share: float, policy: Policy) -> float | None:
        """Return the AUC after down-weighting the refused rows until the approval rate equals `share`.

        Return None unless that at least halves the share of refused rows.
        """
        judged = self.judged(policy)
        approved = judged.approval_rate() or 0.0
        if not 0 < approved < 1 or 1 - share > (1 - approved) / 2:
            return None
        weights = judged.weights * np.where(
            judged.predicted == 0, share / approved, (1 - share) / (1 - approved)
        )
        kept = replace(judged, weights=weights).take(np.flatnonzero(weights))
        return kept.auc.value if kept.telling_rows else None

    def _judged(self, policy: Policy, factors: Floats) -> Judged:
        weights = np.array(self.weights) * factors
        bins, truth = np.nonzero(weights)
        scores = policy.apply(np.array(self.margins)[bins, None])
        counts = np.array(self.counts)[bins, truth]
        return Judged(
            truth, weights[bins, truth], scores.margins, scores.probabilities, policy.cutoff, counts=counts
        )


def class_factors(rate: float, base_rate: float | None) -> Floats:
    """Return the class weights that move the positive class's share from `rate` to `base_rate`."""
    return np.ones(2) if base_rate is None else np.array([(1 - base_rate) / (1 - rate), base_rate / rate])
