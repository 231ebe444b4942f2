import numpy as np
import pytest

from svmq.core.data.benchmarks import BenchmarkScores
from svmq.core.evidence.benchmarks import compare_rankings
from svmq.core.evidence.curves import describe
from svmq.core.evidence.disclosure import find_hidden, public_assessment, public_evidence
from svmq.core.evidence.metrics import Judged
from svmq.core.model.policy import Policy
from svmq.core.records import Record
from svmq.core.specs.data_quality import ColumnQuality
from svmq.core.specs.evidence import BenchmarkComparison, Evidence, OutOfTime, Standing
from svmq.core.specs.jobs import PointsScale
from svmq.core.specs.scorecards import Characteristic

GRADES = [{"grade": str(most), "max_probability": most} for most in (0.01, 0.2, 0.6, 0.97, 1)]


def evidence_of(rows, seed, spread):
    rng = np.random.default_rng(seed)
    margins = spread * rng.normal(size=rows)
    risks = 1 / (1 + np.exp(-margins))
    truth = np.r_[0, 1, rng.random(rows - 2) < risks[2:]].astype(np.int64)
    judged = Judged(truth, np.ones(rows), margins[:, None], np.c_[1 - risks, risks])
    policy = Policy(calibration=None, cutoff=0.5, points=PointsScale(), grades=GRADES)
    return describe(judged, ("good", "bad"), policy), truth.sum()


@pytest.mark.parametrize(
    ("groups", "total", "hidden"),
    [
        ([(500, 0.1), (40, 0.2)], 540, set()),
        ([(500, 0.1), (40, 0.2), (5, 0.2)], 545, {1, 2}),
        ([(500, 0.1), (40, 0.2), (60, 1.0)], 600, {1, 2}),
        ([(500, 0.1), (20, 0.0), (20, 1.0)], 540, {1, 2}),
        ([(500, 0.1), (40, 0.2)], 543, {1}),
    ],
)
def test_what_is_hidden_cannot_be_had_by_subtracting_what_is_shown(groups, total, hidden):
    assert find_hidden(groups, total) == hidden


@pytest.mark.parametrize("rows", [12, 40, 150, 2000])
@pytest.mark.parametrize("seed", range(3))
def test_every_public_step_and_grade_has_several_rows_of_both_outcomes(rows, seed):
    whole, bad = evidence_of(rows, seed, spread=4)

    public = public_evidence(whole)

    approved = rows * np.array(
        [[each.approval_rate, each.approval_rate * each.bad_rate] for each in public.cutoffs]
    )
    caught = bad * np.diff(public.roc.true_positive_rate)
    steps = [
        *((each.rows, each.rows * each.observed) for each in [*public.calibration, *public.grades]),
        *((each.rows, each.rows * each.bad_rate) for each in public.bands),
        *np.diff(approved, axis=0, prepend=0),
        *zip(caught + (rows - bad) * np.diff(public.roc.false_positive_rate), caught, strict=True),
    ]
    assert all(size >= 10 and 0 < bads < size for size, bads in np.round(steps))
    assert sum(each.rows * each.observed for each in public.calibration) == pytest.approx(bad)
    assert public != whole


def test_the_bands_of_a_large_ordinary_file_are_shown_whole():
    whole, _ = evidence_of(5000, 0, spread=1)

    public = public_evidence(whole)

    for part in ("calibration", "bands", "cutoffs", "confusion"):
        assert getattr(public, part) == getattr(whole, part)


METRICS = {"auc": 0.8, "accuracy": 0.9, "f1": 0.1}


class Assessed(Record):
    evidence: Evidence
    metrics: dict = METRICS
    protected: list = []  # noqa: RUF012
    out_of_time: OutOfTime | None = None
    adjusted: None = None
    benchmark: BenchmarkComparison | None = None
    unconstrained: None = None
    characteristics: tuple[Characteristic, ...] = ()
    data_quality: tuple[ColumnQuality, ...] = ()


def test_the_outcome_of_a_lone_declined_row_cannot_be_had_from_a_leaderboard_or_a_later_test():
    standing = Standing(
        params={"kernel": "linear", "C": 1, "loss": "hinge"}, state="succeeded", metrics=METRICS
    )
    evidence = Evidence(rows=100, confusion=[[90, 0], [9, 1]], candidates=[standing])
    later = OutOfTime(
        since="2026", rows=100, metrics=METRICS, risk=None, approval_rate=0.99, bad_rate=0.1, calibration=None
    )

    public = public_assessment(Assessed(evidence=evidence, out_of_time=later))

    shown = [public.metrics, public.evidence.candidates[0].metrics, public.out_of_time.metrics]
    assert (shown, public.out_of_time.bad_rate) == ([{"auc": 0.8}] * 3, None)


