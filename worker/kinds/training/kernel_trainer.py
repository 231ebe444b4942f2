"""Fitting kernel machines. A task is a fold, a kernel setting, a group of classes and a path of C."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, cast

from svmq.core.arrays import Array, Floats
from svmq.core.data.encoded import Encoded
from svmq.core.data.examples import Examples
from svmq.core.data.features import Encoder
from svmq.core.model.machine import Machine
from svmq.core.specs.evidence import Fit
from svmq.core.svm.expansion import Expansion, support_rows
from svmq.core.svm.grid import Candidate
from svmq.core.svm.kernels import Kernel
from svmq.core.svm.machine import KernelDescription, KernelMachine
from svmq.core.svm.paths import PathProblem, PathRun, PathState, Signal
from svmq.core.svm.reasons.background import Background
from svmq.core.svm.solver.solution import Progress
from svmq.store.ledger.outcomes import Done, JobRefused, NewTask, Outcome
from svmq.store.storage.example_files import StoredExamples
from svmq.worker.context import TaskContext
from svmq.worker.kinds.training.fit_tasks import cut_into_tasks, finished_fits, is_competing, is_out_of_time
from svmq.worker.kinds.training.plan import FitArgs, FitResult, TrainingPlan
from svmq.worker.kinds.training.validation import provisional_scores
from svmq.worker.kinds.training.workspace import WorkspaceKeeper

_keeper = WorkspaceKeeper(idle_seconds=3)


@dataclass(frozen=True)
class KernelRows:
    """What a kernel is fitted on. `population` are the weights by which they stand for all training rows."""

    examples: Examples
    encoder: Encoder
    population: Floats
    tol: float

    @cached_property
    def encoded(self) -> Encoded:
        return self.encoder.encode(self.examples.table)


class KernelTrainer:
    """trainers.py says what each method means."""

    def tasks(
        self, plan: TrainingPlan, folds: Sequence[int | None], candidates: Sequence[int]
    ) -> list[NewTask]:
        """Setting by setting, so that a leaderboard fills with whole results."""
        tasks = []
        for _, group in itertools.groupby(candidates, lambda at: self._candidate(plan, at).setting):
            path = list(group)
            params = self._candidate(plan, path[0]).params()
            doing = params["kernel"] + (f" gamma {params['gamma']:.3g}" if "gamma" in params else "")
            tasks += cut_into_tasks(
                plan, folds, path, self._count_rows(plan), doing if len(plan.grid) > 1 else ""
            )
        return tasks

    def fit(self, context: TaskContext, plan: TrainingPlan, args: FitArgs, stored: StoredExamples) -> Outcome:
        rows = self._rows(context, plan, args, stored)
        held_out = None if args.fold is None else stored.take(stored.held_out(args.fold))
        problem = self._pose(plan, args, rows, rows.encoder.encode(held_out.table) if held_out else None)
        saved = context.resume()
        state = PathState.from_parts(*saved) if saved else PathState.start(problem)
        if not _advance(context, plan, args, problem, state):
            return context.pause(*state.to_parts())
        if state.failure is not None and not problem.competing:
            return JobRefused(state.failure)
        left = state.to_parts() if held_out else self._whole_machine(plan, args, rows, state)
        by_candidate = list(zip(*state.certificates, strict=False))
        result = FitResult(
            file=context.save(*left),
            alive=state.alive,
            failure=state.failure,
            converged=all(certificate.converged for path in state.certificates for certificate in path),
            provisional=[]
            if args.fold is None
            else self._provisional(plan, state.outputs[:, : state.alive], stored, args.fold),
            support_vectors=[sum(each.support_vectors for each in its) for its in by_candidate],
        )
        return Done(result.as_json())

    def machine(self, context: TaskContext, plan: TrainingPlan, candidate: int) -> tuple[Machine, list[Fit]]:
        return self._kernel_machine(context, plan, candidate)

    def _candidate(self, plan: TrainingPlan, at: int) -> Candidate:
        return cast(Candidate, plan.grid[at])

    def _count_rows(self, plan: TrainingPlan) -> int:
        return plan.rows

    def _rows(
        self, context: TaskContext, plan: TrainingPlan, args: FitArgs, stored: StoredExamples
    ) -> KernelRows:
        examples = stored.take(stored.folds.training_rows(args.fold))
        encoder = Encoder.fit(examples.table, examples.weights, plan.spec.scale)
        return KernelRows(examples, encoder, examples.weights, plan.spec.tol)

    def _provisional(
        self, plan: TrainingPlan, outputs: Floats, stored: StoredExamples, fold: int
    ) -> list[float]:
        return provisional_scores(plan, outputs, stored, fold)

    def _pose(
        self, plan: TrainingPlan, args: FitArgs, rows: KernelRows, validation: Encoded | None
    ) -> PathProblem:
        """A fold finds its own gamma. The fit on all rows takes the one that its candidate is known by."""
        candidate, examples = self._candidate(plan, args.candidates[0]), rows.examples
        return PathProblem(
            encoded=rows.encoded,
            truth=examples.truth,
            weights=examples.weights * examples.class_weights(plan.spec.class_weight)[examples.truth],
            classes=args.classes,
            path=[self._candidate(plan, at).C for at in args.candidates],
            kernel=_kernel(candidate)
            if validation is None
            else candidate.setting.resolve(rows.encoded, examples.weights),
            loss=candidate.setting.loss,
            tol=rows.tol,
            validation=validation,
            competing=is_competing(plan, args),
        )

    def _whole_machine(
        self, plan: TrainingPlan, args: FitArgs, rows: KernelRows, state: PathState
    ) -> tuple[Any, dict[str, Array]]:
        """For its classes, with their certificates and the rows that are its support vectors."""
        solutions, kernel = state.solutions_at(0), _kernel(self._candidate(plan, args.candidates[0]))
        expansion = Expansion.from_solutions(rows.encoded, kernel, solutions)
        machine = KernelMachine(
            rows.encoder, expansion, Background.fit(rows.encoder, rows.encoded, rows.population)
        )
        fits = [
            Fit(label=plan.labels[label], **asdict(solution.certificate)).as_json()
            for label, solution in zip(args.classes, solutions, strict=True)
        ]
        header = {"machine": machine.description().as_json(), "fits": fits}
        return header, machine.arrays() | {"rows": support_rows(solutions)}

    def _kernel_machine(
        self, context: TaskContext, plan: TrainingPlan, candidate: int
    ) -> tuple[KernelMachine, list[Fit]]:
        saved: list[tuple[Any, Mapping[str, Array]]] = []
        for final in finished_fits(context, candidate, None):
            header, arrays = context.load_result(final)
            if "machine" not in header:  # A fit that 0.1.0 finished saved only its coefficients.
                args, stored = (
                    FitArgs.model_validate(final.args),
                    StoredExamples(context.store.files, plan.examples),
                )
                rows, state = self._rows(context, plan, args, stored), PathState.from_parts(header, arrays)
                header, arrays = self._whole_machine(plan, args, rows, state)
            saved.append((header, arrays))
        parts = [KernelDescription(**header["machine"]).with_arrays(arrays) for header, arrays in saved]
        machine = KernelMachine.joined(parts, [arrays["rows"] for _, arrays in saved])
        if plan.is_counted:  # The model would otherwise keep a support vector for each loan.
            machine = replace(machine, expansion=machine.expansion.without_copies())
        return machine, [Fit(**fit) for header, _ in saved for fit in header["fits"]]


def _kernel(candidate: Candidate) -> Kernel:
    return Kernel(
        candidate.setting.kernel, candidate.gamma, candidate.setting.degree, candidate.setting.coef0
    )


def _advance(
    context: TaskContext, plan: TrainingPlan, args: FitArgs, problem: PathProblem, state: PathState
) -> bool:
    def signal(progress: Progress | None) -> Signal:
        if progress is not None:
            context.progress = {"kkt_gap": progress.kkt_gap, "iterations": progress.iterations}
            if is_out_of_time(context, plan, args):
                return Signal.OUT_OF_TIME
        return Signal.PAUSE if context.should_pause() else Signal.GO_ON

    cache_mb = context.store.settings.cache_mb_per_process()
    with _keeper.lend() as workspace:
        return PathRun(problem, state, signal, cache_mb, context.threads, workspace).advance()
