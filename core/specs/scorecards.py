"""The evidence for a scorecard, and for a choice of columns, as it is stored and shown."""

from typing import Annotated, Literal

from pydantic import NonNegativeInt

from svmq.core.records import OMITTED, Record, Share
from svmq.core.specs.evidence import Comparison

Why = Literal["weak", "redundant", "rare", "unapproved"]


class Characteristic(Record):
    """One bin of one column, with its training rows.

    The bin is named `bin`. It holds the range from `above` up to and including `up_to`, if it `has_range`,
    and the `values`. `share`, `bad_rate`, `woe` and `iv` follow the rows' weights.

    `woe` is the weight of evidence, ln(share of all goods / share of all bads), and `iv` is what the bin adds
    to its column's information value. If the bin lacks goods or bads, half a row is added to both. A bin
    with no rows has no `bad_rate` or `woe`.
    """

    column: str
    bin: str
    has_range: bool
    above: float | None
    up_to: float | None
    values: tuple[str, ...]
    rows: NonNegativeInt
    share: Share
    bad_rate: Share | None
    woe: float | None
    iv: float | None
    points: int


class SelectionSize(Record):
    """How well so many `columns` do on held-out rows, when each fold chooses its own.

    The model is additive, with unmerged bins. Classes have an `auc`, and a number has an `rmse`.
    """

    columns: int
    auc: Annotated[float | None, OMITTED] = None
    rmse: Annotated[float | None, OMITTED] = None


class DroppedColumn(Record):
    """A candidate that was not kept. If it is `redundant`, a kept column, `same_as`, says much the same.

    A `rare` one tells of too few rows to fill a bin, and an `unapproved` one is useful, but the version keeps
    the columns of an earlier one. `correlation` is between the risks that the two give alone, and `reason`
    says it all in words.
    """

    column: str
    why: Why
    same_as: str | None = None
    correlation: float | None = None
    reason: str


class Unconstrained(Comparison):
    """The default model, fitted with no constraint on all the candidate `columns`.

    It was compared on the held-out `rows` of so many `folds`. `model` names it in words.
    """

    model: str
    columns: int
    folds: int
    rows: int
