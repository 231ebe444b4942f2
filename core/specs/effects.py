"""How a model's risk moves with its columns, as that is stored and shown.

An *effect* is the change in log odds, from the average, if every row had that value and kept its others
(partial dependence; Friedman, 2001). A model without probabilities has it in margins.
"""

from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, model_validator

from svmq.core.records import Finite, Record


class Ticks(Record):
    """The values at which a column was tried: rising `amounts`, then `names`. Each stands for its share."""

    column: str
    amounts: list[Finite]
    names: list[str]
    shares: list[Finite]

    @property
    def count(self) -> int:
        return len(self.amounts) + len(self.names)


class Curve(Ticks):
    """The effect at each tick, for the risky label or for the few classes that the column moves most.

    Of a column's categories, `weaker` were left out for their smaller effects, and `too_rare` were not tried.
    """

    effects: Annotated[dict[str, list[Finite]], Field(min_length=1)]
    weaker: NonNegativeInt = 0
    too_rare: NonNegativeInt = 0

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if {len(line) for line in self.effects.values()} != {self.count}:
            raise ValueError("Every tick needs an effect")
        return self


class Pair(Record):
    """What two columns do together, beyond what each does alone. `strength` is its root mean square."""

    down: Ticks
    across: Ticks
    label: str
    effects: list[list[Finite]]
    strength: Finite

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if list(map(len, self.effects)) != [self.across.count] * self.down.count:
            raise ValueError("Every two ticks need an effect")
        return self


class Effects(Record):
    """The curves are in order of importance, and the pairs in order of strength."""

    curves: list[Curve] = Field(default_factory=list)
    pairs: list[Pair] = Field(default_factory=list)
