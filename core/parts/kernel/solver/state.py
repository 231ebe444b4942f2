"""The solver's state, which holds all that the next step depends on and so all that a checkpoint saves."""

from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any, Self

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.parts.kernel.solver.gradient import LazyGradient
from svmq.core.parts.kernel.solver.solution import Checkpoint


class Phase(IntEnum):
    """The phases of a fit, which ascent.py describes."""

    STRETCH = 0
    CLIMB = 1
    CATCH_UP = 2
    CHECK = 3
    DONE = 4


@dataclass
class State:
    coefs: Floats
    gradient: LazyGradient
    checked: LazyGradient  # This is the gradient in float64, as far as checks have needed it.
    phase: int
    in_float64: bool
    narrow_size: int
    # This is the previous round's working set, with the newly added variables at the end.
    chosen: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    defeated: bool = False  # This is set once SMO has given up on a working set.
    review_gap: float = 0.0  # Shrunk variables are brought back early, once the gap falls below this.
    iterations: int = 0
    gap: float = 2.0
    milestone: float = np.inf  # The gap must fall to half of this to count as progress.
    effort_since_milestone: int = 0
    worst_rounding: float = 0.0  # No check has had to correct the gradient by more than this.
    failed_checks: int = 0
    stopping: bool = False

    def to_checkpoint(self) -> Checkpoint:
        arrays: dict[str, Array] = {}
        for name, value in vars(self).items():
            arrays |= value.to_arrays(name) if isinstance(value, LazyGradient) else {name: np.array(value)}
        return Checkpoint(arrays)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        def restore(name: str, kind: object) -> Any:
            if kind is LazyGradient:
                return LazyGradient.from_arrays(name, checkpoint.arrays)
            array = np.array(checkpoint.arrays[name])
            return array.item() if kind in (int, bool, float) else array

        return cls(*(restore(each.name, each.type) for each in fields(cls)))
