"""Fitting kernel machines. A task is a fold, a kernel setting, a group of classes and a path of C."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from svmq.core.arrays import Array
from svmq.core.data.encoded import Encoded
from svmq.core.data.examples import Examples, machine_classes
from svmq.core.data.features import Encoder
from svmq.core.specs.evidence import Fit
from svmq.core.specs.jobs import FitSpec
from svmq.core.svm.expansion import Expansion, support_rows
from svmq.core.svm.grid import Candidate, edges_touched, list_candidates, list_settings
from svmq.core.svm.kernels import Kernel
from svmq.core.svm.machine import KernelDescription, KernelMachine
from svmq.core.svm.paths import PathProblem, PathRun, PathState, Signal
from svmq.core.svm.reasons.background import Background
from svmq.core.svm.solver.solution import Progress
from svmq.store.ledger.outcomes import Done, JobRefused, NewTask, Outcome
from svmq.store.ledger.tasks import Finished
from svmq.store.storage.example_files import load_examples
from svmq.worker.context import TaskContext
from svmq.worker.kinds.training.plan import FitArgs, FitResult, TrainingPlan
from svmq.worker.kinds.training.validation import provisional_scores
from svmq.worker.kinds.training.workspace import WorkspaceKeeper

# Classes in one task share kernel values; classes in several tasks run side by side.
ROWS_TIMES_CLASSES_PER_TASK = 200_000
MOST_CLASSES_PER_TASK = 16
# A search keeps the rest of its time budget for refitting the winner.
COMPETITION_BUDGET_SHARE = 0.75

_keeper = WorkspaceKeeper(idle_seconds=3)


class KernelTrainer:
    """trainers.py says what each method means."""

    def count_tasks_per_fold(self, spec: FitSpec) -> int:
        return len(list_settings(spec))

    def candidates(self, spec: FitSpec, sample: Examples) -> list[Candidate]:
        return list_candidates(spec, sample.encoded(spec.scale)[1], sample.weights, len(sample.labels))

    def tasks(
        self, plan: TrainingPlan, folds: Sequence[int | None], candidates: Sequence[int]
    ) -> list[NewTask]:
        """Setting by setting, so that a leaderboard fills with whole results."""
        paths = [list(path) for _, path in itertools.groupby(candidates, lambda at: plan.grid[at].setting)]
        return [
            _task(plan, FitArgs(fold=fold, candidates=path, classes=group))
            for path in paths
            for fold in folds
            for group in _class_groups(plan, fold)
        ]

    def fit(
        self,
        context: TaskContext,
        plan: TrainingPlan,
        args: FitArgs,
        training: Examples,
        held_out: Examples | None,
    ) -> Outcome:
        encoder, encoded = training.encoded(plan.spec.scale)
        problem = _pose(plan, args, training, encoded, encoder.encode(held_out.table) if held_out else None)
        saved = context.resume()
        state = PathState.from_parts(*saved) if saved else PathState.start(problem)
        if not _advance(context, problem, state, plan.spec.time_budget):
            return context.pause(*state.to_parts())
        if state.failure is not None and not problem.competing:
            return JobRefused(state.failure)
        left = state.to_parts() if held_out else _whole_machine(plan, args, training, encoder, encoded, state)
        result = FitResult(
            file=context.save(*left),
            alive=state.alive,
            failure=state.failure,
            converged=all(certificate.converged for path in state.certificates for certificate in path),
            provisional=provisional_scores(plan, state.outputs[:, : state.alive], held_out)
            if held_out
            else [],
        )
        return Done(result.as_json())

    def machine(
        self, context: TaskContext, plan: TrainingPlan, finals: Sequence[Finished]
    ) -> tuple[KernelMachine, list[Fit]]:
        saved = [_saved_machine(context, plan, final) for final in finals]
        parts = [KernelDescription(**header["machine"]).with_arrays(arrays) for header, arrays in saved]
        machine = KernelMachine.joined(parts, [arrays["rows"] for _, arrays in saved])
        return machine, [Fit(**fit) for header, _ in saved for fit in header["fits"]]

    def notes(self, winner: Candidate, grid: Sequence[Candidate]) -> list[str]:
        return edges_touched(winner, grid)


def _class_groups(plan: TrainingPlan, fold: int | None) -> list[list[int]]:
    """A search has tasks enough without dividing the classes."""
    classes = machine_classes(plan.labels)
    if plan.searching and fold is not None:
        return [classes]
    most = min(MOST_CLASSES_PER_TASK, max(1, ROWS_TIMES_CLASSES_PER_TASK // plan.rows))
    return [group.tolist() for group in np.array_split(classes, math.ceil(len(classes) / most))]


def _task(plan: TrainingPlan, args: FitArgs) -> NewTask:
    parts = ["all rows" if args.fold is None else f"fold {args.fold + 1}"]
    if len(plan.grid) > 1:
        params = plan.grid[args.candidates[0]].params()
        parts.append(params["kernel"] + (f" gamma {params['gamma']:.3g}" if "gamma" in params else ""))
    if len(args.classes) < len(machine_classes(plan.labels)):
        parts.append(f"classes {args.classes[0] + 1} to {args.classes[-1] + 1}")
    return NewTask("fit", plan.title(", ".join(parts)), args.as_json())


def _pose(
    plan: TrainingPlan, args: FitArgs, training: Examples, encoded: Encoded, validation: Encoded | None
) -> PathProblem:
    """A fold finds its own gamma. The fit on all rows takes the one that its candidate is known by."""
    candidate = plan.grid[args.candidates[0]]
    return PathProblem(
        encoded=encoded,
        truth=training.truth,
        weights=training.weights * training.class_weights(plan.spec.class_weight)[training.truth],
        classes=args.classes,
        path=[plan.grid[at].C for at in args.candidates],
        kernel=_kernel(candidate)
        if validation is None
        else candidate.setting.resolve(encoded, training.weights),
        loss=candidate.setting.loss,
        tol=plan.spec.tol,
        validation=validation,
        competing=validation is not None and plan.searching,
    )


def _kernel(candidate: Candidate) -> Kernel:
    return Kernel(
        candidate.setting.kernel, candidate.gamma, candidate.setting.degree, candidate.setting.coef0
    )


def _advance(context: TaskContext, problem: PathProblem, state: PathState, time_budget: float) -> bool:
    budget = time_budget * (COMPETITION_BUDGET_SHARE if problem.competing else 1)

    def signal(progress: Progress | None) -> Signal:
        if progress is not None:
            context.progress = {"kkt_gap": progress.kkt_gap, "iterations": progress.iterations}
            if context.job_seconds() > budget:
                return Signal.OUT_OF_TIME
        return Signal.PAUSE if context.should_pause() else Signal.GO_ON

    cache_mb = context.store.settings.cache_mb_per_process()
    with _keeper.lend() as workspace:
        return PathRun(problem, state, signal, cache_mb, context.threads, workspace).advance()


def _whole_machine(
    plan: TrainingPlan,
    args: FitArgs,
    training: Examples,
    encoder: Encoder,
    encoded: Encoded,
    state: PathState,
) -> tuple[Any, dict[str, Array]]:
    """For its classes, with their certificates and the rows that are its support vectors."""
    solutions = state.solutions_at(0)
    expansion = Expansion.from_solutions(encoded, _kernel(plan.grid[args.candidates[0]]), solutions)
    machine = KernelMachine(encoder, expansion, Background.fit(encoder, encoded, training.weights))
    fits = [
        Fit(label=plan.labels[label], **asdict(solution.certificate)).as_json()
        for label, solution in zip(args.classes, solutions, strict=True)
    ]
    header = {"machine": machine.description().as_json(), "fits": fits}
    return header, machine.arrays() | {"rows": support_rows(solutions)}


def _saved_machine(context: TaskContext, plan: TrainingPlan, final: Finished) -> tuple[Any, dict[str, Array]]:
    header, arrays = context.load_result(final)
    if "machine" in header:
        return header, arrays
    # A fit that 0.1.0 finished saved only its coefficients.
    training, _ = load_examples(context.store.files, plan.examples)
    args, state = FitArgs.model_validate(final.args), PathState.from_parts(header, arrays)
    return _whole_machine(plan, args, training, *training.encoded(plan.spec.scale), state)
