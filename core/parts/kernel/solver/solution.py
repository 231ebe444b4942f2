"""What a fit gives back: progress while it runs, a checkpoint if it pauses, a solution when it ends."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from svmq.core.arrays import Array, Floats


@dataclass(frozen=True)
class Progress:
    iterations: int
    kkt_gap: float


@dataclass(frozen=True)
class Certificate:
    """Proof of how near a solution is to the optimum, computed in float64.

    The optimum lies between `objective`, the dual's value, and `primal_objective`. `worst_violation` is the
    furthest that any row falls short of a margin of 1 or, in regression, lies outside the tube.
    """

    objective: float
    primal_objective: float
    kkt_gap: float
    worst_violation: float
    iterations: int
    converged: bool
    support_vectors: int


@dataclass(frozen=True)
class Solution:
    """The function sum_i coefs[i] K(x_i, x) + bias. In a classifier, coefs[i] is y_i alpha_i.

    `sums` holds K @ coefs at each training row, so that a warm start need not recompute it. Row 0 has the
    values used while optimising, and row 1 those from the float64 check. NaN marks a value not computed.
    """

    coefs: Floats
    bias: float
    certificate: Certificate
    sums: Floats | None = None


@dataclass(frozen=True)
class Checkpoint:
    """All the state of a paused fit: continuing from it gives the same bits as never having paused."""

    arrays: Mapping[str, Array]

    @property
    def progress(self) -> Progress:
        return Progress(self.arrays["iterations"].item(), max(self.arrays["gap"].item(), 0.0))

    def stopped(self) -> Self:
        """Return the same fit marked to move no further, so that continuing only computes the certificate."""
        return type(self)({**self.arrays, "stopping": np.array(True)})

    def to_arrays(self) -> dict[str, Array]:
        return dict(self.arrays)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(dict(arrays))
