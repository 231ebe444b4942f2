"""Fitting the additive kernel. A task is a fold, a recipe and a group of classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from svmq.core.arrays import Array, Ints
from svmq.core.parts.kernel.paths import OUT_OF_TIME
from svmq.core.parts.tables.cells import CODE, Cutter
from svmq.core.parts.tables.fitting import CutRows, Demands, TableFit, log_odds
from svmq.core.parts.tables.machine import AdditiveDescription, AdditiveMachine
from svmq.core.parts.tables.recipe import Recipe
from svmq.core.parts.tables.tables import on_the_grid
from svmq.core.specs.evidence import Fit
from svmq.store.ledger.outcomes import Done, NewTask, Outcome
from svmq.store.storage.example_files import StoredExamples
from svmq.worker.context import TaskContext
from svmq.worker.kinds.training.fit_tasks import cut_into_tasks, finished_fits, is_competing, is_out_of_time
from svmq.worker.kinds.training.plan import FitArgs, FitResult, TrainingPlan
from svmq.worker.kinds.training.validation import provisional_scores

ROWS_FOR_CUTS = 50_000
_UNFINISHED = "unfinished_"


@dataclass
class _Progress:
    """A machine and a certificate for each class that is done, and what the next one saved."""

    machines: list[AdditiveMachine] = field(default_factory=list)
    fits: list[Fit] = field(default_factory=list)
    unfinished: tuple[Mapping[str, Any], Mapping[str, Array]] | None = None

    def to_parts(self) -> tuple[dict[str, Any], dict[str, Array]]:
        machine = AdditiveMachine.joined(self.machines) if self.machines else None
        header, arrays = self.unfinished or (None, {})
        return (
            {"machine": machine and machine.description(), "fits": self.fits, "unfinished": header},
            (machine.arrays() if machine else {})
            | {_UNFINISHED + name: each for name, each in arrays.items()},
        )

    @classmethod
    def from_parts(cls, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> "_Progress":
        machines = [AdditiveDescription(**header["machine"]).with_arrays(arrays)] if header["machine"] else []
        its = {name.removeprefix(_UNFINISHED): each for name, each in arrays.items()}
        unfinished = header["unfinished"] and (header["unfinished"], its)
        return cls(machines, [Fit(**fit) for fit in header["fits"]], unfinished)


class TableTrainer:
    """trainers.py says what each method means."""

    def tasks(
        self, plan: TrainingPlan, folds: Sequence[int | None], candidates: Sequence[int]
    ) -> list[NewTask]:
        return [
            task
            for at in candidates
            for task in cut_into_tasks(
                plan, folds, [at], plan.rows, _title(plan, cast(Recipe, plan.grid[at]))
            )
        ]

    def fit(self, context: TaskContext, plan: TrainingPlan, args: FitArgs, stored: StoredExamples) -> Outcome:
        saved = context.resume()
        progress = _Progress.from_parts(*saved) if saved else _Progress()
        unfinished = len(progress.fits) < len(args.classes)
        if unfinished and is_competing(plan, args) and is_out_of_time(context, plan, args):
            result = FitResult(
                file=context.save({}, {}), alive=0, failure=OUT_OF_TIME, converged=False, provisional=[]
            )
            return Done(result.as_json())
        if unfinished:
            _advance(context, plan, args, stored, progress)
            if len(progress.fits) < len(args.classes) or context.should_pause():
                return context.pause(*progress.to_parts())
        header, arrays = progress.to_parts()
        provisional = []
        if args.fold is not None:
            machine, rows = AdditiveMachine.joined(progress.machines), stored.held_out(args.fold)
            outputs = np.vstack([machine.margins(part) for part in stored.parts(rows)]).T[:, None]
            provisional = provisional_scores(plan, outputs, stored, args.fold)
            # A blend learns its geometry from this fold's tables.
            header, arrays = (header, arrays) if plan.blends else ({}, {})
            arrays["outputs"] = outputs
        result = FitResult(
            file=context.save(header, arrays),
            alive=1,
            failure=None,
            converged=all(fit.converged for fit in progress.fits),
            provisional=provisional,
        )
        return Done(result.as_json())

    def machine(
        self, context: TaskContext, plan: TrainingPlan, candidate: int, fold: int | None = None
    ) -> tuple[AdditiveMachine, list[Fit]]:
        """Loading it proves its directions."""
        saved = [
            _Progress.from_parts(*context.load_result(fit)) for fit in finished_fits(context, candidate, fold)
        ]
        machine = AdditiveMachine.joined([machine for each in saved for machine in each.machines])
        return machine, [fit for each in saved for fit in each.fits]


def _title(plan: TrainingPlan, recipe: Recipe) -> str:
    if plan.searching:
        return f"{recipe.loss} tables, {recipe.interactions} interactions"
    return "tables" if plan.blends else ""


def _advance(
    context: TaskContext, plan: TrainingPlan, args: FitArgs, stored: StoredExamples, progress: _Progress
) -> None:
    """By at least one step, and until the task's classes are done or it must pause."""
    spec, recipe = plan.spec, cast(Recipe, plan.grid[args.candidates[0]])
    rows = stored.folds.training_rows(args.fold)
    cutter, cut = _cut(plan, stored, rows)
    directions, truth = spec.directions_among(cutter.cuts), stored.outline.truth[rows]
    # A fold's model is only scored and thrown away, so it needs no certificate.
    background, demands = (
        cut.background,
        Demands(recipe, cutter.by_place(directions), spec.tol, args.fold is None),
    )
    if isinstance(spec.class_weight, dict):
        cut = replace(cut, weights=cut.weights * stored.outline.class_weights(spec.class_weight)[truth])
    for label in args.classes[len(progress.fits) :]:
        positive = truth == label
        fit = TableFit(cut, positive, demands, progress.unfinished)
        progress.unfinished = None
        while not fit.finished:
            if late := is_out_of_time(context, plan, args):
                fit.hurry()
            fit.advance()
            if reached := fit.reached:
                context.progress = {"kkt_gap": reached.bounds.gap, "iterations": reached.passes}
            if late:
                break
            if context.should_pause() and not fit.finished:
                progress.unfinished = fit.to_parts()
                return
        tables = fit.tables()
        if spec.class_weight == "balanced":  # A margin of 0 is then the average risk.
            tables = replace(
                tables, bias=tables.bias - on_the_grid(np.array(log_odds(positive, cut.weights))).item()
            )
        progress.machines.append(AdditiveMachine(cutter, [tables], background, directions))
        progress.fits.append(fit.certificate(plan.labels[label]))
        if context.should_pause():
            return


def _cut(plan: TrainingPlan, stored: StoredExamples, rows: Ints) -> tuple[Cutter, CutRows]:
    sample, _ = stored.sample(rows, ROWS_FOR_CUTS)
    cutter = Cutter.fit(sample.table, sample.weights, plan.spec.special_among(sample.table))
    cells, first = np.empty((len(cutter.features), len(rows)), CODE), 0
    for part in map(cutter.cells, stored.parts(rows)):
        cells[:, first : first + part.shape[1]] = part
        first += part.shape[1]
    groups = None if stored.folds.groups is None else stored.folds.groups[rows]
    return cutter, CutRows(cells, cutter.shapes, stored.outline.weights[rows], groups)
