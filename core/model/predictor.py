"""What every predictor can do. A predictor is all that was fitted: it takes typed columns to margins."""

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
        """Rebuild the predictor. Raises InputError unless the arrays are safe for compiled loops."""

    def require_installed(self) -> None:
        """Raise InputError if the predictor needs a plug-in that is not installed."""


class Predictor(Protocol):
    """A predictor has one output per class, except that a binary one has a single output, for class 1.

    A row's margins and contributions have the same bits in any batch and on any number of threads.
    `SimplePredictor` in core/parts/simple.py has defaults for most members.
    """

    @property
    def features(self) -> tuple[Feature, ...]:
        """List the columns that it reads."""

    @property
    def monotonic(self) -> Mapping[str, int]:
        """Give its proven monotonic constraints: 1 for an increasing column, and -1 for a decreasing one."""

    @property
    def outputs(self) -> int: ...

    @property
    def work_per_row(self) -> int:
        """Estimate the multiply-adds needed to score one row. Shard sizes are based on this."""

    @property
    def runs_a_plugin(self) -> bool:
        """Say whether it calls a plug-in whose running time cannot be estimated."""

    def margins(self, table: Table, threads: int = 1) -> Floats:
        """Give margins of the shape (rows, outputs). A margin that overflows is not finite."""

    @property
    def reason_names(self) -> tuple[str, ...]:
        """Name what a reason can cite.

        This and the other reason methods raise TooLargeError if the predictor is too large to explain.
        """

    @property
    def reasons_are_exact(self) -> bool: ...

    @property
    def work_per_explained_row(self) -> int: ...

    def contributions(self, table: Table, outputs: Ints, threads: int = 1) -> Floats:
        """Give the Shapley values for each row's own output, of the shape (rows, reason names)."""

    def top_contributions(
        self, table: Table, outputs: Ints, signs: Array, count: int, threads: int = 1
    ) -> tuple[Ints, Floats]:
        """Give each row's strongest reasons, as positions in `reason_names` and their Shapley values.

        Both have the shape (rows, count). The reasons that push hardest toward the row's sign come first, and
        unused places have -1 and NaN.
        """

    def at_best(self, table: Table) -> dict[int, Mask]:
        """For each column with a monotonic constraint, by position, mark the rows at its safest end."""

    def count_kept_rows(self, table: Table) -> int:
        """Count the rows of `table` that the predictor stores, for example as support vectors."""

    def scaled(self, factor: float, offsets: Sequence[float] = ()) -> "Predictor":
        """Return a copy whose margins are multiplied by `factor`, plus each output's offset if given."""

    def record(self) -> PredictorRecord: ...

    def arrays(self) -> dict[str, Array]: ...
