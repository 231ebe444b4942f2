"""Computing the winning candidate's policy, metrics and out-of-time test from held-out rows."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.concurrency import side_by_side
from svmq.core.data.training_rows import TrainingRows
from svmq.core.evidence.baseline import Logistic
from svmq.core.evidence.curves import calibration_curve, describe
from svmq.core.evidence.metrics import Judged
from svmq.core.evidence.segments import judge_protected
from svmq.core.evidence.stated import stated_rate
from svmq.core.limits import WORK_PER_SECOND
from svmq.core.model.adjusting import cutoff_approving
from svmq.core.model.calibration import Calibration, decide
from svmq.core.model.held_out import HeldOut
from svmq.core.model.policy import Policy
from svmq.core.model.predictor import Predictor
from svmq.core.monitoring.drift import Histogram
from svmq.core.monitoring.reference import watched_score
from svmq.core.specs.evidence import Evidence, Metrics, OutOfTime, approvals_in
from svmq.core.specs.segments import Segment
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.steps import Driver
from svmq.core.training.validation import Validation

_SECONDS_BETWEEN_PAUSES = 10


@dataclass(frozen=True)
class Validated:
    """Holds the policy and the evidence that come from the out-of-fold margins."""

    policy: Policy
    metrics: Metrics = field(default_factory=dict)
    evidence: Evidence = field(default_factory=Evidence)
    protected: list[Segment] = field(default_factory=list)
    scores: Histogram | None = None
    held_out: HeldOut | None = None
    baseline: Logistic | None = None


class Calibrated(NamedTuple):
    """The winner's out-of-fold `margins`, on the validated `rows`, and the calibration that they give."""

    margins: Floats
    rows: Ints
    may_bend: bool
    calibration: Calibration


def calibrate(plan: TrainingPlan, validation: Validation, winner: int) -> Calibrated | None:
    if not (folds := range(plan.folds)):
        return None
    rows, may_bend = validation.validated_rows(folds), validation.may_bend(winner)
    margins, (examples, _) = validation.margins(winner, folds).take(rows, axis=0), validation.take(rows)
    calibration = Calibration.fit(margins, examples.truth, examples.weights, may_bend)
    if calibration.slope < 0 and (plan.spec.increasing or plan.spec.decreasing):
        # A negative slope would reverse the monotonic constraints, so all rows get one probability.
        calibration = Calibration.fit(0 * margins, examples.truth, examples.weights)
    return Calibrated(margins, rows, may_bend, calibration)


def validate(
    driver: Driver,
    plan: TrainingPlan,
    stored: TrainingRows,
    validation: Validation,
    calibrated: Calibrated | None,
    threads: int,
) -> Validated:
    spec = plan.spec
    if calibrated is None:
        return Validated(Policy.of(spec))
    (margins, rows, may_bend, calibration), (logistic, arrays) = calibrated, driver.baseline()
    policy = Policy.of(spec, calibration)
    judged, baseline, scores, probabilities = side_by_side(
        threads,
        lambda: validation.judge_rows(margins, rows, may_bend, threads),
        lambda: validation.judge_rows(arrays["margins"].take(rows, axis=0), rows, threads=threads),
        lambda: Histogram.of_numbers(watched_score(margins), validation.take(rows)[0].weights),
        lambda: policy.apply(margins).probabilities,
    )
    if spec.approve:
        cutoff = cutoff_approving(spec.approve, judged.deciding(probabilities, judged.cutoff))
        policy = policy.model_copy(update={"cutoff": cutoff})
    judged, baseline = (each.deciding(each.probabilities, policy.cutoff) for each in (judged, baseline))
    # The metrics judge each fold by the other folds' calibration. Approvals must be those of the calibration
    # that is saved, or the version would have two approval rates.
    decided = decide(margins, probabilities, policy.cutoff) if judged.classes == 2 else None
    deciding = judged.deciding(judged.probabilities, policy.cutoff, decided)
    groups = {name: column.take(stored.judged.rows[rows]) for name, column in stored.protected.items()}
    evidence, metrics, protected, held_out = side_by_side(
        threads,
        lambda: describe(deciding, plan.labels, policy, baseline, probabilities, threads),
        judged.metrics,
        lambda: judge_protected(groups, deciding, spec.reference),
        lambda: HeldOut.of(judged, groups) if judged.classes == 2 else None,
    )
    return Validated(
        policy, metrics, evidence, protected, scores, held_out, Logistic.model_validate(logistic)
    )


def score_test_rows(
    driver: Driver, stored: TrainingRows, validation: Validation, predictor: Predictor
) -> Floats:
    """Give the margins of the rows from --test-from on, if there are any."""
    tested = validation.folds.tested
    rows = np.empty(0, np.int64) if tested is None else stored.judged.rows[tested]
    margins = (driver.resume() or (None, {"margins": np.empty((0, predictor.outputs))}))[1]["margins"]
    step = max(1, _SECONDS_BETWEEN_PAUSES * WORK_PER_SECOND // predictor.work_per_row)
    for first in range(len(margins), len(rows), step):
        shards = stored.shards(rows[first : first + step])
        margins = np.vstack([margins, *(predictor.margins(shard, driver.threads) for shard in shards)])
        if driver.should_pause():
            driver.pause(None, {"margins": margins})
    return margins


def judge_test_rows(
    plan: TrainingPlan, validation: Validation, margins: Floats, policy: Policy
) -> OutOfTime | None:
    if validation.folds.tested is None:
        return None
    examples, scores = (
        validation.examples.take(np.flatnonzero(validation.folds.tested)),
        policy.apply(margins),
    )
    judged = Judged(examples.truth, examples.weights, scores.margins, scores.probabilities, policy.cutoff)
    return OutOfTime(
        since=plan.spec.test_from,
        rows=len(examples),
        metrics=judged.metrics(),
        risk=stated_rate(judged),
        calibration=None if scores.probabilities is None else calibration_curve(judged, scores.probabilities),
        **approvals_in(judged.confusion().tolist()),
    )
