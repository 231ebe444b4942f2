"""A benchmark: an existing score that is compared with a model, and is never one of its features."""

from typing import Literal, NamedTuple, Self, TypeAlias

from svmq.core.arrays import Floats, Ints
from svmq.core.records import Record

Direction: TypeAlias = Literal["riskier", "safer"]


class BenchmarkColumn(Record):
    """Says how a benchmark is read. If it `is_graded` it holds grades such as B or B3, and not numbers.

    A row with one of the `special` values has no score.
    """

    name: str
    is_graded: bool = False
    special: tuple[float, ...] = ()


class BenchmarkScores(NamedTuple):
    """Some rows' `values` of the benchmark in a `column`, which are NaN where a row has none.

    `higher_is` is None for a regression, and where the rows cannot tell.
    """

    column: str
    values: Floats
    higher_is: Direction | None

    def take(self, rows: Ints) -> Self:
        return self._replace(values=self.values[rows])
