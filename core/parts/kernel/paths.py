"""The work of one training task: a path of C values for each of some classes, on one set of rows.

One solver serves them all, so kernel values are shared, and each C starts from the solution before it.
The work can pause at any point and continue in another process.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from svmq.core.arrays import Array, Floats
from svmq.core.compute.memory import Workspace
from svmq.core.data.encoded import Encoded
from svmq.core.errors import NumericalError
from svmq.core.parts.kernel.expansion import Expansion
from svmq.core.parts.kernel.kernels import Kernel
from svmq.core.parts.kernel.solver.solution import Certificate, Checkpoint, Progress, Solution
from svmq.core.parts.trainer import OUT_OF_TIME
from svmq.core.specs.loss import Loss

if TYPE_CHECKING:
    from svmq.core.parts.kernel.solver.solver import Solver

WORK_BETWEEN_PAUSES = 20_000_000_000
# A competing fit is abandoned after the larger of these two iteration limits, which are LIBSVM's.
FEWEST_HOPELESS_ITERATIONS = 10_000_000
HOPELESS_ITERATIONS_PER_ROW = 100


class Signal(Enum):
    GO_ON = auto()
    PAUSE = auto()
    OUT_OF_TIME = auto()


@dataclass(frozen=True)
class PathProblem:
    """What a task must fit. Each row's box constraint is C times its weight.

    A `competing` candidate is dropped if it runs out of time or does not converge. A lone one keeps the
    solution that it has reached.

    An `epsilon` asks for regression: `truth` then holds the numbers to predict, and `classes` has one entry.
    """

    encoded: Encoded
    truth: Array
    weights: Floats
    classes: Sequence[int]
    path: Sequence[float]
    kernel: Kernel
    loss: Loss
    tol: float
    validation: Encoded | None
    competing: bool
    epsilon: float | None = None

    def targets(self, place: int) -> Floats:
        """Return what the solver must fit for the class at this place."""
        if self.epsilon is not None:
            return np.asarray(self.truth, np.float64)
        return np.where(self.truth == self.classes[place], 1.0, -1.0)


@dataclass
class PathState:
    """The results so far, which are also all that a pause must save.

    `outputs[class, C]` holds the validation rows' margins or, with no validation rows, the coefficients and
    the bias. Only the first `alive` values of C are still being fitted, and `failure` says why the rest were
    dropped.
    """

    outputs: Floats
    alive: int
    failure: str | None = None
    certificates: list[list[Certificate]] = field(default_factory=list)
    solutions: list[Solution] = field(default_factory=list)
    paused_fit: Checkpoint | None = None
    scored_rows: int = 0

    @classmethod
    def start(cls, problem: PathProblem) -> Self:
        length = len(problem.encoded) + 1 if problem.validation is None else len(problem.validation)
        return cls(np.zeros((len(problem.classes), len(problem.path), length)), len(problem.path))

    def to_saved(self) -> tuple[dict[str, Any], dict[str, Array]]:
        header = {
            "alive": self.alive,
            "failure": self.failure,
            "certificates": [[asdict(certificate) for certificate in path] for path in self.certificates],
            "solutions": [(solution.bias, asdict(solution.certificate)) for solution in self.solutions],
            "scored_rows": self.scored_rows,
        }
        arrays = {f"coefs_{place}": solution.coefs for place, solution in enumerate(self.solutions)}
        if self.solutions and (sums := self.solutions[-1].sums) is not None:
            arrays[f"sums_{len(self.solutions) - 1}"] = sums
        if self.paused_fit is not None:
            arrays |= {f"fit_{name}": array for name, array in self.paused_fit.to_arrays().items()}
        return header, {"outputs": self.outputs, **arrays}

    @classmethod
    def from_saved(cls, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        fit = {name.removeprefix("fit_"): array for name, array in arrays.items() if name.startswith("fit_")}
        return cls(
            arrays["outputs"],
            header["alive"],
            header["failure"],
            [[Certificate(**certificate) for certificate in path] for path in header["certificates"]],
            [
                Solution(
                    arrays[f"coefs_{place}"], bias, Certificate(**certificate), arrays.get(f"sums_{place}")
                )
                for place, (bias, certificate) in enumerate(header["solutions"])
            ],
            Checkpoint.from_arrays(fit) if fit else None,
            header["scored_rows"],
        )

    def solutions_at(self, place: int) -> list[Solution]:
        """Return each class's solution for one C, from finished work that had no validation rows."""
        return [
            Solution(output[place, :-1], float(output[place, -1]), certificates[place])
            for output, certificates in zip(self.outputs, self.certificates, strict=True)
        ]


