"""Running the steps of a training as tasks. Each one loads its plan and rows, calls the core, and saves."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Any, NoReturn

from pydantic import Field, TypeAdapter

from svmq.core.arrays import Array
from svmq.core.data.training_rows import Extract, TrainingRows
from svmq.core.model.card import ModelCard
from svmq.core.model.fitted import FittedRecord
from svmq.core.parts.kinds import all_parts
from svmq.core.parts.tables.binned import BinnedShards
from svmq.core.parts.tables.bins import Binner
from svmq.core.parts.tables.predictor import TablesRecord
from svmq.core.parts.trainer import Saved
from svmq.core.scorecard.narrowed import Narrowed
from svmq.core.specs.evidence import Standing
from svmq.core.specs.jobs import TrainSpec
from svmq.core.training import ranking
from svmq.core.training.finishing import finish
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.recipe import close_stage, run_step
from svmq.core.training.stages import next_stage
from svmq.core.training.steps import (
    Choice,
    FinishedFit,
    FinishStep,
    FitStep,
    FitSummary,
    SideStep,
    Step,
)
from svmq.store.db.database import Session
from svmq.store.db.tables import Job
from svmq.store.ledger.outcomes import Done, JobDone, Outcome, Paused
from svmq.store.ledger.tasks import Finished, finished_tasks
from svmq.store.registry.predecessors import compare_with_champion
from svmq.store.registry.versions import NewVersion
from svmq.store.storage.example_files import load_training_rows
from svmq.store.storage.model_files import save_model
from svmq.worker.context import TaskContext
from svmq.worker.kinds.kind import Step as RunStep
from svmq.worker.kinds.kind import refusing_as_the_request_would
from svmq.worker.kinds.training.binning import BinnedShard, Binning, ShardToBin, binned_rows, list_extracts
from svmq.worker.kinds.training.job_plan import JobPlan, Prepared
from svmq.worker.kinds.training.preparing import PreparedShard
from svmq.worker.kinds.training.repairing import get_repairable

CLOSING_STEPS = ("shortlist", "rank", "blend", "mix")

_STEP: TypeAdapter[Step] = TypeAdapter(Annotated[Step, Field(discriminator="kind")])
_CHOICE: TypeAdapter[Choice] = TypeAdapter(Choice)


class _PauseError(Exception):
    """Carries a step's checkpoint out of the core, to be run again as the same task."""

    def __init__(self, paused: Paused) -> None:
        self.paused = paused


def warm_up() -> None:
    """Build the validators and find the plug-ins now, or every process would in its first task."""
    stored = JobPlan, TrainingPlan, Binner, TablesRecord, FitStep, FitSummary, ModelCard, FittedRecord
    for record in (*stored, TrainSpec, PreparedShard, ShardToBin, BinnedShard):
        record.model_rebuild()
    list(all_parts())


def run_training_task(context: TaskContext) -> Outcome:
    job_plan, step = JobPlan.model_validate(context.job.plan), _STEP.validate_python(context.task.args)
    assert job_plan.prepared is not None
    with ExitStack() as held:
        try:
            return _run(step, job_plan, _TaskDriver(context, job_plan.prepared, held))
        except _PauseError as pause:
            return pause.paused


STEPS: dict[str, RunStep] = dict.fromkeys(
    ("narrow", "fit", "baseline", "fingerprint", *CLOSING_STEPS, "register"), run_training_task
)
# Only when the columns have been chosen is it known whether the reason codes cover them.
STEPS["shortlist"] = refusing_as_the_request_would(run_training_task)


def _run(step: Step, job_plan: JobPlan, driver: "_TaskDriver") -> Outcome:
    context, plan, rows = driver.context, driver.prepared.plan, driver.rows
    if isinstance(step, SideStep):
        summary, saved = run_step(step, plan, rows, driver)
        return Done({"summary": summary and summary.as_json(), "file": context.save(*saved).as_json()})
    if isinstance(step, FinishStep):
        model, result = finish(step, plan, rows, driver)
        with context.store.database.read() as session:
            differences = compare_with_champion(session, plan.spec.name, model.card)
        version = NewVersion(plan.spec.name, model.card, save_model(context.store.files, model))
        return JobDone(result.model_copy(update={"differences": differences}), version)
    choice = close_stage(step, plan, rows, driver)
    return Done(choice.as_json(), job_plan.as_tasks(next_stage(plan, [*driver.choices(), choice])))


