"""Cutting a training job into tasks. The cut depends on the job alone, so results repeat."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field
from sqlalchemy.orm import Session

from svmq.core.data.examples import machine_classes
from svmq.core.errors import InputError, UsageError
from svmq.core.evidence.leaderboard import rounds_of_folds
from svmq.core.limits import MAX_TRAINING_CELLS, MAX_TRAINING_ROWS, MAX_VALIDATION_TASKS
from svmq.core.model.inheritance import Predecessor
from svmq.core.model.model import Declared, ModelCard
from svmq.core.records import Json, Record
from svmq.core.specs.jobs import SearchSpec, TrainSpec
from svmq.core.specs.reading import Layout
from svmq.core.specs.results import Rejection
from svmq.core.svm.grid import Candidate, list_candidates, list_settings
from svmq.store.db.tables import Alias, Dataset, Job, ModelVersion
from svmq.store.ledger.outcomes import NewTask, Stage
from svmq.store.registry.versions import CHAMPION, latest_version
from svmq.store.rows.training import read_training_rows
from svmq.store.storage.datasets import RowRange
from svmq.store.storage.example_files import save_examples
from svmq.store.storage.files import StoredFile, job_folder
from svmq.store.store import Store

# Classes in one task share kernel values; classes in several tasks run side by side.
ROWS_TIMES_CLASSES_PER_TASK = 200_000
MOST_CLASSES_PER_TASK = 16


class TrainingPlan(Record):
    """`spec` is what was `asked` for, with what it `inherited`."""

    spec: Annotated[TrainSpec | SearchSpec, Field(discriminator="kind")]
    asked: Json | None = None
    inherited: Json = Field(default_factory=dict)
    examples: StoredFile
    target: str
    id_column: str | None
    weight_column: str | None
    labels: tuple[str, ...]
    rows: int
    folds: int
    grid: tuple[Candidate, ...]
    data: Json
    rejected: int
    rejections: tuple[Rejection, ...]
    notes: tuple[str, ...]

    @property
    def metric(self) -> str:
        asked = self.spec.metric if isinstance(self.spec, SearchSpec) else None
        return (asked or ("auc" if len(self.labels) == 2 else "accuracy")).replace("-", "_")

    @property
    def rounds(self) -> list[range]:
        return rounds_of_folds(self.folds, isinstance(self.spec, SearchSpec) and self.spec.halving)

    def class_groups(self) -> list[list[int]]:
        classes = machine_classes(self.labels)
        most = min(MOST_CLASSES_PER_TASK, max(1, ROWS_TIMES_CLASSES_PER_TASK // self.rows))
        return [group.tolist() for group in np.array_split(classes, math.ceil(len(classes) / most))]


class FitArgs(Record):
    """The candidates are positions in the grid that differ only in C. With no fold, all rows train."""

    fold: int | None
    candidates: tuple[int, ...]
    classes: tuple[int, ...]


def plan_training(store: Store, job: Job, spec: TrainSpec | SearchSpec, dataset: Dataset) -> Stage:
    settings = len(list_settings(spec))  # Refuses an oversized grid before any row is read.
    layout = Layout.model_validate(dataset.layout)
    _refuse_oversized(dataset, layout)
    with store.database.read() as session:
        predecessor = None if spec.fresh else _find_predecessor(session, spec.name)
    cells = RowRange.whole(dataset).cells(store.files, layout, dataset.name, ())
    rows = read_training_rows(cells, spec, predecessor)
    asked, spec, examples = spec, rows.spec, rows.examples
    if (tasks := settings * len(rows.folds)) > MAX_VALIDATION_TASKS:
        raise UsageError(
            f"{settings} kernel settings in {len(rows.folds):,} folds make {tasks:,} tasks, "
            f"and the limit is {MAX_VALIDATION_TASKS:,}."
        )
    plan = TrainingPlan(
        spec=spec,
        asked=asked.as_json(),
        inherited={"from": predecessor.ref, **rows.inherited} if predecessor and rows.inherited else {},
        examples=save_examples(store.files, job_folder(job.id), examples, rows.folds),
        target=rows.target,
        id_column=cells.find(spec.id) if spec.id else None,
        weight_column=cells.find(spec.weight) if spec.weight else None,
        labels=examples.labels,
        rows=len(examples),
        folds=len(rows.folds),
        grid=tuple(
            list_candidates(spec, examples.encoded(spec.scale)[1], examples.weights, len(examples.labels))
        ),
        data={"name": dataset.name, "sha256": dataset.sha256, "rows": len(examples)},
        rejected=rows.rejected,
        rejections=tuple(rows.rejections),
        notes=tuple(rows.notes),
    )
    job.model, job.spec, job.plan = spec.name, spec.as_json(), plan.as_json()
    baseline = [NewTask("baseline", f"{spec.kind} {spec.name}: logistic regression")] if plan.folds else []
    if isinstance(spec, SearchSpec):
        first = search_round(plan, 0, range(len(plan.grid)))
        return Stage([*first.tasks, *baseline], first.closing)
    folds = [_fit_task(plan, fold, [0], group) for fold in range(plan.folds) for group in plan.class_groups()]
    last = final_stage(plan, 0)
    return Stage([*last.tasks, *folds, *baseline], last.closing)


def _find_predecessor(session: Session, name: str) -> Predecessor | None:
    """The champion or, with none, the latest version."""
    champion = session.get(Alias, (name, CHAMPION))
    version = (
        session.get(ModelVersion, (name, champion.version)) if champion else latest_version(session, name)
    )
    if version is None:
        return None
    card = ModelCard.model_validate(version.card)
    # A card of format 1 does not say what was declared, but the job that made it does.
    asked = session.get_one(Job, version.job_id).spec if version.job_id else {}
    return Predecessor.of(version.ref, card, card.declared or Declared.among(asked))


def search_round(plan: TrainingPlan, number: int, candidates: Iterable[int]) -> Stage:
    """Setting by setting, so that the leaderboard fills with whole results."""
    paths = [
        list(path) for _, path in itertools.groupby(sorted(candidates), lambda at: plan.grid[at].setting)
    ]
    classes = machine_classes(plan.labels)
    tasks = [_fit_task(plan, fold, path, classes) for path in paths for fold in plan.rounds[number]]
    racing = [at for path in paths for at in path]
    return Stage(
        tasks, NewTask("rank", f"search {plan.spec.name}: rank", {"round": number, "candidates": racing})
    )


def final_stage(plan: TrainingPlan, winner: int) -> Stage:
    closing = NewTask("register", f"{plan.spec.kind} {plan.spec.name}: register", {"winner": winner})
    return Stage([_fit_task(plan, None, [winner], group) for group in plan.class_groups()], closing)


def _fit_task(
    plan: TrainingPlan, fold: int | None, candidates: Sequence[int], classes: Sequence[int]
) -> NewTask:
    parts = ["all rows" if fold is None else f"fold {fold + 1}"]
    if len(plan.grid) > 1:
        params = plan.grid[candidates[0]].params()
        parts.append(params["kernel"] + (f" gamma {params['gamma']:.3g}" if "gamma" in params else ""))
    if len(classes) < len(machine_classes(plan.labels)):
        parts.append(f"classes {classes[0] + 1} to {classes[-1] + 1}")
    args = FitArgs(fold=fold, candidates=tuple(candidates), classes=tuple(classes))
    return NewTask("fit", f"{plan.spec.kind} {plan.spec.name}: {', '.join(parts)}", args.as_json())


def _refuse_oversized(dataset: Dataset, layout: Layout) -> None:
    if dataset.rows > MAX_TRAINING_ROWS or dataset.rows * len(layout.columns) > MAX_TRAINING_CELLS:
        raise InputError(
            f"{dataset.name} has {dataset.rows:,} rows of {len(layout.columns):,} columns, and training is "
            f"limited to {MAX_TRAINING_ROWS:,} rows and {MAX_TRAINING_CELLS:,} cells: train on a sample."
        )
