"""The data behind a validation report's plots: ROC, calibration, score bands, grades and cut-offs."""

from collections.abc import Sequence

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.concurrency import side_by_side
from svmq.core.data.distributions import Distribution, positions_of
from svmq.core.evidence.auc import Ranking
from svmq.core.evidence.metrics import Judged
from svmq.core.model.points_scale import to_points
from svmq.core.model.policy import Policy, grade_places
from svmq.core.specs.evidence import (
    CalibrationBand,
    Comparison,
    Cutoff,
    Evidence,
    GradeBand,
    Interval,
    Roc,
    ScoreBand,
)
from svmq.core.specs.jobs import PointsScale
from svmq.core.specs.policy import Grade

CURVE_POINTS = 100
BANDS = 10


def describe(
    judged: Judged,
    labels: tuple[str, ...],
    policy: Policy,
    baseline: Judged | None = None,
    saved: Floats | None = None,
    threads: int = 1,
) -> Evidence:
    """Compute every curve and table that these predictions allow.

    `saved`, if given, holds the saved model's probabilities. The cut-off, grade and score-band tables then
    use them in place of `judged.probabilities`.
    """
    probabilities, binary = judged.probabilities, judged.classes == 2
    deciding = probabilities if saved is None else saved
    risk = deciding[:, 1] if binary and deciding is not None else None
    cutoffs, bands, calibration, comparison, grades = side_by_side(
        threads,
        lambda: None if risk is None else _cutoffs(Ranking.of(risk, judged.truth == 1, judged.weights)),
        lambda: None if risk is None else _score_bands(judged, risk, policy.points),
        lambda: None if probabilities is None else calibration_curve(judged, probabilities),
        lambda: baseline and compare(judged, baseline),
        lambda: _grade_bands(judged, risk, policy.grades) if risk is not None and policy.grades else None,
    )
    return Evidence(
        rows=judged.count(),
        labels=labels,
        confusion=judged.confusion().tolist(),
        roc=roc_curve(judged.ranking) if binary else None,
        calibration=calibration,
        bands=bands,
        grades=grades,
        cutoffs=cutoffs,
        baseline=comparison,
    )


def compare(ours: Judged, theirs: Judged) -> Comparison:
    return Comparison(
        metrics=theirs.metrics(),
        auc_difference=auc_difference(ours, theirs),
        roc=roc_curve(theirs.ranking) if theirs.classes == 2 else None,
    )


def auc_difference(ours: Judged, theirs: Judged) -> Interval:
    difference = ours.auc.minus(theirs.auc)
    low, high = difference.interval(lowest=-1.0)
    return Interval(value=difference.value, low=low, high=high)


def roc_curve(ranking: Ranking) -> Roc:
    false = np.r_[0, np.cumsum(ranking.negatives[::-1])] / ranking.negatives.sum()
    true = np.r_[0, np.cumsum(ranking.positives[::-1])] / ranking.positives.sum()
    kept = np.unique(positions_of(np.linspace(0, 2, CURVE_POINTS + 1), false + true))
    return Roc(
        false_positive_rate=false[kept].round(5).tolist(),
        true_positive_rate=true[kept].round(5).tolist(),
    )


def split_into_bands(values: Floats, weights: Floats) -> list[Ints]:
    """Split the rows into bands of similar weight, lowest values first. Equal values share a band."""
    edges = Distribution.of(values, weights).quantiles(np.arange(1, BANDS) / BANDS)
    band = np.zeros(len(values), np.uint8)
    for edge in edges:
        band += values > edge
    return [rows for index in range(BANDS) if len(rows := np.flatnonzero(band == index))]


def calibration_curve(judged: Judged, probabilities: Floats) -> list[CalibrationBand]:
    stated, happened = judged.stated_and_happened(probabilities)
    return [
        CalibrationBand(
            predicted=float(np.average(stated[rows], weights=judged.weights[rows])),
            observed=float(np.average(happened[rows], weights=judged.weights[rows])),
            rows=judged.count(rows),
        )
        for rows in split_into_bands(stated, judged.weights)
    ]


def _score_bands(judged: Judged, risk: Floats, scale: PointsScale) -> list[ScoreBand]:
    bounded = risk.clip(1e-12, 1 - 1e-12)
    points = to_points(np.log(bounded / (1 - bounded)), scale)
    return [
        ScoreBand(
            points_from=float(points[rows].min()),
            points_to=float(points[rows].max()),
            rows=judged.count(rows),
            bad_rate=float(np.average(judged.truth[rows] == 1, weights=judged.weights[rows])),
        )
        for rows in split_into_bands(points, judged.weights)
    ]


def _grade_bands(judged: Judged, risk: Floats, grades: Sequence[Grade]) -> list[GradeBand]:
    places, weights = grade_places(risk, grades), judged.weights
    return [
        GradeBand(
            grade=grade.grade,
            rows=judged.count(rows),
            share=float(weights[rows].sum() / weights.sum()),
            stated=float(np.average(risk[rows], weights=weights[rows])),
            observed=float(np.average(judged.truth[rows] == 1, weights=weights[rows])),
        )
        for at, grade in enumerate(grades)
        if len(rows := np.flatnonzero(places == at))
    ]


def _cutoffs(ranking: Ranking) -> list[Cutoff]:
    """Return, for a range of cut-offs, the share of rows below each and the bad rate among those."""
    approved = np.cumsum(ranking.positives + ranking.negatives)
    bad = np.cumsum(ranking.positives)
    first_refused = np.r_[ranking.scores[1:], 1.0]
    return [
        Cutoff(
            cutoff=float(first_refused[last]),
            approval_rate=float(approved[last] / approved[-1]),
            bad_rate=float(bad[last] / approved[last]),
        )
        for last in np.unique(positions_of(np.linspace(0.05, 1, 20), approved / approved[-1]))
    ]
