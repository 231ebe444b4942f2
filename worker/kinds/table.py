"""The kinds of job."""

from dataclasses import replace
from functools import partial, reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from pydantic import Field

from svmq.core.errors import UsageError
from svmq.core.limits import EVALUATION_LIMIT, OUTCOME_LIMIT, TRAINING_LIMIT
from svmq.core.records import Record
from svmq.core.specs.jobs import AdjustSpec, BacktestSpec, EvaluateSpec, ScoreSpec, SearchSpec, TrainSpec
from svmq.core.specs.results import (
    AdjustmentResult,
    BacktestResult,
    EvaluationResult,
    ScoringResult,
    SearchResult,
    TrainingResult,
)
from svmq.core.specs.roles import Role
from svmq.core.specs.states import Lane
from svmq.worker.kinds.kind import Kind, Work


def _training() -> Work:
    from svmq.worker.kinds import restarted_training
    from svmq.worker.kinds.training import preparing, tasks

    return Work(
        preparing.plan_training,
        restarted_training.plan_training_again,
        preparing.STEPS | tasks.STEPS,
    )


def _searching() -> Work:
    from svmq.worker.kinds.training import tasks

    return replace(
        _training(),
        leaderboard=lambda session, job: (
            [] if job.is_of_another_release else tasks.live_leaderboard(session, job)
        ),
    )


def _scoring() -> Work:
    from svmq.worker.kinds.scoring import ahead, job

    steps = {"score": job.run_shard, "total": job.run_total}
    return Work(job.plan_scoring, job.plan_scoring_again, steps, ahead=ahead.SCORING_AHEAD)


def _evaluating() -> Work:
    from svmq.worker.kinds import evaluating

    return Work(
        evaluating.plan_evaluation,
        evaluating.plan_evaluation_again,
        {"evaluate": evaluating.run_shard, "measure": evaluating.run_measure},
    )


def _adjusting() -> Work:
    from svmq.worker.kinds import adjusting

    return Work(
        adjusting.plan_adjustment,
        adjusting.plan_adjustment_again,
        {"evaluate": adjusting.run_shard, "adjust": adjusting.run_adjust},
    )


def _backtesting() -> Work:
    from svmq.worker.kinds.backtest import judging, outcomes, searching

    steps = {
        "outcomes": outcomes.run_outcomes,
        "index": searching.run_index,
        "search": searching.run_search,
        "judge": judging.run_judge,
    }
    return Work(outcomes.plan_backtest, outcomes.plan_backtest_again, steps)


# A lower priority number goes first. Scoring has the lowest, so a nightly run never queues behind a search.
_TABLE = (
    Kind(
        spec=TrainSpec,
        result=TrainingResult,
        role=Role.TRAIN,
        lane=Lane.TRAINING,
        priority=30,
        work=_training,
        limit=TRAINING_LIMIT,
    ),
    Kind(
        spec=SearchSpec,
        result=SearchResult,
        role=Role.TRAIN,
        lane=Lane.TRAINING,
        priority=40,
        work=_searching,
        limit=TRAINING_LIMIT,
    ),
    Kind(
        spec=ScoreSpec, result=ScoringResult, role=Role.SCORE, lane=Lane.SCORING, priority=10, work=_scoring
    ),
    Kind(
        spec=EvaluateSpec,
        result=EvaluationResult,
        role=Role.TRAIN,
        lane=Lane.SCORING,
        priority=20,
        work=_evaluating,
        limit=EVALUATION_LIMIT,
    ),
    Kind(
        spec=AdjustSpec,
        result=AdjustmentResult,
        role=Role.TRAIN,
        lane=Lane.SCORING,
        priority=20,
        work=_adjusting,
        limit=EVALUATION_LIMIT,
        needs_a_file=False,
    ),
    Kind(
        spec=BacktestSpec,
        result=BacktestResult,
        role=Role.REVIEW,
        lane=Lane.SCORING,
        priority=25,
        work=_backtesting,
        limit=OUTCOME_LIMIT,
    ),
)


def _with_reading(kind: Kind) -> Work:
    from svmq.worker.kinds.reading import with_reading

    return with_reading(kind.work(), kind.limit)


KINDS = {kind.name: replace(kind, work=partial(_with_reading, kind)) for kind in _TABLE}

# Requests are validated against these two types, which accept any kind's name and any kind's spec.
if TYPE_CHECKING:
    KindName: TypeAlias = str
    JobSpec: TypeAlias = Record
else:
    KindName = Literal[tuple(KINDS)]
    JobSpec = Annotated[reduce(or_, (kind.spec for kind in _TABLE)), Field(discriminator="kind")]


def kind_named(name: str) -> Kind:
    if name not in KINDS:
        raise UsageError(f'This svmq knows no job of the kind "{name}": upgrade it.')
    return KINDS[name]


def kind_of(spec: Record) -> Kind:
    (kind,) = (kind for kind in KINDS.values() if kind.spec is type(spec))
    return kind
