"""A stronger preconditioner for very many rows: the whole Hessian of a sample.

Conjugate gradients invert it roughly. Each of their steps is a pass over the sample, and all of them together
cost less than one pass over the rows, of which the solver then needs far fewer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.parts.tables.curvature import Curvature, Inverse
from svmq.core.parts.tables.objective import Rows
from svmq.core.parts.tables.space import Space

FEWEST_INNER_STEPS, MOST_INNER_STEPS = 3, 20
# A sample shows no curvature in the bins that it missed, so this share of the diagonal is added to it.
DAMPING = 0.01


@dataclass(frozen=True)
class SampledNewton:
    """The Hessian is `curve` plus `diagonal`, and `rough` preconditions the conjugate gradients."""

    curve: Callable[[Floats], Floats]
    diagonal: Floats
    rough: Inverse
    steps: int

    @classmethod
    def of(
        cls,
        space: Space,
        sample: Rows,
        curvatures: Floats,
        estimate: Curvature,
        variances: Floats,
        steps: int,
    ) -> Self:
        diagonal = 1 / variances + DAMPING * estimate.own
        curve = partial(sample.hessian_times, space, curvatures)
        return cls(curve, diagonal, estimate.inverse(1 / diagonal), min(steps, MOST_INNER_STEPS))

    def times(self, vector: Floats) -> Floats:
        solved, left, direction, before = np.zeros_like(vector), vector.copy(), np.zeros_like(vector), 1.0
        for _ in range(self.steps):
            guess = self.rough.times(left)
            if (size := float(left @ guess)) <= 0:
                break
            direction, before = guess + size / before * direction, size
            moved = self._hessian_times(direction)
            length = size / (direction @ moved)
            solved += length * direction
            left -= length * moved
        return solved

    def scale(self, step: Floats, turn: Floats) -> float:
        return min(1.0, float(step @ self._hessian_times(step) / (step @ turn)))

    def _hessian_times(self, vector: Floats) -> Floats:
        return self.curve(vector) + self.diagonal * vector