def live_leaderboard(session: Session, job: Job) -> list[Standing]:
    if not (finished := finished_tasks(session, job.id, "fit")):
        return []
    prepared = JobPlan.model_validate(job.plan).prepared
    assert prepared is not None
    fits = [_as_fit(task, lambda _: Saved({}, {})) for task in finished]
    return ranking.live_leaderboard(prepared.plan, _choices(session, job.id), fits)


@dataclass(frozen=True)
class _TaskDriver:
    """Gives the core a task's resources, and the results that the ledger holds for its job.

    What the task maps from disk stays mapped until `held` is closed.
    """

    context: TaskContext
    prepared: Prepared
    held: ExitStack

    @cached_property
    def rows(self) -> TrainingRows:
        rows = load_training_rows(partial(get_repairable, self.context), self.prepared.rows)
        return replace(rows, extracts=lambda: self._extracts, threads=lambda: self.threads)

    def binned(self) -> BinnedShards:
        return self._binned

    @property
    def threads(self) -> int:
        return self.context.threads

    @property
    def cache_mb(self) -> float:
        return self.context.store.settings.cache_mb_per_process()

    def seconds_used(self) -> float:
        return self.context.job_seconds()

    def report(self, gap: float, iterations: int, gap_name: str = "KKT gap") -> None:
        self.context.progress = {"kkt_gap": gap, "iterations": iterations, "gap_name": gap_name}

    def should_pause(self) -> bool:
        return self.context.should_pause()

    def pause(self, header: Any, arrays: Mapping[str, Array]) -> NoReturn:
        raise _PauseError(self.context.pause(header, arrays))

    def resume(self) -> Saved | None:
        return Saved(*saved) if (saved := self.context.resume()) else None

    def choices(self) -> list[Choice]:
        with self.context.store.database.read() as session:
            return _choices(session, self.context.job.id)

    def fits(self) -> list[FinishedFit]:
        return [_as_fit(task, self._load) for task in self.context.finished("fit")]

    def fits_on(self, fold: int | None) -> list[FinishedFit]:
        return [_as_fit(task, self._load) for task in self.context.finished("fit", fold=fold)]

    def narrowed(self, fold: int | None) -> Narrowed:
        return Narrowed(**self._load(self.context.finished("narrow", fold=fold)[0]).header)

    def baseline(self) -> Saved:
        return self._load(self.context.finished("baseline")[0])

    def fingerprinted(self) -> list[Saved]:
        return [self._load(task) for task in self.context.finished("fingerprint")]

    @cached_property
    def _binning(self) -> Binning:
        assert self.prepared.binning is not None
        return Binning.load(self.context.store.files.get, self.prepared.binning)

    @cached_property
    def _binned(self) -> BinnedShards:
        return self.held.enter_context(binned_rows(self.context, self._binning.binner, self.rows))

    @cached_property
    def _extracts(self) -> list[Extract]:
        is_extracted = self.prepared.binning and len(self.rows.stored) > 1
        return list_extracts(self.context, self._binning) if is_extracted else []

    def _load(self, task: Finished) -> Saved:
        return Saved(*self.context.load_result(task))


def _choices(session: Session, job_id: str) -> list[Choice]:
    closed = [task for step in CLOSING_STEPS for task in finished_tasks(session, job_id, step)]
    return [_CHOICE.validate_python(task.result) for task in sorted(closed, key=lambda task: task.id)]


def _as_fit(task: Finished, load: Callable[[Finished], Saved]) -> FinishedFit:
    return FinishedFit(FitStep(**task.args), FitSummary(**task.result["summary"]), partial(load, task))
