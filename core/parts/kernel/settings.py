"""What can be chosen about a fit with a named kernel."""

from typing import Literal

from svmq.core.parts.kernel.kernels import Kernel
from svmq.core.parts.settings import Settings
from svmq.core.records import Json, Penalty, Record
from svmq.core.specs.loss import Loss

DEFAULT_DEGREE = 3


class KernelChoice(Record):
    """Everything about a fit but C. Fits that make the same choice share their kernel values.

    With no gamma of its own, it takes `gamma_factor` times the one that suits the rows it is fitted on.
    """

    kernel: str
    loss: Loss
    gamma: float | None = None
    gamma_factor: float = 1.0
    degree: int = DEFAULT_DEGREE
    coef0: float = 0.0

    def with_gamma(self, gamma: float) -> Kernel:
        return Kernel(self.kernel, gamma, self.degree, self.coef0)


class SmoSettings(Settings):
    """The settings of any part that the SMO solver fits.

    `gamma` is what the choice comes to on all the training rows, or on a sample of very many.
    """

    choice: KernelChoice
    C: Penalty
    gamma: float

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
