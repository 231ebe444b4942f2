"""Which kernel a fit uses, with its parameters."""

from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points
from typing import Protocol

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.errors import NumericalError, UsageError

BUILT_IN = ("laplacian", "rbf", "linear", "poly", "sigmoid")
# The other names that --kernel takes, which no plug-in can have.
AUTO, ADDITIVE = "auto", "additive"
PLUG_IN_GROUP = "svmq.kernels"


class KernelFunction(Protocol):
    """Maps m rows and n rows to the (m, n) matrix of their kernel values."""

    def __call__(self, left: Floats, right: Floats, /) -> Floats: ...


@dataclass(frozen=True)
class Kernel:
    """A similarity K(x, z). Any name but these is a plug-in's.

    laplacian   exp(-gamma |x - z|_1)
    rbf         exp(-gamma |x - z|_2^2)
    linear      x.z
    poly        (gamma x.z + coef0)^degree
    sigmoid     tanh(gamma x.z + coef0)
    """

    name: str
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    @property
    def is_built_in(self) -> bool:
        return self.name in BUILT_IN

    @property
    def is_radial(self) -> bool:
        """A radial kernel decays with distance, and so lies between 0 and 1."""
        return self.name in ("laplacian", "rbf")

    def load_plug_in(self) -> KernelFunction:
        for entry in entry_points(group=PLUG_IN_GROUP, name=self.name):
            return partial(entry.load(), gamma=self.gamma, degree=self.degree, coef0=self.coef0)
        raise UsageError(f'No kernel is named "{self.name}". Choose from {", ".join(kernel_names())}.')


def kernel_names() -> list[str]:
    """List the built-in kernels and then the installed plug-ins, without loading any."""
    return [*BUILT_IN, *sorted(entry_points(group=PLUG_IN_GROUP).names - {*BUILT_IN, AUTO, ADDITIVE})]


def is_a_kernel(name: str) -> bool:
    """Say whether `kernel_names` has this name, without the slow search for plug-ins if it can be avoided."""
    return name in BUILT_IN or (name not in (AUTO, ADDITIVE) and name in kernel_names())


def checked_matrix(values: object, shape: tuple[int, int]) -> Floats:
    """Return what a user's kernel gave as a matrix, or raise UsageError if its shape is wrong."""
    matrix = np.asarray(values, np.float64)
    if matrix.shape != shape:
        raise UsageError(f"The kernel returned an array of shape {matrix.shape} where {shape} was expected.")
    return matrix


def refuse_overflow(values: Floats) -> None:
    if not np.isfinite(values).all():
        raise NumericalError(
            "The kernel's values overflow on this data: scale the features, or lower the degree or gamma."
        )
