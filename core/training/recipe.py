"""Running any step of a training. A driver needs only this and `next_stage`."""

from typing import NamedTuple

from svmq.core.data.training_rows import TrainingRows
from svmq.core.parts.trainer import Saved
from svmq.core.training.baseline import run_baseline
from svmq.core.training.blending import run_mix, run_propose
from svmq.core.training.fingerprinting import run_fingerprint
from svmq.core.training.fitting import run_fit
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.ranking import run_rank
from svmq.core.training.shortlisting import kept_rows, run_narrow, run_shortlist
from svmq.core.training.steps import (
    BaselineStep,
    Choice,
    ClosingStep,
    Driver,
    FingerprintStep,
    FitStep,
    FitSummary,
    MixStep,
    NarrowStep,
    ProposeStep,
    RankStep,
    ShortlistStep,
    SideStep,
)


class Output(NamedTuple):
    """What a step leaves for the driver to keep. Only a fit has a `summary`."""

    summary: FitSummary | None
    saved: Saved


def run_step(step: SideStep, plan: TrainingPlan, rows: TrainingRows, driver: Driver) -> Output:
    match step:
        case NarrowStep():
            return Output(None, run_narrow(step, plan, rows, driver))
        case FitStep():
            return Output(*run_fit(step, plan, rows, driver))
        case BaselineStep():
            return Output(None, run_baseline(plan, rows, driver))
        case FingerprintStep():
            return Output(None, run_fingerprint(step, kept_rows(plan, rows, driver), driver))


def close_stage(step: ClosingStep, plan: TrainingPlan, rows: TrainingRows, driver: Driver) -> Choice:
    match step:
        case ShortlistStep():
            return run_shortlist(plan, rows, driver)
        case RankStep():
            return run_rank(step, plan, rows, driver)
        case ProposeStep():
            return run_propose(step, plan, rows, driver)
        case MixStep():
            return run_mix(step, plan, rows, driver)
