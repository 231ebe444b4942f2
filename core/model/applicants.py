"""Reject inference: detecting that outcomes cover only approved loans, and adding back the refused rows.

A lender never learns how a refused applicant would have paid. Its outcomes therefore end abruptly at some
margin, while the model's out-of-fold rows continue well past it. Those out-of-fold rows stand in for the
missing applicants.
"""

import math

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.evidence.metrics import Judged
from svmq.core.evidence.stated import STANDARD_ERRORS
from svmq.core.model.policy import Policy
from svmq.core.records import Finite, Record, Share

# The thresholds for detecting truncation, as (highest odds ratio, fewest standard errors). They are stricter
# away from the version's own cut-off, because many margins are tested there.
_AT_THE_CUTOFF, _ELSEWHERE = (1 / 2, 2.0), (1 / 3, STANDARD_ERRORS)
_TRIED_SHARES = np.arange(2, 91) / 100
# With fewer distinct margins than this, any of them looks like a truncation, so only the cut-off is tested.
_FEWEST_MARGINS_TO_SEARCH = 100
# The rows on either side of an edge are compared over this share of the applicants, at most.
_WIDEST_BAND = 0.15


class Refusals(Record):
    """The applicants missing from a file of outcomes: those at or above `margin`, who are `share` of all."""

    margin: Finite
    share: Share


class _Tails:
    """Counts each class's rows at or above any margin. Weights count by Kish's effective sample size."""

    def __init__(self, judged: Judged) -> None:
        order = np.argsort(judged.margins[:, 0], kind="stable")
        weights = judged.weights / judged.weights.max()
        squares = weights**2 / (1 if judged.counts is None else np.maximum(judged.counts, 1))
        by_class = np.eye(2)[judged.truth] * (weights * weights.sum() / squares.sum())[:, None]
        self.margins = judged.margins[order, 0]
        self._tails = np.vstack([np.cumsum(by_class[order][::-1], axis=0)[::-1], np.zeros(2)])
        self._shares = self._tails.sum(axis=1) / self._tails[0].sum()

    def between(self, low: float, high: float) -> Floats:
        first, last = self._tails[np.searchsorted(self.margins, [low, high])]
        return np.asarray(first - last)

    def share_from(self, margin: float) -> float:
        return float(self._shares[np.searchsorted(self.margins, margin)])

    def margin_leaving(self, share: float) -> float:
        """Find the lowest margin that has no more than this share of the rows at or above it."""
        place = np.searchsorted(-self._shares, -share)
        return float(self.margins[place]) if place < len(self.margins) else math.inf


def find_refusals(outcomes: Judged, applicants: Judged) -> Refusals | None:
    """Find the margin at which the `outcomes` stop short of the `applicants`, if there is one.

    A portfolio that has merely become safer thins out gradually, whereas refusals cause a sharp drop.
    """
    ours, theirs = _Tails(outcomes), _Tails(applicants)
    edges = {}
    if len(np.unique(ours.margins)) >= _FEWEST_MARGINS_TO_SEARCH:
        edges = dict.fromkeys(map(theirs.margin_leaving, _TRIED_SHARES), _ELSEWHERE)
    edges[float(applicants.margins[applicants.predicted == 1, 0].min(initial=math.inf))] = _AT_THE_CUTOFF
    found = [
        margin
        for margin, (odds, errors) in edges.items()
        if ours.share_from(margin) < theirs.share_from(margin) / 2
        and _falls_at(margin, ours, theirs, odds, errors)
    ]
    if not found:
        return None
    margin = max(found, key=lambda each: theirs.share_from(each) - ours.share_from(each))
    return Refusals(margin=margin, share=theirs.share_from(margin))


def _falls_at(margin: float, ours: _Tails, theirs: _Tails, odds: float, errors: float) -> bool:
    """Test whether our rows are far rarer just above a margin than just below it (Mantel-Haenszel).

    Each class is a stratum, so a file that was sampled by label shows no edge for that reason.
    """
    share = theirs.share_from(margin)
    width = min(share, 1 - share, _WIDEST_BAND)
    low, high = theirs.margin_leaving(share + width), theirs.margin_leaving(share - width)
    counts = np.array(
        [each.between(*band) for each in (ours, theirs) for band in ((margin, high), (low, margin))]
    )
    a, b, c, d = counts = counts[:, counts.sum(axis=0) > 1]
    n = counts.sum(axis=0)
    shortfall = np.sum((a + b) * (a + c) / n - a)
    variance = np.sum((a + b) * (c + d) * (a + c) * (b + d) / (n**2 * (n - 1)))
    return bool(np.sum(a * d / n) < odds * np.sum(b * c / n) and shortfall > errors * math.sqrt(variance))


def with_refused(outcomes: Judged, applicants: Judged, refusals: Refusals, policy: Policy) -> Judged:
    """Add the refused `applicants` to the approved `outcomes` (fuzzy augmentation).

    Each is added twice, as a good and as a bad, weighted by the probabilities that the policy gives it.
    """
    approved = outcomes.take(np.flatnonzero(outcomes.margins[:, 0] < refusals.margin))
    refused = applicants.take(np.flatnonzero(applicants.margins[:, 0] >= refusals.margin))
    stated = policy.apply(refused.margins).probabilities
    assert stated is not None
    total = approved.weights.sum() * refusals.share / (1 - refusals.share)
    by_class = stated.T * refused.weights * (total / refused.weights.sum())
    margins = np.vstack([approved.margins, refused.margins, refused.margins])
    return Judged(
        np.r_[approved.truth, np.repeat([0, 1], len(stated))],
        np.r_[approved.weights, by_class.ravel()],
        margins,
        policy.apply(margins).probabilities,
        policy.cutoff,
    )
