"""What comes back from each kind of job. A field is private unless it is declared `Public`.

A private field may quote a customer's value, so only those who may handle the job are shown it.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar

from pydantic import ConfigDict, Field, model_validator

from svmq.core.ensemble.older_params import complete_model
from svmq.core.ensemble.settings import ModelSettings
from svmq.core.records import OMITTED, Json, Record
from svmq.core.specs.certificates import Fit
from svmq.core.specs.data_quality import ColumnKind, ColumnQuality
from svmq.core.specs.description import Description
from svmq.core.specs.differences import Differences
from svmq.core.specs.effects import Effects
from svmq.core.specs.evidence import (
    BenchmarkComparison,
    Evidence,
    Metrics,
    MetricsKind,
    Outcomes,
    OutOfTime,
    Rival,
    Standing,
    StatedRate,
)
from svmq.core.specs.jobs import PointsScale
from svmq.core.specs.link import LinkTerms
from svmq.core.specs.loss import Task
from svmq.core.specs.policy import Grade, ReasonCode
from svmq.core.specs.scorecards import Characteristic, DroppedColumn, SelectionSize, Unconstrained
from svmq.core.specs.segments import DriftReport, Segment
from svmq.core.specs.swaps import SwapSets

T = TypeVar("T")


class _PublicMark:
    pass


Public = Annotated[T, _PublicMark]


class Rejection(Record):
    """`row` counts data rows from 1. The cause may quote a customer's cell."""

    row: int
    id: Annotated[str | None, OMITTED] = None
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
    segments: list[Segment] = Field(default_factory=list)

    @classmethod
    def public_part(cls, stored: Json) -> Json:
        """Give the fields of a stored result that anyone with a key may see."""
        fields = cls.model_fields
        return {
            name: value
            for name, value in stored.items()
            if name in fields and _PublicMark in fields[name].metadata
        }


class PolicyFigures(Record):
    stated: float
    observed: float
    approval_rate: float | None
    bad_rate: float | None


class Adjusted(Record):
    """How a version came from another, with which it shares its predictor.

    `rows` names the rows on which its approvals, grades and calibration were measured. Its ranking figures
    are the other version's. `data` is the file that it was calibrated on, and `before` and `after` compare
    the old policy with the new one on the same rows.
    If that file is `approved_only`, refused out-of-fold rows were added to it wherever approvals are counted.
    """

    version: int
    changes: list[str]
    reason: str
    rows: str
    data: DataSummary | None = None
    approved_only: bool = False
    before: PolicyFigures | None = None
    after: PolicyFigures | None = None


class Assessment(AboutVersion):
    """A version with the evidence for it, which is what a report and a model's page both show.

    `bad_rate` is among the approved rows. `protected` has the groups of its protected columns. A regression
    has no `cutoff` and no `points`.

    A scorecard's score is its `base_points` plus the points of one of its `characteristics` in each column.
    If svmq chose the columns, `dropped` has the other candidates, those that came nearest to a place first.

    `data_quality` has every candidate column of the training. `benchmark` is measured on the same rows as
    `metrics`. `swap_sets` are against the version that an evaluation compares with, or else the benchmark's.
    """

    target: Public[str]
    task: Public[Task] = "classification"
    link: Public[Annotated[LinkTerms | None, OMITTED]] = None
    labels: Public[list[str]]
    columns: Public[dict[str, ColumnKind]]
    leaks: Public[list[str]] = Field(default_factory=list)
    params: Public[Json]
    settings: Public[ModelSettings]
    description: Public[Description]
    cutoff: Public[float | None]
    points: Public[PointsScale | None]
    fits: Public[list[Fit]]
    metrics: Public[Metrics]
    metrics_kind: Public[MetricsKind]
    evidence: Public[Evidence]
    importance: Public[dict[str, float]] = Field(default_factory=dict)
    effects: Public[Effects] = Field(default_factory=Effects)
    validation: Public[str] = ""
    approval_rate: Public[float | None] = None
    bad_rate: Public[float | None] = None
    base_rate: Public[float | None] = None
    grades: Public[list[Grade]] = Field(default_factory=list)
    reason_codes: Public[list[ReasonCode]] = Field(default_factory=list)
    protected: Public[list[Segment]] = Field(default_factory=list)
    out_of_time: Public[OutOfTime | None] = None
    adjusted: Public[Adjusted | None] = None
    base_points: Public[int | None] = None
    characteristics: Public[list[Characteristic]] = Field(default_factory=list)
    selection: Public[list[SelectionSize]] = Field(default_factory=list)
    dropped: Public[list[DroppedColumn]] = Field(default_factory=list)
    unconstrained: Public[Unconstrained | None] = None
    data_quality: Public[list[ColumnQuality]] = Field(default_factory=list)
    benchmark: Public[BenchmarkComparison | None] = None
    swap_sets: Public[SwapSets | None] = None

    @model_validator(mode="before")
    @classmethod
    def _read_older(cls, stored: Any) -> Any:
        return complete_model(stored)

    @property
    def standings(self) -> list[Standing]:
        """Give the leaderboard of the search that chose this version, if one did."""
        return self.evidence.candidates or []

    @property
    def rival(self) -> Rival | None:
        """Give the version that it was compared with on the same rows, if any."""
        return None


