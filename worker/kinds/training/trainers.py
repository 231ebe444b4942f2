"""How each kind of candidate is fitted. Preparing, validating, ranking and registering are common to all."""

import itertools
from collections.abc import Sequence
from typing import Protocol

from svmq.core.ensemble.mixing import Blend
from svmq.core.model.candidates import AnyCandidate
from svmq.core.model.machine import Machine
from svmq.core.parts.kernel.grid import Candidate
from svmq.core.parts.tables.recipe import Recipe
from svmq.core.specs.evidence import Fit
from svmq.store.ledger.outcomes import NewTask, Outcome
from svmq.store.storage.example_files import StoredExamples
from svmq.worker.context import TaskContext
from svmq.worker.kinds.training.blend_trainer import BlendTrainer
from svmq.worker.kinds.training.kernel_trainer import KernelTrainer
from svmq.worker.kinds.training.plan import FitArgs, TrainingPlan
from svmq.worker.kinds.training.table_trainer import TableTrainer


class Trainer(Protocol):
    def tasks(
        self, plan: TrainingPlan, folds: Sequence[int | None], candidates: Sequence[int]
    ) -> list[NewTask]:
        """`fit` tasks, with FitArgs, that cover every class.

        The cut depends on the job alone, so results repeat.
        """

    def fit(self, context: TaskContext, plan: TrainingPlan, args: FitArgs, stored: StoredExamples) -> Outcome:
        """Ends in a FitResult, or pauses.

        All that is learned, the preprocessing too, comes from the fold's training rows.
        """

    def machine(self, context: TaskContext, plan: TrainingPlan, candidate: int) -> tuple[Machine, list[Fit]]:
        """The machine that the fits on all rows saved, with each output's certificate."""


_TRAINERS: dict[type, Trainer] = {Candidate: KernelTrainer(), Recipe: TableTrainer(), Blend: BlendTrainer()}


def trainer_of(candidate: AnyCandidate) -> Trainer:
    return _TRAINERS[type(candidate)]


def fit_tasks(plan: TrainingPlan, folds: Sequence[int | None], candidates: Sequence[int]) -> list[NewTask]:
    kinds = itertools.groupby(candidates, lambda at: trainer_of(plan.grid[at]))
    return [task for trainer, its in kinds for task in trainer.tasks(plan, folds, list(its))]


def run_fit(context: TaskContext) -> Outcome:
    plan, args = TrainingPlan.model_validate(context.job.plan), FitArgs.model_validate(context.task.args)
    stored = StoredExamples(context.store.files, plan.examples)
    return trainer_of(plan.grid[args.candidates[0]]).fit(context, plan, args, stored)
