"""Pausing in the middle of a round of solving.

A round is deterministic, and nearly all its time goes on passes over the rows. A paused round therefore saves
only what those passes returned. It continues by starting again, and replaying them without reading a row.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from svmq.core.arrays import Array, Floats
from svmq.core.parts.tables.descent import Measure


class PausedError(Exception):
    """Ends a round early. Its `Passes` have all that is needed to continue."""


@dataclass
class Passes:
    """The loss and gradient that each pass of one round found. A `hurried` round takes fewer steps."""

    hurried: bool = False
    found: list[tuple[float, Floats]] = field(default_factory=list)

    def replaying(self, measure: Measure, should_pause: Callable[[], bool]) -> Measure:
        """Return a measure that repeats the known results, and then makes at least one new pass."""
        known, earlier = iter(list(self.found)), len(self.found)

        def replay_or_measure(coefs: Floats) -> tuple[float, Floats]:
            if result := next(known, None):
                return result
            if len(self.found) > earlier and should_pause():
                raise PausedError
            self.found.append(measure(coefs))
            return self.found[-1]

        return replay_or_measure

    def to_arrays(self) -> dict[str, Array]:
        losses, gradients = zip(*self.found, strict=True)
        return {
            "hurried": np.array([self.hurried], np.uint8),
            "losses": np.array(losses),
            "gradients": np.array(gradients),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self | None:
        if "losses" not in arrays:
            return None
        return cls(
            bool(arrays["hurried"][0]), list(zip(arrays["losses"].tolist(), arrays["gradients"], strict=True))
        )
