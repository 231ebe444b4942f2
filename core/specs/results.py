"""What comes back from each kind of job. A field is private unless it is declared `Public`.

A private field may quote a customer's value, so only those who may handle the job are shown it.
"""

from datetime import datetime
from typing import Annotated, Literal, NamedTuple, TypeVar

from pydantic import ConfigDict, Field

from svmq.core.records import OMITTED, Json, Record
from svmq.core.specs.effects import Effects
from svmq.core.specs.evidence import Evidence, Fit, Metrics, MetricsKind, Rival, Standing, StatedRate
from svmq.core.specs.jobs import PointsScale

T = TypeVar("T")
ColumnKind = Literal["number", "category", "sparse"]


class _PublicMark:
    pass


Public = Annotated[T, _PublicMark]


class Rejection(Record):
    """`row` counts data rows from 1. The cause may quote a customer's cell."""

    row: int
    cause: str


class DataSummary(Record):
    name: str
    sha256: str
    rows: int


class AboutVersion(Record):
    """Which version a result speaks of, and on which rows. Of two labels, `positive` is the risky one."""

    model: Public[str]
    version: Public[int]
    positive: Public[str | None]
    data: Public[DataSummary]

    @property
    def ref(self) -> str:
        return f"{self.model}:{self.version}"


class JobResult(AboutVersion):
    rows: Public[int]
    rejected: Public[int]
    rejections: list[Rejection] = Field(default_factory=list)
    notes: Public[list[str]]

    @classmethod
    def public_part(cls, stored: Json) -> Json:
        """What anyone with a key may see of a stored result."""
        fields = cls.model_fields
        return {
            name: value
            for name, value in stored.items()
            if name in fields and _PublicMark in fields[name].metadata
        }


class Assessment(AboutVersion):
    """A version with the evidence for it, which is what a report and a model's page both show."""

    target: Public[str]
    labels: Public[list[str]]
    columns: Public[dict[str, ColumnKind]]
    leaks: Public[list[str]] = Field(default_factory=list)
    params: Public[Json]
    cutoff: Public[float]
    points: Public[PointsScale]
    fits: Public[list[Fit]]
    metrics: Public[Metrics]
    metrics_kind: Public[MetricsKind]
    evidence: Public[Evidence]
    importance: Public[dict[str, float]] = Field(default_factory=dict)
    effects: Public[Effects] = Field(default_factory=Effects)

    @property
    def standings(self) -> list[Standing]:
        """The leaderboard of the search that chose this version, if one did."""
        return self.evidence.candidates or []

    @property
    def rival(self) -> Rival | None:
        """The version that it was compared with on the same rows, if any."""
        return None


class AssessedResult(JobResult, Assessment):
    """Of a job that has a report."""

    weight: Public[str | None] = None


class TrainingResult(AssessedResult):
    """`version`, `champion` and `warnings` are set when the ledger registers the version."""

    champion: Public[bool]
    warnings: Public[list[str]]
    inherited: Public[Json] = Field(default_factory=dict)


class SearchResult(TrainingResult):
    metric: Public[str]
    candidates: Public[list[Standing]]

    @property
    def standings(self) -> list[Standing]:
        return self.candidates


class Change(Record):
    """A row that two versions decide differently."""

    model_config = ConfigDict(validate_by_name=True)

    row: int
    id: str | None
    old: str = Field(alias="from")
    new: str = Field(alias="to")
    actual: str


class EvaluationResult(AssessedResult):
    """`flattered` names the versions that were trained on these rows."""

    scored: Public[int]
    approval_rate: Public[float | None] = None
    risk: Public[StatedRate | None] = None
    flattered: Public[list[str]]
    against: Public[Annotated[Rival | None, OMITTED]] = None
    changes: Annotated[list[Change] | None, OMITTED] = None

    @property
    def rival(self) -> Rival | None:
        return self.against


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


class Overruling(Record):
    """Who overruled the gates. `withdrawn` names the version, if a rollback had withdrawn it."""

    by: str
    reason: str
    at: datetime
    forced: Annotated[bool | None, OMITTED] = None
    withdrawn: Annotated[str | None, OMITTED] = None


class ScoringResult(JobResult):
    """`noted` rows were scored with a note. `unfamiliar` has the rows of each column past that gate."""

    scored: Public[int]
    noted: Public[int] = 0
    unfamiliar: Public[dict[str, int]] = Field(default_factory=dict)
    predictions: Public[dict[str, int]]
    reasons: Public[Literal["exact", "estimated"] | None]
    drift: Public[DriftReport]
    holds: Public[list[str]]
    released: Public[Annotated[Overruling | None, OMITTED]] = None
