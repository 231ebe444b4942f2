"""What is said of a part of a file: its drift, and a segment's figures."""

from typing import Annotated, NamedTuple

from pydantic import Field

from svmq.core.records import OMITTED, Record
from svmq.core.specs.evidence import Metrics


class Drift(Record):
    """`significant` says that the PSI is more than a sample of this size would show by chance."""

    psi: float
    ks: float | None
    significant: bool
    flagged: bool


class Watched(NamedTuple):
    """The drift of one column or, with none, of the score."""

    column: str | None
    drift: Drift

    @property
    def name(self) -> str:
        return "the score" if self.column is None else self.column


class DriftReport(Record):
    score: Drift | None = None
    columns: dict[str, Drift] = Field(default_factory=dict)

    def watched(self) -> list[Watched]:
        """The score and every column: the flagged ones first, then by PSI."""
        found = [Watched(name, drift) for name, drift in [(None, self.score), *self.columns.items()] if drift]
        return sorted(found, key=lambda each: (not each.drift.flagged, -each.drift.psi))


class Segment(Record):
    """The rows with one `value` in a column. With more than two classes there is no risk and no approval.

    `approval_ratio` is to the highest segment's, with its 95% interval. `remark` says why it stands out, if
    it does. It has its `drift` if it was scored, and its `observed` bad rate and `metrics` if it has
    outcomes.
    """

    column: str
    value: str
    rows: int
    mean_probability: float | None = None
    approval_rate: float | None = None
    approval_ratio: float | None = None
    approval_ratio_low: float | None = None
    approval_ratio_high: float | None = None
    remark: str | None = None
    observed: Annotated[float | None, OMITTED] = None
    metrics: Annotated[Metrics | None, OMITTED] = None
    drift: Annotated[DriftReport | None, OMITTED] = None
