import numpy as np
import pandas as pd
import pytest

from svmq.core.evidence.metrics import Judged
from svmq.core.evidence.swaps import find_swap_sets

GROUPS = ("swapped_in", "swapped_out", "both_approved", "both_declined")


def book(rows=2000, shift=-1.0):
    rng = np.random.default_rng(0)
    risk = rng.normal(shift, 1, rows)
    bad = (risk + rng.logistic(size=rows) > 0).astype(int)
    return pd.DataFrame({"bad": bad, "ours": risk, "theirs": risk + rng.normal(size=rows), "weight": 1.0})


def swap_sets(frame, cutoff=0.5):
    def judged(margins):
        risks = 1 / (1 + np.exp(-margins))
        truth, weights = frame.bad.to_numpy(), frame.weight.to_numpy()
        return Judged(truth, weights, margins[:, None], np.c_[1 - risks, risks], cutoff)

    return find_swap_sets(judged(frame.ours.to_numpy()), judged(frame.theirs.to_numpy()), "old")


def by_sorting(frame, rate):
    """Approve the safest rows under each score, and let the order of the rows break ties."""
    ours, theirs = (
        frame[side].rank(method="first") <= round(rate * len(frame)) for side in ("ours", "theirs")
    )
    masks = (ours & ~theirs, theirs & ~ours, ours & theirs, ~ours & ~theirs)
    return np.array([(mask.sum(), frame.bad[mask].sum()) for mask in masks])


def counts(swap):
    groups = [getattr(swap, name) for name in GROUPS]
    return np.array([(each.rows, each.rows * (each.bad_rate or 0)) for each in groups])


def test_without_ties_the_sets_are_those_of_sorting_at_every_rate():
    frame = book()

    found = swap_sets(frame)

    assert (found.at_cutoff, found.approval_rate) == (True, pytest.approx((frame.ours < 0).mean()))
    for swap in (found, *found.standard_rates):
        approved = round(swap.approval_rate * len(frame))
        assert counts(swap) == pytest.approx(by_sorting(frame, swap.approval_rate))
        assert swap.our_bad_rate == pytest.approx(frame.nsmallest(approved, "ours").bad.mean())
        assert swap.their_bad_rate == pytest.approx(frame.nsmallest(approved, "theirs").bad.mean())


def test_ties_give_the_mean_over_all_orders_of_the_rows():
    frame = book(600).round({"ours": 0, "theirs": 0})

    found, turned = swap_sets(frame), swap_sets(frame.sort_values("bad"))

    shuffled = [by_sorting(frame.sample(frac=1, random_state=seed), 0.7) for seed in range(300)]
    assert counts(found.standard_rates[1]) == pytest.approx(np.mean(shuffled, axis=0), abs=1.5)
    assert counts(turned.standard_rates[1]) == pytest.approx(counts(found.standard_rates[1]))
    assert all(each.swapped_in.rows == each.swapped_out.rows > 0 for each in found.standard_rates)


def test_a_coarse_score_swaps_nobody_with_itself():
    frame = book().round({"ours": 0})

    found = swap_sets(frame.assign(theirs=frame.ours))

    assert {(each.swapped_in.rows, each.swapped_out.bad_rate) for each in found.standard_rates} == {(0, None)}


def test_a_weight_counts_as_that_many_rows():
    frame = book(500).assign(weight=np.resize([1.0, 2, 5], 500))

    weighted = swap_sets(frame)
    repeated = swap_sets(frame.loc[frame.index.repeat(frame.weight)].assign(weight=1.0))

    for name in GROUPS:
        one, other = getattr(weighted, name), getattr(repeated, name)
        assert (one.share, one.bad_rate) == pytest.approx((other.share, other.bad_rate))


def test_a_default_cutoff_that_declines_almost_nobody_gives_way_to_a_standard_rate():
    rare = book(shift=-2.5)

    by_default, chosen = swap_sets(rare), swap_sets(rare, cutoff=0.4)

    assert (by_default.at_cutoff, by_default.approval_rate) == (False, 0.8)
    assert chosen.at_cutoff
    assert chosen.approval_rate > 0.95
