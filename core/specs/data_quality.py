"""The data-quality table of a training, as it is stored and shown."""

from typing import Annotated, Literal

from pydantic import Field

from svmq.core.records import OMITTED, Record

ColumnKind = Literal["number", "category", "sparse"]
QualityFlag = Literal["mostly empty", "constant", "nearly constant", "many rare levels", "undeclared code"]
_OMITTED_IF_EMPTY = Field(exclude_if=lambda value: not value)


class ColumnQuality(Record):
    """One candidate column, measured on the sample of training rows. Shares follow the rows' weights.

    `missing` is the share that is empty, and `special` the share with a --special value or a word among
    numbers. `distinct` counts the other values, or a category's levels with the pooled ones as one, and
    `commonest` is the share of all rows that hold the commonest of those. A sparse column has neither.

    A number's `low`, `median` and `high` are its 1st, 50th and 99th percentiles, rounded and at least ten
    rows from either end, so that none is a customer's value. With too few values there are none.

    `information_value` is the column's alone, on about ten bins of equal weight or on its levels, and only
    two classes have it. The `flags` are plain words to show as they are. With "undeclared code",
    `suspected_codes` has the values that look like codes and not amounts.
    """

    column: str
    kind: ColumnKind
    missing: float
    special: float
    distinct: Annotated[int | None, OMITTED] = None
    commonest: Annotated[float | None, OMITTED] = None
    low: Annotated[float | None, OMITTED] = None
    median: Annotated[float | None, OMITTED] = None
    high: Annotated[float | None, OMITTED] = None
    information_value: Annotated[float | None, OMITTED] = None
    flags: tuple[QualityFlag, ...] = ()
    suspected_codes: Annotated[tuple[float, ...], _OMITTED_IF_EMPTY] = ()
