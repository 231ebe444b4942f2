"""Computing the winning candidate's policy, metrics and out-of-time test from held-out rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.concurrency import side_by_side
from svmq.core.data.training_rows import TrainingRows
from svmq.core.evidence.baseline import Baseline
from svmq.core.evidence.benchmarks import coverage_notes
from svmq.core.evidence.special_codes import (
    Suspect,
    as_missing,
    as_special,
    describe_suspects,
    suspects_in_benchmark,
)
from svmq.core.limits import WORK_PER_SECOND
from svmq.core.model.card import ModelCard
from svmq.core.model.policy import Policy
from svmq.core.model.predictor import Predictor
from svmq.core.monitoring.drift import Histogram
from svmq.core.monitoring.reference import watched_score
from svmq.core.specs.evidence import OutOfTime
from svmq.core.targets.target import BaselineMargins, Grouping, OutOfFold, Scored, Validated
from svmq.core.training.candidates import keeps_all_rows
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.steps import Driver
from svmq.core.training.validation import Validation

_SECONDS_BETWEEN_PAUSES = 10


def validate(
    driver: Driver,
    plan: TrainingPlan,
    stored: TrainingRows,
    policy: Policy,
    held_out: OutOfFold | None,
    threads: int,
) -> tuple[Validated, Histogram | None, Baseline | None]:
    """Give the winner's evidence, the spread of its scores and the baseline, of which --cv 0 has none."""
    if held_out is None:
        return Validated(policy), None, None
    rows, (fitted, arrays) = np.flatnonzero(stored.folds.of_row[stored.judged.rows] >= 0), driver.baseline()
    baseline = BaselineMargins(Baseline.model_validate(fitted), arrays["margins"].take(rows, axis=0))
    protected = {name: column.take(stored.judged.rows[rows]) for name, column in stored.protected.items()}
    groups = Grouping(protected, plan.spec.reference)
    compared = held_out._replace(benchmark=stored.benchmark and stored.benchmark.take(rows))
    validated, scores = side_by_side(
        threads,
        lambda: plan.target_kind.assess(plan.spec, policy, compared, baseline, groups, threads),
        lambda: Histogram.of_numbers(watched_score(held_out.margins), held_out.examples.weights),
    )
    return validated, scores, baseline.model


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
    plan: TrainingPlan, stored: TrainingRows, validation: Validation, margins: Floats, policy: Policy
) -> OutOfTime | None:
    if validation.folds.tested is None:
        return None
    rows = np.flatnonzero(validation.folds.tested)
    scored = Scored(
        validation.examples.take(rows), margins, policy, stored.benchmark and stored.benchmark.take(rows)
    )
    return plan.target_kind.test(scored, str(plan.spec.test_from))


def code_notes(plan: TrainingPlan, stored: TrainingRows, suspects: Sequence[Suspect]) -> Iterator[str]:
    """Point out undeclared codes, among the features' `suspects` and in the benchmark."""
    of_benchmark = suspects_in_benchmark(stored.benchmark) if stored.benchmark else []
    # A named kernel refuses --special.
    return describe_suspects(
        [*suspects, *of_benchmark], as_missing if keeps_all_rows(plan.spec) else as_special
    )


def benchmark_notes(plan: TrainingPlan, stored: TrainingRows, card: ModelCard) -> Iterator[str]:
    if stored.benchmark is None:
        return
    column, tested = stored.benchmark.column, card.out_of_time
    if plan.folds:
        yield from coverage_notes(column, card.benchmark, "validated rows")
    if tested:
        yield from coverage_notes(column, tested.benchmark, f"rows from {tested.since} on")
    if not (plan.folds or tested):
        yield f'With --cv 0 no row is held out, so the model was not compared with "{column}".'
