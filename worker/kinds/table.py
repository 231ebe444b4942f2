"""The kinds of job."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from pydantic import Field

from svmq.core.errors import UsageError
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
from svmq.worker.kinds import adjusting, evaluating
from svmq.worker.kinds.backtest import judging, outcomes, searching
from svmq.worker.kinds.kind import Kind
from svmq.worker.kinds.scoring import job as scoring
from svmq.worker.kinds.training import baseline, blending, preparing, rank, register, trainers

_TRAINING_STEPS = {
    "survey": preparing.run_survey,
    "read": preparing.run_read,
    "assemble": preparing.run_assemble,
    "fit": trainers.run_fit,
    "baseline": baseline.run_baseline,
    "blend": blending.run_blend,
    "mix": blending.run_mix,
    "register": register.run_register,
}

# The nightly run must never wait behind a search.
_TABLE = (
    Kind(
        spec=TrainSpec,
        result=TrainingResult,
        role=Role.TRAIN,
        lane=Lane.TRAINING,
        priority=30,
        plan=preparing.plan_training,
        steps=_TRAINING_STEPS,
    ),
    Kind(
        spec=SearchSpec,
        result=SearchResult,
        role=Role.TRAIN,
        lane=Lane.TRAINING,
        priority=40,
        plan=preparing.plan_training,
        steps=_TRAINING_STEPS | {"rank": rank.run_rank},
        leaderboard=rank.live_leaderboard,
    ),
    Kind(
        spec=ScoreSpec,
        result=ScoringResult,
        role=Role.SCORE,
        lane=Lane.SCORING,
        priority=10,
        plan=scoring.plan_scoring,
        steps={"score": scoring.run_shard, "total": scoring.run_total},
    ),
    Kind(
        spec=EvaluateSpec,
        result=EvaluationResult,
        role=Role.TRAIN,
        lane=Lane.SCORING,
        priority=20,
        plan=evaluating.plan_evaluation,
        steps={"evaluate": evaluating.run_shard, "measure": evaluating.run_measure},
    ),
    Kind(
        spec=AdjustSpec,
        result=AdjustmentResult,
        role=Role.TRAIN,
        lane=Lane.SCORING,
        priority=20,
        plan=adjusting.plan_adjustment,
        steps={"evaluate": adjusting.run_shard, "adjust": adjusting.run_adjust},
        needs_a_file=False,
    ),
    Kind(
        spec=BacktestSpec,
        result=BacktestResult,
        role=Role.REVIEW,
        lane=Lane.SCORING,
        priority=25,
        plan=outcomes.plan_backtest,
        steps={
            "outcomes": outcomes.run_outcomes,
            "index": searching.run_index,
            "search": searching.run_search,
            "judge": judging.run_judge,
        },
    ),
)

KINDS = {kind.name: kind for kind in _TABLE}

# For requests: any kind's name, and any kind's spec.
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
    (kind,) = (kind for kind in _TABLE if kind.spec is type(spec))
    return kind
