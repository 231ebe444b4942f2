"""The trainer of the named kernels. One task fits a fold, a kernel choice, some classes and a path of C."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

from svmq.core.compute.keeper import WorkspaceKeeper
from svmq.core.data.encoded import Encoded
from svmq.core.data.examples import Examples
from svmq.core.data.features import Encoder
from svmq.core.errors import InputError
from svmq.core.model.predictor import Predictor
from svmq.core.parts.kernel.expansion import Expansion, support_rows
from svmq.core.parts.kernel.grid import edges_touched, resolve_kernel
from svmq.core.parts.kernel.paths import PathProblem, PathRun, PathState, Signal
from svmq.core.parts.kernel.predictor import KernelPredictor, KernelRecord
from svmq.core.parts.kernel.reasons.background import Background
from svmq.core.parts.kernel.settings import KernelSettings, SmoSettings
from svmq.core.parts.kernel.solver.solution import Certificate, Progress
from svmq.core.parts.settings import Settings
from svmq.core.parts.trainer import FitTask, PartFit, Saved, Trainer
from svmq.core.specs.certificates import Fit

NOT_THE_MEAN = (
    "This loss does not aim at the mean, so the predictions of a skewed target may not add up to its total: "
    "compare predicted with observed, or give --loss squared and no --epsilon."
)

_keeper = WorkspaceKeeper(idle_seconds=3)


class _Rows(NamedTuple):
    """The rows that a kernel is fitted on, with the preprocessing that was fitted on them."""

    examples: Examples
    encoder: Encoder
    encoded: Encoded


class KernelTrainer(Trainer[KernelSettings]):
    def fit(self, task: FitTask[KernelSettings]) -> PartFit:
        """Fit each class at each of the task's values of C, in order.

        Raises InputError if the fit can never succeed, unless it is a search's validation fit, which reports
        the failure in its result.
        """
        examples = task.rows.take(task.training_rows)
        rows = _Rows(examples, *examples.encoded(task.spec.scale))
        problem, resources = _pose(task, rows), task.resources
        state = PathState.from_saved(*saved) if (saved := resources.resume()) else PathState.start(problem)

        def signal(progress: Progress | None) -> Signal:
            if progress is not None:
                resources.report(progress.kkt_gap, progress.iterations)
                if task.is_out_of_time():
                    return Signal.OUT_OF_TIME
            return Signal.PAUSE if resources.should_pause() else Signal.GO_ON

        with _keeper.lend() as workspace:
            run = PathRun(problem, state, signal, resources.cache_mb, lambda: resources.threads, workspace)
            ended = run.advance()
        if not ended:
            resources.pause(*state.to_saved())
        if state.failure is not None and not problem.competing:
            raise InputError(state.failure, state.failure)
        return PartFit(
            saved=_save(task, rows, problem, state) if task.fold is None else None,
            margins=None if task.fold is None else state.outputs[:, : state.alive],
            answered=state.alive,
            failure=state.failure,
            converged=all(certificate.converged for path in state.certificates for certificate in path),
        )

    def load(self, saved: Sequence[Saved]) -> tuple[Predictor, list[Fit]]:
        parts = [KernelRecord(**header["predictor"]).with_arrays(arrays) for header, arrays in saved]
        predictor = KernelPredictor.joined(parts, [arrays["rows"] for _, arrays in saved])
        if saved[0].header["is_counted"]:  # The model would otherwise keep a support vector for each loan.
            predictor = replace(predictor, expansion=predictor.expansion.without_copies())
        return predictor, [Fit(**fit) for header, _ in saved for fit in header["fits"]]

    def shared_work(self, settings: KernelSettings) -> Hashable:
        return settings.choice

    def title(self, settings: KernelSettings, among_others: bool) -> str:
        return title_of(settings) if among_others else ""

    def options_used(self) -> tuple[str, ...]:
        return ("scale",)

    def notes(self, winner: KernelSettings, grid: Sequence[Settings], hurried: bool) -> list[str]:
        notes = edges_touched(winner, [each for each in grid if isinstance(each, KernelSettings)])
        choice = winner.choice
        predicts_the_mean = choice.loss == "squared" and choice.epsilon == 0
        return notes if choice.epsilon is None or predicts_the_mean else [*notes, NOT_THE_MEAN]


def title_of(settings: SmoSettings) -> str:
    params = settings.params()
    return settings.choice.kernel + (f" gamma {settings.gamma:.3g}" if "gamma" in params else "")


def _pose(task: FitTask[KernelSettings], rows: _Rows) -> PathProblem:
    """Set up the problem. A fold derives its own gamma, and the final fit uses the candidate's stated one."""
    first, examples = task.settings[0], rows.examples
    kernel, validation = first.choice.with_gamma(first.gamma), None
    if task.fold is not None:
        kernel = resolve_kernel(first.choice, rows.encoded, examples.weights)
        validation = rows.encoder.encode(task.rows.take(task.rows.held_out(task.fold)).table)
    problem = PathProblem(
        encoded=rows.encoded,
        truth=examples.truth,
        weights=examples.weights * examples.class_weights(task.spec.class_weight)[examples.truth],
        classes=task.classes,
        path=[each.C for each in task.settings],
        kernel=kernel,
        loss=first.choice.loss,
        tol=task.spec.tol,
        validation=validation,
        competing=task.is_competing,
    )
    if (link := task.target.link("identity")) is None:
        return problem
    # The link's targets have no unit, so it is divided out of all that has one. The optimum is the same.
    assert examples.numbers is not None
    assert first.choice.epsilon is not None
    return replace(
        problem,
        truth=link.targets(examples.numbers),
        path=[c / link.unit if problem.loss == "hinge" else c for c in problem.path],
        epsilon=first.choice.epsilon / link.unit,
    )


def _certify(task: FitTask[KernelSettings], output: int, found: Certificate) -> Fit:
    """Give a regression's objectives and violation in the target's own unit. The gap stays beside `tol`."""
    unit = link.unit if (link := task.target.link("identity")) else 1.0
    found = replace(
        found,
        objective=found.objective * unit**2,
        primal_objective=found.primal_objective * unit**2,
        worst_violation=found.worst_violation * unit,
    )
    return Fit(label=task.target.output_name(output), **asdict(found))


def _save(task: FitTask[KernelSettings], rows: _Rows, problem: PathProblem, state: PathState) -> Saved:
    """Keep the predictor for these classes, their certificates, and the rows that are support vectors."""
    solutions = state.solutions_at(0)
    expansion = Expansion.from_solutions(rows.encoded, problem.kernel, solutions)
    background = Background.fit(rows.encoder, rows.encoded, rows.examples.weights)
    predictor = KernelPredictor(rows.encoder, expansion, background)
    fits = [
        _certify(task, output, solution.certificate).as_json()
        for output, solution in zip(task.classes, solutions, strict=True)
    ]
    header = {"predictor": predictor.record().as_json(), "fits": fits, "is_counted": task.is_counted}
    return Saved(header, predictor.arrays() | {"rows": support_rows(solutions)})