def test_a_version_that_was_trained_on_a_few_rows_shows_no_figures():
    public = public_assessment(Assessed(evidence=evidence_of(12, 0, spread=1)[0]))

    assert (public.metrics, public.evidence) == ({}, Evidence())


def bins_of(column, *groups):
    figures = {"has_range": False, "above": None, "up_to": None, "values": (), "share": 0.1, "points": 7}
    return [
        Characteristic(column=column, bin=str(at), rows=rows, bad_rate=rate, woe=rate, iv=rate, **figures)
        for at, (rows, rate) in enumerate(groups)
    ]


def test_a_scorecards_exposed_bins_lose_their_outcomes_and_so_does_what_would_give_them_away():
    bins = [
        *bins_of("small", (900, 0.1), (97, 0.2), (3, 1 / 3)),
        *bins_of("pure", (800, 0.1), (60, 0.0), (140, 0.2)),
        *bins_of("ample", (900, 0.1), (100, 0.2), (0, None)),
    ]
    quality = [
        ColumnQuality(column=name, kind="number", missing=0, special=0, information_value=0.1)
        for name in ("small", "pure", "ample")
    ]

    public = public_assessment(Assessed(evidence=Evidence(), characteristics=bins, data_quality=quality))

    shown = [each for each in public.characteristics if (each.bad_rate, each.woe, each.iv) != (None,) * 3]
    assert shown == [bins[0], bins[3], bins[6], bins[7]]
    assert [(each.rows, each.points) for each in public.characteristics] == [(each.rows, 7) for each in bins]
    assert [each.information_value for each in public.data_quality] == [None, None, 0.1]


def benchmarked(rows, lacking=0, approving=0.6):
    rng = np.random.default_rng(0)
    margins = rng.normal(size=rows)
    truth = (margins / 2 + rng.logistic(size=rows) > 0).astype(np.int64)
    scores = np.r_[np.full(lacking, np.nan), (margins + rng.normal(size=rows))[lacking:]]
    decided = (margins > np.quantile(margins, approving)).astype(np.int64)
    judged = Judged(truth, np.ones(rows), margins[:, None], None, decided=decided)
    whole = compare_rankings(judged, BenchmarkScores("old", scores, "riskier"))
    later = OutOfTime(
        since="2026",
        rows=rows,
        metrics={},
        benchmark=whole,
        **dict.fromkeys(("risk", "approval_rate", "bad_rate", "calibration")),
    )
    public = public_assessment(Assessed(evidence=Evidence(), benchmark=whole, out_of_time=later))
    assert public.out_of_time.benchmark == public.benchmark
    return whole, public.benchmark


def rates_shown(swap):
    groups = (swap.swapped_in, swap.swapped_out, swap.both_approved, swap.both_declined)
    return sum(
        rate is not None
        for rate in (swap.our_bad_rate, swap.their_bad_rate, *(each.bad_rate for each in groups))
    )


def test_a_small_swap_set_withholds_every_bad_rate_at_its_approval_rate():
    whole, public = benchmarked(600)

    pairs = list(zip(whole.swap_sets.standard_rates, public.swap_sets.standard_rates, strict=True))
    assert {rates_shown(shown) for _, shown in pairs} == {0, 6}
    for swap, shown in pairs:
        assert shown.swapped_in.rows == swap.swapped_in.rows
        assert (rates_shown(shown) == 0) == (min(swap.swapped_in.rows, swap.both_declined.rows) < 30)
    assert len(public.roc.true_positive_rate) < len(whole.roc.true_positive_rate)


def test_two_approval_rates_a_few_rows_apart_are_not_both_shown():
    _, public = benchmarked(5000, approving=0.8004)

    assert rates_shown(public.swap_sets) == 6
    assert [rates_shown(each) for each in public.swap_sets.standard_rates] == [6, 6, 0, 6, 6]


def test_a_benchmark_is_withheld_if_it_leaves_out_only_a_few_rows():
    assert benchmarked(5000, lacking=3)[1] is None
    assert benchmarked(5000, lacking=300)[1].bad_rate_without > 0
