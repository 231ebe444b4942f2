"""How a model's risk moves with its columns, as that is stored and shown.

An *effect* is the change in log odds, from the average, if every row had that value and kept its others
(partial dependence; Friedman, 2001). A model without probabilities has it in margins.
"""

from svmq.core.records import Finite, Record


class Ticks(Record):
    """The values at which a column was tried: rising `amounts`, then `names`. Each stands for its share."""

    column: str
    amounts: list[Finite]
    names: list[str]
    shares: list[Finite]


class Curve(Ticks):
    """The effect at each tick, for the risky label or for the few classes that the column moves most."""

    effects: dict[str, list[Finite]]


class Pair(Record):
    """What two columns do together, beyond what each does alone. `strength` is its root mean square."""

    down: Ticks
    across: Ticks
    label: str
    effects: list[list[Finite]]
    strength: Finite


class Effects(Record):
    """The curves are in order of importance, and the pairs of strength."""

    curves: list[Curve]
    pairs: list[Pair]