class AssessedResult(JobResult, Assessment):
    """The result of a job that has a report."""

    weight: Public[str | None] = None


class TrainingResult(AssessedResult):
    """`version`, `champion` and `warnings` are set when the ledger registers the version."""

    champion: Public[bool]
    warnings: Public[list[str]]
    inherited: Public[Json] = Field(default_factory=dict)
    differences: Public[Differences | None] = None


class AdjustmentResult(TrainingResult):
    """The result of changing a policy. `rows` counts the rows of the recalibration, if there was one."""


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
    risk: Public[StatedRate | None] = None
    flattered: Public[list[str]]
    against: Public[Annotated[Rival | None, OMITTED]] = None
    changes: Annotated[list[Change] | None, OMITTED] = None

    @property
    def rival(self) -> Rival | None:
        return self.against


class Overruling(Record):
    """Who overruled the gates. `withdrawn` names the version, if a rollback had withdrawn it."""

    by: str
    reason: str
    at: datetime
    forced: Annotated[bool | None, OMITTED] = None
    withdrawn: Annotated[str | None, OMITTED] = None


class ScoringResult(JobResult):
    """The result of scoring a file. `noted` counts the rows that were scored with a note.

    `unfamiliar` counts the odd rows of each column that has more of them than the gate allows. A regression
    has a `mean_prediction`, and no `predictions` by label.
    """

    scored: Public[int]
    noted: Public[int] = 0
    unfamiliar: Public[dict[str, int]] = Field(default_factory=dict)
    predictions: Public[dict[str, int]]
    mean_prediction: Public[Annotated[float | None, OMITTED]] = None
    reasons: Public[Literal["exact", "estimated"] | None]
    drift: Public[DriftReport]
    holds: Public[list[str]]
    # A scheduled run has these means, and the next run's gate compares with them.
    rows_per_id: Public[Annotated[float | None, OMITTED]] = None
    copies_per_row: Public[Annotated[float | None, OMITTED]] = None
    released: Public[Annotated[Overruling | None, OMITTED]] = None


class Tested(Outcomes):
    """Outcomes with a test of their level, in which a small p says that what was stated was too low.

    That is the Jeffreys test of a probability, or for a regression a t-test of the mean prediction, if there
    are enough rows. A regression also has its `metrics` here.
    """

    jeffreys_p: Annotated[float | None, OMITTED] = None
    mean_p: Annotated[float | None, OMITTED] = None
    metrics: Annotated[Metrics | None, OMITTED] = None

    @property
    def level_p(self) -> float | None:
        return self.mean_p if self.jeffreys_p is None else self.jeffreys_p


class TestedGrade(Tested):
    grade: str


class TestedVersion(Tested):
    """One version's figures in a back-test. A small `auc_p` says that its AUC has fallen since training.

    Declined applicants often have no outcomes. The training rows are then `thinned` in the same way before
    `auc_at_training` is measured. Outcomes of only one class have no AUC. A regression has none of those,
    and a small `rmse_p` says that its RMSE has risen.
    """

    version: int
    approval_rate: float | None = None
    auc: float | None = None
    auc_at_training: float | None = None
    auc_p: float | None = None
    thinned: bool = False
    rmse_at_training: Annotated[float | None, OMITTED] = None
    rmse_p: Annotated[float | None, OMITTED] = None


class Period(TestedVersion):
    """One version's decisions in one month."""

    period: str


@dataclass(frozen=True)
class Finding:
    tone: Literal["good", "plain", "doubt", "bad"]
    headline: str
    detail: str


class BacktestResult(JobResult):
    """Every row is `matched`, `unmatched`, a `repeated` outcome, `open` (with no outcome yet) or `rejected`.

    `version` is the latest that was judged, and `runs` are those that were searched.
    """

    task: Public[Task] = "classification"
    runs: Public[int]
    matched: Public[int]
    unmatched: Public[int]
    repeated: Public[int]
    open: Public[int]
    metrics: Public[Metrics]
    overall: Public[Tested]
    periods: Public[list[Period]]
    versions: Public[list[TestedVersion]]
    grades: Public[Annotated[list[TestedGrade] | None, OMITTED]] = None
    evidence: Public[Evidence]
    verdict: Public[str]
    findings: Public[list[Finding]]
