"""What every kind of machine can do. A machine is all that was fitted: it takes typed columns to margins."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Protocol

from svmq.core.arrays import Array, Floats, Ints, Mask
from svmq.core.data.features import Feature
from svmq.core.data.table import Table
from svmq.core.records import Record


class PredictorRecord(Record):
    """The stored form of a predictor, apart from its arrays. `kind` says which class reads it back."""

    kind: str

    @abstractmethod
    def with_arrays(self, arrays: Mapping[str, Array]) -> "Predictor":
        """Raises InputError unless the arrays are safe for compiled loops."""

    def require_installed(self) -> None:
        """Raise InputError if it needs a plug-in that is absent."""


class Predictor(Protocol):
    """It has one output for two classes, whose margin speaks for the second, and else one for each class.

    A row's margins and contributions have the same bits in any batch and on any number of threads.
    """

    @property
    def features(self) -> tuple[Feature, ...]:
        """The columns that it reads."""

    @property
    def monotonic(self) -> Mapping[str, int]:
        """What it has been proved to obey: 1 for an increasing column, and -1 for a decreasing one."""

    @property
    def outputs(self) -> int: ...

    @property
    def work_per_row(self) -> int:
        """Roughly the multiply-adds in scoring one row, by which a file is cut into shards."""

    @property
    def runs_a_plugin(self) -> bool:
        """If so, nothing can be said of how long it takes."""

    def margins(self, table: Table, threads: int = 1) -> Floats:
        """(rows, outputs). A margin that overflows is not finite."""

    @property
    def reason_names(self) -> tuple[str, ...]:
        """Like all that concerns reasons, it raises TooLargeError if the machine is too large for them."""

    @property
    def reasons_are_exact(self) -> bool: ...

    @property
    def work_per_explained_row(self) -> int: ...

    def contributions(self, table: Table, outputs: Ints, threads: int = 1) -> Floats:
        """(rows, reason names): Shapley values, for each row's own output."""

    def top_contributions(
        self, table: Table, outputs: Ints, signs: Array, count: int, threads: int = 1
    ) -> tuple[Ints, Floats]:
        """Places in `reason_names` and their Shapley values, both (rows, count), for each row's own output.

        They are those that push hardest toward the row's sign, strongest first. -1 and NaN fill the rest.
        """

    def at_best(self, table: Table) -> dict[int, Mask]:
        """By the place of each column that has a direction, the rows that are at its safest end."""

    def count_kept_rows(self, table: Table) -> int:
        """How many of these rows are training rows that the machine itself holds."""

    def scaled(self, factor: float, offsets: Sequence[float] = ()) -> "Predictor":
        """Give one whose margins are `factor` times as large, plus each output's offset if there are any."""

    def record(self) -> PredictorRecord: ...

    def arrays(self) -> dict[str, Array]: ...
