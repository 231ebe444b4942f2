"""Swap sets: who is newly approved and newly declined when one score replaces another."""

from typing import NamedTuple, Self

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.evidence.metrics import Judged
from svmq.core.specs.swaps import Swap, SwapGroup, SwapSets

STANDARD_RATES, USUAL_RATE = (0.5, 0.7, 0.8, 0.9, 0.95), 0.8
# The default cut-off was nobody's choice, so its approval rate is used only within this range.
_TELLING_RATES = (0.05, 0.95)
_DEFAULT_CUTOFF = 0.5
_DECIMALS = 6  # Beyond these, a part of a row is only the rounding of a cumulative sum.


class _Queue(NamedTuple):
    """The share of the weight at each distinct score and ahead of it, safest first."""

    shares: Floats
    ahead: Floats
    place_of_row: Ints

    @classmethod
    def of(cls, judged: Judged) -> Self:
        ranking = judged.ranking
        totals = ranking.positives + ranking.negatives
        return cls(totals / totals.sum(), (np.cumsum(totals) - totals) / totals.sum(), ranking.place_of_row)

    def approving(self, rate: float) -> Floats:
        """Give each row's chance of approval, which is between 0 and 1 only for those tied at the cut-off."""
        return np.asarray(((rate - self.ahead) / self.shares).clip(0, 1).round(_DECIMALS)[self.place_of_row])


def find_swap_sets(ours: Judged, theirs: Judged, against: str) -> SwapSets:
    """Compare two scores of the same rows, at our model's approval rate and at the standard ones."""
    queues, own = (_Queue.of(ours), _Queue.of(theirs)), ours.approval_rate() or 0.0
    lowest, highest = _TELLING_RATES if ours.cutoff == _DEFAULT_CUTOFF else (0, 1)
    at_cutoff = lowest < own < highest

    def swap_at(rate: float) -> Swap:
        return _swap(ours, rate, *(queue.approving(rate) for queue in queues))

    return SwapSets(
        **dict(swap_at(own if at_cutoff else USUAL_RATE)),
        against=against,
        at_cutoff=at_cutoff,
        standard_rates=list(map(swap_at, STANDARD_RATES)),
    )


def _swap(judged: Judged, rate: float, ours: Floats, theirs: Floats) -> Swap:
    """Give the expected groups if each row drew one lot, which breaks its ties under both scores.

    The order of the rows then does not matter, and two equal scores swap nobody.
    """
    weights, bad_weights = judged.weights, judged.weights * (judged.truth == 1)

    def group(chances: Floats) -> SwapGroup:
        rows, weight = round(round(float(chances.sum()), _DECIMALS // 2)), float(chances @ weights)
        bad_rate = min(1.0, float(chances @ bad_weights) / weight) if rows else None
        return SwapGroup(rows=rows, share=weight / float(weights.sum()), bad_rate=bad_rate)

    both = np.minimum(ours, theirs)
    return Swap(
        approval_rate=rate,
        swapped_in=group(ours - both),
        swapped_out=group(theirs - both),
        both_approved=group(both),
        both_declined=group(1 - np.maximum(ours, theirs)),
        our_bad_rate=group(ours).bad_rate,
        their_bad_rate=group(theirs).bad_rate,
    )
