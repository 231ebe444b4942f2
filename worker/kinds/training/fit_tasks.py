"""What the trainers share: cutting their work into tasks, and finding what those left."""

import math
from collections.abc import Sequence

import numpy as np

from svmq.core.data.examples import machine_classes
from svmq.store.ledger.outcomes import NewTask
from svmq.store.ledger.tasks import Finished, finished_tasks
from svmq.worker.context import TaskContext
from svmq.worker.kinds.training.plan import FitArgs, TrainingPlan

# Classes in one task share their preparation; classes in several tasks run side by side.
ROWS_TIMES_CLASSES_PER_TASK = 200_000
MOST_CLASSES_PER_TASK = 16
# A search keeps the rest of its time budget for refitting the winner.
COMPETITION_BUDGET_SHARE = 0.75


def cut_into_tasks(
    plan: TrainingPlan, folds: Sequence[int | None], candidates: Sequence[int], rows: int, doing: str
) -> list[NewTask]:
    """For candidates that share a task, each fitted on about so many rows. `doing` may be empty."""
    classes, tasks = machine_classes(plan.labels), []
    most = min(MOST_CLASSES_PER_TASK, max(1, ROWS_TIMES_CLASSES_PER_TASK // rows))
    for fold in folds:
        # A search has tasks enough without dividing the classes.
        count = 1 if plan.searching and fold is not None else math.ceil(len(classes) / most)
        for group in np.array_split(classes, count):
            parts = ["all rows" if fold is None else f"fold {fold + 1}", doing]
            if count > 1:
                parts.append(f"classes {group[0] + 1} to {group[-1] + 1}")
            args = FitArgs(fold=fold, candidates=candidates, classes=group.tolist())
            tasks.append(NewTask("fit", plan.title(", ".join(filter(None, parts))), args.as_json()))
    return tasks


def finished_fits(context: TaskContext, candidate: int, fold: int | None) -> list[Finished]:
    """In the order of their classes."""
    with context.store.database.read() as session:
        fits = finished_tasks(session, context.job.id, "fit", fold=fold)
    return [fit for fit in fits if candidate in fit.args["candidates"]]


def is_out_of_time(context: TaskContext, plan: TrainingPlan, args: FitArgs) -> bool:
    share = COMPETITION_BUDGET_SHARE if is_competing(plan, args) else 1
    return context.job_seconds() > share * plan.spec.time_budget


def is_competing(plan: TrainingPlan, args: FitArgs) -> bool:
    """Such a fit drops out where a lone one would go on."""
    return plan.searching and args.fold is not None