@dataclass(frozen=True)
class PathRun:
    """Fits the paths.

    `signal` is asked often whether to go on, to pause or to give up, and `threads` how many cores are free.
    """

    problem: PathProblem
    state: PathState
    signal: Callable[[Progress | None], Signal]
    cache_mb: float
    threads: Callable[[], int]
    workspace: Workspace | None = None

    def advance(self) -> bool:
        """Work on the state until it is finished (True) or told to pause (False)."""
        from svmq.core.parts.kernel.solver.solver import Solver  # Planning a job needs no Numba.

        problem, state = self.problem, self.state
        try:
            solver = Solver(
                problem.encoded,
                problem.kernel,
                cache_mb=self.cache_mb,
                threads=self.threads(),
                workspace=self.workspace,
                spot_check=problem.validation is not None,
            )
        except NumericalError as error:
            self._drop_the_rest(str(error))
            return True
        while len(state.certificates) < len(problem.classes) and state.alive:
            targets = problem.targets(len(state.certificates))
            while len(state.solutions) < state.alive:
                if not self._fit_next(solver, targets) or self.signal(None) is Signal.PAUSE:
                    return False
            if state.solutions and not self._record_outputs():
                return False
            state.certificates.append([solution.certificate for solution in state.solutions])
            state.solutions, state.scored_rows = [], 0
        return True

    def _fit_next(self, solver: "Solver", targets: Floats) -> bool:
        """Fit the next C, starting from the last solution. Return False if told to pause."""
        problem, state = self.problem, self.state
        bounds = problem.path[len(state.solutions)] * problem.weights
        patience = max(FEWEST_HOPELESS_ITERATIONS, HOPELESS_ITERATIONS_PER_ROW * len(targets))
        heard = Signal.GO_ON

        def keep_going(progress: Progress) -> bool:
            nonlocal heard
            solver.use_threads(self.threads())
            hopeless = problem.competing and progress.iterations > patience
            heard = Signal.OUT_OF_TIME if hopeless else self.signal(progress)
            return heard is Signal.GO_ON

        start = state.paused_fit or (state.solutions[-1] if state.solutions else None)
        state.paused_fit = None
        try:
            fit = solver.solve(
                targets,
                bounds,
                loss=problem.loss,
                epsilon=problem.epsilon,
                tol=problem.tol,
                start=start,
                keep_going=keep_going,
            )
            if isinstance(fit, Checkpoint) and heard is Signal.PAUSE:
                state.paused_fit = fit
                return False
            if isinstance(fit, Checkpoint) and not problem.competing:
                fit = solver.conclude(
                    targets, bounds, fit, loss=problem.loss, epsilon=problem.epsilon, tol=problem.tol
                )
        except NumericalError as error:
            self._drop_the_rest(str(error))
            return True
        if isinstance(fit, Checkpoint) and fit.progress.iterations > patience:
            self._drop_the_rest("It was given up: this C, or a smaller one, was far from converging.")
        elif isinstance(fit, Checkpoint):
            self._drop_the_rest(OUT_OF_TIME)
        elif problem.competing and not fit.certificate.converged:
            self._drop_the_rest("It did not converge at this C, or at a smaller one.")
        else:
            state.solutions.append(fit)
        return True

    def _drop_the_rest(self, reason: str) -> None:
        """Give up the current C and all larger ones, since what stops one would stop them too."""
        self.state.alive, self.state.failure = len(self.state.solutions), reason

    def _record_outputs(self) -> bool:
        """Fill in the current class's outputs. Return False if told to pause."""
        problem, state = self.problem, self.state
        outputs = state.outputs[len(state.certificates), : state.alive]
        if problem.validation is None:
            outputs[:] = [np.r_[solution.coefs, solution.bias] for solution in state.solutions]
            return True
        predictor = Expansion.from_solutions(problem.encoded, problem.kernel, state.solutions)
        step = max(1, WORK_BETWEEN_PAUSES // predictor.work_per_row)
        while state.scored_rows < len(problem.validation):
            rows = np.arange(state.scored_rows, min(state.scored_rows + step, len(problem.validation)))
            outputs[:, rows] = predictor.margins(problem.validation.take(rows), self.threads()).T
            state.scored_rows += len(rows)
            if state.scored_rows < len(problem.validation) and self.signal(None) is Signal.PAUSE:
                return False
        if not np.isfinite(outputs).all():
            state.alive, state.failure = 0, "The kernel's values overflow on the validation rows."
        return True
