"""How each kind of machine is fitted. Preparing, validating, ranking and registering are common to all."""

from collections.abc import Sequence
from typing import Protocol

from svmq.core.data.examples import Examples
from svmq.core.model.machine import Machine
from svmq.core.specs.evidence import Fit
from svmq.core.specs.jobs import FitSpec
from svmq.core.svm.grid import Candidate
from svmq.store.ledger.outcomes import NewTask, Outcome
from svmq.store.ledger.tasks import Finished
from svmq.store.storage.example_files import load_examples
from svmq.worker.context import TaskContext
from svmq.worker.kinds.training.kernel_trainer import KernelTrainer
from svmq.worker.kinds.training.plan import FitArgs, TrainingPlan


class Trainer(Protocol):
    def count_tasks_per_fold(self, spec: FitSpec) -> int:
        """Raises UsageError for settings that can never work, before any row is read."""

    def candidates(self, spec: FitSpec, sample: Examples) -> list[Candidate]:
        """What is to be compared. Training has just one."""

    def tasks(
        self, plan: TrainingPlan, folds: Sequence[int | None], candidates: Sequence[int]
    ) -> list[NewTask]:
        """`fit` tasks, with FitArgs, that cover every class.

        The cut depends on the job alone, so results repeat.
        """

    def fit(
        self,
        context: TaskContext,
        plan: TrainingPlan,
        args: FitArgs,
        training: Examples,
        held_out: Examples | None,
    ) -> Outcome:
        """Ends in a FitResult, or pauses.

        All that is learned, the preprocessing too, comes from `training`.
        """

    def machine(
        self, context: TaskContext, plan: TrainingPlan, finals: Sequence[Finished]
    ) -> tuple[Machine, list[Fit]]:
        """The machine that the fits on all rows saved, with each output's certificate."""

    def notes(self, winner: Candidate, grid: Sequence[Candidate]) -> list[str]: ...


TRAINERS: dict[str, Trainer] = {"kernel": KernelTrainer()}


def machine_for(spec: FitSpec) -> str:
    """The kind of machine that these options ask for."""
    (only,) = TRAINERS
    return only


def run_fit(context: TaskContext) -> Outcome:
    plan, args = TrainingPlan.model_validate(context.job.plan), FitArgs.model_validate(context.task.args)
    examples, folds = load_examples(context.store.files, plan.examples)
    held_out = None
    if args.fold is not None:
        held_out = examples.take(folds.validation_rows(args.fold))
        examples = examples.take(folds.training_rows(args.fold))
    return TRAINERS[plan.machine].fit(context, plan, args, examples, held_out)
