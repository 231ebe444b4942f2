"""What is chosen for one fold before its model is fitted."""

from pydantic import Field

from svmq.core.parts.tables.bins import Binner
from svmq.core.records import Record
from svmq.core.specs.scorecards import DroppedColumn


class Narrowed(Record):
    """The `binner` has the columns that were kept, with their bins.

    `shapes` has, for a number, 1 or -1 at each edge: whether risk may rise or fall there. A fold has its
    held-out `figures` by the number of columns, and the choice on all rows says why columns were `dropped`.
    """

    binner: Binner
    shapes: dict[str, tuple[int, ...]] = Field(default_factory=dict)
    figures: dict[int, float] = Field(default_factory=dict)
    dropped: tuple[DroppedColumn, ...] = ()
