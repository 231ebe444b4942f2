"""The settings of a kernel SVM, and how reports describe them."""

from typing import TYPE_CHECKING, Literal

from svmq.core.parts.settings import Settings, Solved, certified
from svmq.core.records import Json, Penalty, Record
from svmq.core.specs.description import Certificate, PartDescription
from svmq.core.specs.loss import LOSS_NAMES, Loss

if TYPE_CHECKING:
    from svmq.core.parts.kernel.kernels import Kernel

DEFAULT_DEGREE = 3


class KernelChoice(Record):
    """A choice is everything about a fit but C. Fits that make the same choice share their kernel values.

    If `gamma` is None, the fit uses `gamma_factor` times the `natural_gamma` of its training rows.
    """

    kernel: str
    loss: Loss
    gamma: float | None = None
    gamma_factor: float = 1.0
    degree: int = DEFAULT_DEGREE
    coef0: float = 0.0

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
        return PartDescription(
            name=f"the {kernel} kernel",
            how_it_works=(
                "The linear kernel gives each column one weight, and adds up the weighted values."
                if kernel == "linear"
                else "The kernel scores a row by how much it resembles the training rows of each class."
            ),
            choices=[
                LOSS_NAMES[choice.loss],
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
        return Certificate(
            gap_name="KKT gap",
            rule=(
                f"A fit has converged when its KKT gap is below {solved.tol:g}. {bounds} "
                "The worst violation is the furthest that any training row falls short of a margin of 1."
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
        optional = {"gamma": self.gamma, "degree": choice.degree, "coef0": choice.coef0}
        return params | {name: value for name, value in optional.items() if uses(choice.kernel, name)}

    def complexity(self) -> tuple[float, ...]:
        kernel = self.choice.kernel
        return kernel != "linear", self.choice.degree if uses(kernel, "degree") else 0, self.C, self.gamma


class KernelSettings(SmoSettings):
    kind: Literal["kernel"] = "kernel"


def uses(kernel: str, parameter: str) -> bool:
    used = {"linear": (), "laplacian": ("gamma",), "rbf": ("gamma",), "sigmoid": ("gamma", "coef0")}
    return parameter in used.get(kernel, (parameter,))
