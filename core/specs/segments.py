"""The drift of a file, and the figures for each of its segments."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field

from svmq.core.records import OMITTED, Record
from svmq.core.specs.evidence import Metrics
from svmq.core.specs.wording import write_number

# By the trade's rule of thumb, a PSI from here up deserves a look.
PSI_WARNING = 0.1
SCORE_NAME = "the score"
# The remark on a segment whose risk or whose mean was clearly misstated ends with one of these.
MISSTATED = "times as often as stated"
MISPREDICTED = "its predictions"


class Drift(Record):
    """`significant` says that the PSI is more than a sample of this size would show by chance."""

    psi: float
    ks: float | None
    significant: bool
    flagged: bool

    @property
    def printed_psi(self) -> str:
        """Write the PSI to two decimals, or to more where that would round it up to PSI_WARNING."""
        return f"{self.psi:.4f}" if self.psi < PSI_WARNING <= round(self.psi, 2) else f"{self.psi:.2f}"

    @property
    def is_high_by_chance(self) -> bool:
        """Return whether the PSI reaches PSI_WARNING but is within sampling noise for so few rows."""
        return self.psi >= PSI_WARNING and not (self.significant or self.flagged)


class Watched(NamedTuple):
    """The drift of one column, or of the score if `column` is None."""

    column: str | None
    drift: Drift

    @property
    def name(self) -> str:
        return SCORE_NAME if self.column is None else self.column

    @property
    def verdict(self) -> Literal["drifted", "shifting", "not flagged"]:
        """Among many columns some pass PSI_WARNING by chance, so a column's shift must be significant too."""
        if self.drift.flagged:
            return "drifted"
        counts = self.column is None or self.drift.significant
        return "shifting" if counts and self.drift.psi >= PSI_WARNING else "not flagged"


class DriftReport(Record):
    score: Drift | None = None
    columns: dict[str, Drift] = Field(default_factory=dict)

    def watched(self) -> list[Watched]:
        """List the score and every column: the drifted first, then the shifting, each in order of PSI."""
        found = [Watched(name, drift) for name, drift in [(None, self.score), *self.columns.items()] if drift]
        return sorted(
            found, key=lambda each: (not each.drift.flagged, each.verdict != "shifting", -each.drift.psi)
        )


class Segment(Record):
    """The rows with one `value` in a column. With more than two classes there is no risk and no approval.

    `approval_ratio` is to the rate of the segment whose value is `reference`, with its 95% interval. `remark`
    says why it stands out, if it does. It has its `drift` if it was scored, and its `observed` bad rate and
    `metrics` if it has outcomes. A regression's has a `mean_prediction`, and `observed` is then a mean too.
    """

    column: str
    value: str
    rows: int
    mean_probability: float | None = None
    mean_prediction: Annotated[float | None, OMITTED] = None
    approval_rate: float | None = None
    approval_ratio: float | None = None
    approval_ratio_low: float | None = None
    approval_ratio_high: float | None = None
    reference: str | None = None
    remark: str | None = None
    observed: Annotated[float | None, OMITTED] = None
    metrics: Annotated[Metrics | None, OMITTED] = None
    drift: Annotated[DriftReport | None, OMITTED] = None

    @property
    def is_misstated(self) -> bool:
        return self.remark is not None and self.remark.endswith((MISSTATED, MISPREDICTED))

    def without_outcomes(self) -> Self:
        from_outcomes = self.is_misstated or self.mean_prediction is not None
        return self.model_copy(update={"observed": None, "remark": None if from_outcomes else self.remark})

    def describe_misstatement(self) -> tuple[str, str]:
        """Give a headline and its detail, for a segment that `is_misstated`."""
        assert self.observed is not None
        if self.mean_prediction is not None:
            way = "low" if self.observed > self.mean_prediction else "high"
            return (
                f'Predictions run too {way} where "{self.column}" is "{self.value}".',
                f"For those {self.rows:,} rows the model predicted {write_number(self.mean_prediction)} on "
                f"average, and {write_number(self.observed)} was observed.",
            )
        assert self.mean_probability is not None
        way = "understated" if self.observed > self.mean_probability else "overstated"
        return (
            f'Risk is {way} where "{self.column}" is "{self.value}".',
            f"For those {self.rows:,} rows the model stated {self.mean_probability:.1%}, and "
            f"{self.observed:.1%} went bad.",
        )
