"""The settings of a kernel SVM, and how reports describe them."""

from typing import TYPE_CHECKING, Annotated, Literal

from svmq.core.parts.settings import Settings, Solved, certified
from svmq.core.records import OMITTED, Json, Penalty, Record
from svmq.core.specs.description import Certificate, PartDescription
from svmq.core.specs.loss import LOSS_NAMES, Loss

if TYPE_CHECKING:
    from svmq.core.parts.kernel.kernels import Kernel

DEFAULT_DEGREE = 3
_TUBE_LOSS_NAMES = {"hinge": "epsilon-insensitive loss", "squared": "squared epsilon-insensitive loss"}


class KernelChoice(Record):
    """A choice is everything about a fit but C. Fits that make the same choice share their kernel values.

    If `gamma` is None, the fit uses `gamma_factor` times the `natural_gamma` of its training rows. Only a
    regression has an `epsilon`. That is in the target's own unit, and so is C under the hinge, as in LIBSVM.
    """

    kernel: str
    loss: Loss
    gamma: float | None = None
    gamma_factor: float = 1.0
    degree: int = DEFAULT_DEGREE
    coef0: float = 0.0
    epsilon: Annotated[float | None, OMITTED] = None

    def describe_loss(self) -> list[str]:
        if self.epsilon is None:
            return [LOSS_NAMES[self.loss]]
        if self.epsilon == 0:
            return ["absolute error" if self.loss == "hinge" else "squared error"]
        return [_TUBE_LOSS_NAMES[self.loss], f"epsilon {self.epsilon:g}"]

    def with_gamma(self, gamma: float) -> "Kernel":
        # It is imported here so that showing a result does not load NumPy.
        from svmq.core.parts.kernel.kernels import Kernel

        return Kernel(self.kernel, gamma, self.degree, self.coef0)


class SmoSettings(Settings):
    """The settings of any part that the SMO solver fits.

    `gamma` is the resolved value, computed on all the training rows or, if there are very many, a sample.
    """

    choice: KernelChoice
    C: Penalty
    gamma: float

    def describe(self) -> PartDescription:
        choice, kernel = self.choice, self.choice.kernel
        shape = {"degree": choice.degree, "coef0": choice.coef0}
        resembled = "the training rows of each class" if choice.epsilon is None else "each training row"
        return PartDescription(
            name=f"the {kernel} kernel",
            how_it_works=(
                "The linear kernel gives each column one weight, and adds up the weighted values."
                if kernel == "linear"
                else f"The kernel scores a row by how much it resembles {resembled}."
            ),
            choices=[
                *choice.describe_loss(),
                *(f"{name} {value:g}" for name, value in shape.items() if uses(kernel, name)),
            ],
            numbers={"C": self.C} | ({"gamma": self.gamma} if uses(kernel, "gamma") else {}),
        )

    def certify(self, solved: Solved) -> Certificate:
        bounds = (
            "The sigmoid kernel's problem need not be convex, so the objectives may not bound the optimum."
            if self.choice.kernel == "sigmoid"
            else "The optimum lies between the dual and primal objectives."
        )
        unit, fault = "", "falls short of a margin of 1"
        if self.choice.epsilon is not None:
            unit, fault = " of the target's standard deviation", "is missed by, beyond epsilon"
        return Certificate(
            gap_name="KKT gap",
            rule=(
                f"A fit has converged when its KKT gap is below {solved.tol:g}{unit}. {bounds} "
                f"The worst violation is the furthest that any training row {fault}."
            ),
            headings=(
                "Dual objective",
                "Primal objective",
                "Worst violation",
                "Support vectors",
                "Iterations",
            ),
            classes=[
                certified(
                    fit,
                    fit.objective,
                    fit.primal_objective,
                    fit.worst_violation and float(f"{fit.worst_violation:.4g}"),
                    fit.support_vectors,
                    fit.iterations,
                )
                for fit in solved.fits
            ],
            size=f"{solved.fits[0].support_vectors:,} support vectors",
        )

    def params(self) -> Json:
        choice = self.choice
        params = {"kernel": choice.kernel, "C": self.as_json()["C"], "loss": choice.loss}
        params |= {} if choice.epsilon is None else {"epsilon": choice.epsilon}
        optional = {"gamma": self.gamma, "degree": choice.degree, "coef0": choice.coef0}
        return params | {name: value for name, value in optional.items() if uses(choice.kernel, name)}

    def complexity(self) -> tuple[float, ...]:
        kernel = self.choice.kernel
        degree = self.choice.degree if uses(kernel, "degree") else 0
        return kernel != "linear", degree, self.C, self.gamma, -(self.choice.epsilon or 0)


class KernelSettings(SmoSettings):
    kind: Literal["kernel"] = "kernel"


def uses(kernel: str, parameter: str) -> bool:
    used = {"linear": (), "laplacian": ("gamma",), "rbf": ("gamma",), "sigmoid": ("gamma", "coef0")}
    return parameter in used.get(kernel, (parameter,))
