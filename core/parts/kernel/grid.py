"""The hyperparameter grid of the named kernels: the kernels, losses, gammas, degrees, epsilons and Cs."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TypeVar

from svmq.core.arrays import Floats
from svmq.core.data.encoded import Encoded
from svmq.core.data.examples import are_counts
from svmq.core.errors import UsageError
from svmq.core.limits import MAX_CANDIDATES
from svmq.core.parts.kernel.distances import mean_distance
from svmq.core.parts.kernel.kernels import Kernel, is_a_kernel
from svmq.core.parts.kernel.settings import DEFAULT_DEGREE, KernelChoice, KernelSettings, uses
from svmq.core.specs.jobs import FitSpec, SearchSpec
from svmq.core.specs.loss import Loss

DEFAULT_LOSS: Loss = "squared"
DEFAULT_C = {"hinge": 1.0, "squared": 0.25}
# These are shares of a regression target's standard deviation. Only with an epsilon of 0 does the squared
# loss predict the mean of a skewed target.
DEFAULT_EPSILON = {"hinge": 0.1, "squared": 0.0}
SEARCH_C_FACTORS = (0.25, 1.0, 4.0, 16.0)
SEARCH_GAMMA_FACTORS = (0.25, 0.5, 1.0, 2.0, 4.0)
# At the usual gamma the sigmoid is so far from positive semi-definite that a regression runs wild.
SIGMOID_REGRESSION_GAMMA_FACTOR = 0.05
_ENDS_OF_THE_RANGE = (("C", math.inf), ("degree", 1), ("epsilon", 0))

T = TypeVar("T")


def resolve_kernel(choice: KernelChoice, encoded: Encoded, weights: Floats) -> Kernel:
    return choice.with_gamma(
        choice.gamma or choice.gamma_factor * natural_gamma(choice.kernel, encoded, weights)
    )


def natural_gamma(kernel: str, encoded: Encoded, weights: Floats) -> float:
    """Return the gamma that suits the data's spread.

    Except for the Laplacian, it is scikit-learn's "scale".
    """
    if kernel == "linear":
        return 1.0
    if kernel == "laplacian":
        spread = mean_distance(encoded, 1, weights)
    else:
        spread = mean_distance(encoded, 2, weights) / 2
    return 1 / spread if 0 < spread < math.inf else 1.0


def list_choices(
    spec: FitSpec, classes: int = 2, mean_weight: float = 1.0, unit: float = 1.0
) -> list[tuple[KernelChoice, list[float]]]:
    """List each kernel choice in the grid with its path of rising C values.

    A regression's defaults follow `unit`, the standard deviation of its target.
    """
    searching = isinstance(spec, SearchSpec)
    axes = []
    weight_unit = 1.0 if are_counts(mean_weight) else mean_weight  # Weights multiply C.
    for kernel, loss in _kernels_and_losses(spec):
        gammas: list[dict[str, float]] = [{}]
        if uses(kernel, "gamma"):
            factors: Sequence[float] = SEARCH_GAMMA_FACTORS if searching else (1.0,)
            if kernel == "sigmoid" and spec.task == "regression":
                factors = tuple(SIGMOID_REGRESSION_GAMMA_FACTOR * factor for factor in factors)
            gammas = [{"gamma": g} for g in sorted(set(spec.gamma))] or [{"gamma_factor": f} for f in factors]
        degrees = _distinct(spec.degree if uses(kernel, "degree") else (), DEFAULT_DEGREE)
        # In one-vs-rest, each class has about 1 / classes of the weight. Scale C so that it counts as much as
        # a class of a binary problem, which has half.
        usual = DEFAULT_C[loss] * classes / 2 / weight_unit
        epsilons: list[float | None] = [None]
        if spec.task == "regression":
            epsilons = [*sorted(set(spec.epsilon))] or [_two_digits(DEFAULT_EPSILON[loss] * unit)]
            usual *= _two_digits(unit) if loss == "hinge" else 1
        path = sorted(set(spec.C)) or [usual * f for f in (SEARCH_C_FACTORS if searching else (1,))]
        axes.append((kernel, loss, gammas, degrees, epsilons, path))
    size = sum(
        len(gammas) * len(degrees) * len(epsilons) * len(path)
        for _, _, gammas, degrees, epsilons, path in axes
    )
    refuse_oversized_grid(size)
    return [
        (
            KernelChoice(kernel=kernel, loss=loss, degree=degree, coef0=spec.coef0, epsilon=epsilon, **gamma),
            path,
        )
        for kernel, loss, gammas, degrees, epsilons, path in axes
        for epsilon, degree, gamma in itertools.product(epsilons, degrees, gammas)
    ]


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def refuse_oversized_grid(size: int) -> None:
    if size > MAX_CANDIDATES:
        raise UsageError(f"This grid has {size:,} candidates, and the limit is {MAX_CANDIDATES}.")


def _kernels_and_losses(spec: FitSpec) -> Iterator[tuple[str, Loss]]:
    losses: list[Loss] = [loss for loss in spec.loss if loss in ("hinge", "squared")]
    for kernel in filter(is_a_kernel, dict.fromkeys(spec.kernel)):
        # The sigmoid is not positive semi-definite, which can leave the squared hinge with no optimum.
        # Whoever names an epsilon expects LIBSVM's epsilon-SVR.
        usual: Loss = "hinge" if kernel == "sigmoid" or spec.epsilon else DEFAULT_LOSS
        yield from ((kernel, loss) for loss in _distinct(losses, usual))


def _distinct(values: Sequence[T], default: T) -> list[T]:
    return list(dict.fromkeys(values)) or [default]


def list_kernel_settings(
    spec: FitSpec, encoded: Encoded, weights: Floats, classes: int = 2, unit: float = 1.0
) -> list[KernelSettings]:
    choices = list_choices(spec, classes, float(weights.mean()), unit)
    derived = {choice.kernel for choice, _ in choices if choice.gamma is None}
    natural = {kernel: natural_gamma(kernel, encoded, weights) for kernel in derived}
    return [
        KernelSettings(choice=choice, C=c, gamma=choice.gamma or choice.gamma_factor * natural[choice.kernel])
        for choice, path in choices
        for c in path
    ]


def edges_touched(winner: KernelSettings, grid: Sequence[KernelSettings]) -> list[str]:
    """Return a note for each hyperparameter whose best value may lie outside the grid."""
    chosen = winner.params()
    peers = [
        c.params() for c in grid if (c.choice.kernel, c.choice.loss) == (chosen["kernel"], chosen["loss"])
    ]
    notes = []
    for axis in ("C", "gamma", "degree", "epsilon"):
        values = sorted({float(peer[axis]) for peer in peers if axis in peer})
        if len(values) < 2 or (axis, value := float(chosen[axis])) in _ENDS_OF_THE_RANGE:
            continue
        if value in (values[0], values[-1]):
            end, further = ("smallest", "smaller") if value == values[0] else ("largest", "larger")
            notes.append(
                f"The winner lies on the grid's edge, at its {end} {axis} ({value:.4g}): try {further} ones."
            )
    return notes
