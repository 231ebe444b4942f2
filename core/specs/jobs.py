"""What a user can ask for: one specification for each kind of job."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar

from pydantic import Field, field_validator, model_validator

from svmq.core.data.names import column_key, match_columns
from svmq.core.limits import MAX_BINS, MAX_FOLDS, MAX_INTERACTIONS
from svmq.core.records import OMITTED, Finite, Penalty, Positive, Record, Share
from svmq.core.specs.bin_rules import BinRules
from svmq.core.specs.loss import AnyLoss, Task
from svmq.core.specs.option_types import (
    Axis,
    Benchmark,
    By,
    Codes,
    Day,
    Labels,
    Name,
    NumberAxis,
    References,
    Spelled,
    Texts,
    as_list,
)
from svmq.core.specs.outputs import Encoding, ScoresFormat, format_named_by
from svmq.core.specs.policy import Grades, Probability, ReasonCodes
from svmq.core.specs.reading import ScoreColumns
from svmq.core.specs.score_columns import ScoreLayout

Scale: TypeAlias = Literal["rank", "standard", "minmax", "unit", "none"]
Metric: TypeAlias = Literal[
    "auc", "accuracy", "balanced-accuracy", "f1", "log-loss", "brier", "rmse", "mae", "r2"
]
Explained: TypeAlias = Literal["positive", "adverse", "all"]
ClassWeight: TypeAlias = Literal["balanced", "none"] | dict[str, Positive]

GRID_AXES = ("kernel", "C", "gamma", "degree", "loss", "interactions", "epsilon")
AMOUNT_OPTIONS = ("increasing", "decreasing", "special")
_CUTOFF_TWICE = "--cutoff and --approve both set the cut-off: give one"

T = TypeVar("T")


class PointsScale(Record):
    """A scorecard scale: `score` points at good-to-bad `odds`, and `double` more when the odds double."""

    score: Finite = 600
    odds: Positive = 50
    double: Positive = 20


class FitSpec(Record):
    """The options that training and searching share. A setting with no values takes its default."""

    name: Name
    target: str | None = None
    task: Annotated[
        Task | None, Field(description="By default that of the champion, or else classification")
    ] = None

    kernel: Annotated[tuple[str, ...], Axis] = ()
    C: Annotated[tuple[Penalty, ...], NumberAxis] = ()
    gamma: Annotated[tuple[Positive, ...], NumberAxis] = ()
    degree: Annotated[tuple[Annotated[int, Field(ge=1, le=100)], ...], Axis] = ()
    loss: Annotated[tuple[AnyLoss, ...], Axis] = ()
    interactions: Annotated[tuple[Annotated[int, Field(ge=0, le=MAX_INTERACTIONS)], ...], Axis] = ()
    epsilon: Annotated[tuple[Annotated[Finite, Field(ge=0)], ...], NumberAxis] = ()
    coef0: Finite = 0.0
    tol: Annotated[float, Field(ge=1e-12, le=1)] = 1e-3
    scale: Scale = "rank"
    class_weight: ClassWeight = "balanced"

    scorecard: Annotated[
        bool | None, Field(description="Additive, with 15 columns, 8 bins for each, and whole points")
    ] = None
    max_columns: Annotated[int | None, Field(ge=1, description="Choose at most this many features")] = None
    max_bins: Annotated[
        int | None, Field(ge=2, le=MAX_BINS, description="For each column, besides gaps and special values")
    ] = None
    bins: Annotated[BinRules, Field(description="Bins that are set by hand")] = ()

    cv: int | Literal["loo"] = 5
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    time_budget: Annotated[Positive, Field(description="Seconds of work for the whole job")] = 3600

    fresh: Annotated[bool, Field(description="Inherit nothing from the champion")] = False
    unset: Annotated[Texts, Field(description="Options not to inherit, as OPTION or OPTION=COLUMN")] = ()
    labels: Labels = ()
    positive: Spelled = None
    cutoff: Probability = 0.5
    approve: Annotated[Probability | None, Field(description="Set the cut-off to approve this share")] = None
    base_rate: Annotated[Probability | None, Field(description="The risky label's true share")] = None
    grades: Grades = ()
    reason_codes: ReasonCodes = ()
    points: PointsScale = Field(default_factory=PointsScale)

    id: str | None = None
    only: Annotated[Texts, Field(description="These columns and no others are features")] = ()
    ignore: Texts = ()
    categorical: Texts = ()
    numeric: Texts = ()
    increasing: Annotated[Texts, Field(description="Risk never falls as one of these numbers rises")] = ()
    decreasing: Annotated[Texts, Field(description="Risk never rises as one of these numbers rises")] = ()
    special: Annotated[
        dict[str, Codes], Field(default_factory=dict, description="By column, values that are not amounts")
    ]
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    test_from: Annotated[Spelled, Field(description="Later rows only test")] = None
    protected: Annotated[Texts, Field(description="Never features. Each group gets its evidence")] = ()
    reference: References
    benchmark: Benchmark = None
    missing: Texts = ()
    max_rejects: Share = 0.01

    @field_validator("cv", mode="before")
    @classmethod
    def _check_folds(cls, value: Any) -> Any:
        if value == "loo":
            return value
        if not str(value).isdecimal() or int(value) == 1 or int(value) > MAX_FOLDS:
            raise ValueError(f"--cv takes a number of folds from 2 to {MAX_FOLDS:,}, loo, or 0 for none")
        return int(value)

    @field_validator("special", mode="before")
    @classmethod
    def _parse_special(cls, value: Any) -> Any:
        if not isinstance(value, str | list | tuple):
            return value
        special: dict[str, list[float]] = {}
        for entry in as_list(value):
            try:
                column, codes = str(entry).rsplit("=", 1)
                special.setdefault(column.strip(), []).extend(map(float, codes.split(",")))
            except ValueError:
                raise ValueError("--special takes a column and its codes, such as balance=-7,-8,-9") from None
        return special

    @field_validator("class_weight", mode="before")
    @classmethod
    def _parse_weights(cls, value: Any) -> Any:
        if value in ("balanced", "none"):
            return value
        try:
            pairs = value.items() if isinstance(value, dict) else (p.rsplit("=", 1) for p in value.split(","))
            weights = {str(label).strip(): float(weight) for label, weight in pairs}
        except (AttributeError, TypeError, ValueError):
            raise ValueError("--class-weight takes balanced, none, or label=weight,label=weight") from None
        for label, weight in weights.items():
            if not 0 < weight < float("inf"):
                raise ValueError(f'--class-weight must give class "{label}" a weight above zero')
        return weights

    @model_validator(mode="after")
    def _check_validation(self) -> Self:
        if self.cv == 0 and (needy := [name for name in self.policy_options if name != "reason-codes"]):
            raise ValueError(f"--{needy[0]} needs probabilities, and --cv 0 gives none")
        if self.approve and self.cutoff != 0.5:
            raise ValueError(_CUTOFF_TWICE)
        if self.cv == "loo" and self.time:
            raise ValueError("--time needs a number of folds, not --cv loo")
        return self

    @model_validator(mode="after")
    def _check_amounts(self) -> Self:
        """A monotonic constraint or a special value needs a column that the model reads as a number."""
        falling = set(map(column_key, self.decreasing))
        if both := [name for name in self.increasing if column_key(name) in falling]:
            raise ValueError(f'Column "{both[0]}" cannot be both --increasing and --decreasing')
        if len(set(map(column_key, self.special))) < len(self.special):
            raise ValueError("--special names one column in two spellings")
        taken = dict.fromkeys(map(column_key, self.categorical), "categorical") | self.non_features()
        for option in AMOUNT_OPTIONS:
            for name in getattr(self, option):
                if (other := taken.get(column_key(name))) and other != "benchmark":
                    raise ValueError(
                        f'--{option} needs a number that the model reads, and "{name}" is --{other}'
                    )
        return self

    @model_validator(mode="after")
    def _check_benchmark(self) -> Self:
        for option in ("only", "increasing", "decreasing"):
            if self.benchmark and column_key(self.benchmark) in map(column_key, getattr(self, option)):
                raise ValueError(f'--{option} is for features, and "{self.benchmark}" is the --benchmark')
        return self

    @property
    def policy_options(self) -> list[str]:
        """List the options that were given and that need a risky label."""
        given = {"cutoff": self.cutoff != 0.5} | {
            name: getattr(self, name) for name in ("approve", "base_rate", "grades", "reason_codes")
        }
        return [name.replace("_", "-") for name, value in given.items() if value]

    def non_features(self) -> dict[str, str]:
        """Give the key of each column that an option keeps out of the model, with that option."""
        roles = ("target", "id", "weight", "group", "time", "benchmark")
        named = {role: [getattr(self, role)] for role in roles} | {
            "ignore": self.ignore,
            "protected": self.protected,
        }
        return {column_key(name): option for option, names in named.items() for name in names if name}

    @property
    def amounts(self) -> list[str]:
        """List the columns that have a monotonic constraint or special values."""
        return [name for option in AMOUNT_OPTIONS for name in getattr(self, option)]

    def monotonic_among(self, columns: Iterable[str]) -> dict[str, int]:
        """Give 1 for each increasing column and -1 for each decreasing one, spelled as in `columns`."""
        signs = dict.fromkeys(self.increasing, 1) | dict.fromkeys(self.decreasing, -1)
        return _respelled(signs, columns)

    def special_among(self, columns: Iterable[str]) -> dict[str, tuple[float, ...]]:
        return _respelled(self.special, columns)


def _respelled(named: Mapping[str, T], columns: Iterable[str]) -> dict[str, T]:
    columns = list(columns)
    found = {column: named[name] for name, its in match_columns(named, columns).items() for column in its}
    return {column: found[column] for column in columns if column in found}


class TrainSpec(FitSpec):
    kind: Literal["train"] = "train"

    @model_validator(mode="after")
    def _check_one_candidate(self) -> Self:
        for axis in GRID_AXES:
            if len(getattr(self, axis)) > 1:
                raise ValueError(f"Training takes one value of {axis}; `svmq search` compares several")
        return self


class SearchSpec(FitSpec):
    kind: Literal["search"] = "search"
    metric: Metric | None = None
    halving: bool = False

    @model_validator(mode="after")
    def _check_has_folds(self) -> Self:
        if self.cv == 0:
            raise ValueError("A search compares candidates by validation, so it cannot have --cv 0")
        return self


class ScoreOptions(Record):
    """The options that a single run and a schedule share."""

    model: str
    id: str | None = None
    keep: Texts = ()
    missing: Texts = ()
    max_rejects: Share = 0.01
    max_unfamiliar: Share = 0.1
    reasons: Explained | None = None
    by: By = None
    reference: References
    overwrite: Annotated[bool, Field(description="The scores may replace a file of another kind")] = False
    decimal_comma: Annotated[bool, Field(description="Write CSV with semicolons and decimal commas")] = False

    @model_validator(mode="after")
    def _check_reference(self) -> Self:
        if others := [name for name in self.reference if column_key(name) != column_key(self.by or "")]:
            raise ValueError(f'--reference names "{others[0]}", so it needs --by with that column')
        return self

    def score_columns(self, layout: ScoreLayout, has_own_id: bool = True) -> ScoreColumns:
        id_column = self.id or (layout.id_column if has_own_id else None)
        kept = {column_key(name): name for name in (id_column, *self.keep) if name}
        columns = layout.columns(list(kept.values()), bool(self.reasons))
        return columns | ({kept[column_key(id_column)]: "id"} if id_column else {})


class ScoreSpec(ScoreOptions):
    kind: Literal["score"] = "score"
    max_psi: Positive | None = None
    trial: Annotated[
        bool | None,
        Field(description="Whether this is a what-if run. By default, only the champion's runs are not"),
    ] = None
    decision: Annotated[bool, Field(description="A real run, although its version is not the champion")] = (
        False
    )
    as_of: Annotated[Day | None, Field(description="The day that the file speaks of, for back-tests")] = None
    output: Annotated[
        str | None,
        Field(description="Where the submitter will put the scores. The service does not write there"),
    ] = None
    output_format: Annotated[
        ScoresFormat | None,
        Field(description="The format to prepare for download. By default, that of `output`"),
        OMITTED,
    ] = None

    @property
    def encoding(self) -> Encoding | None:
        """This is how the scores will be written, if the submitter has said so."""
        format = self.output_format or format_named_by(self.output or "")
        return format and Encoding.of(format, self.decimal_comma)

    @model_validator(mode="after")
    def _check_trial(self) -> Self:
        if self.trial and self.decision:
            raise ValueError("A run is either a trial or a decision: give --trial or --decision, not both")
        return self


class EvaluateSpec(Record):
    kind: Literal["evaluate"] = "evaluate"
    model: str
    against: str | None = None
    benchmark: Benchmark = None
    target: str | None = None
    id: str | None = None
    weight: str | None = None
    missing: Texts = ()
    max_rejects: Share = 0.01
    by: By = None
    reference: References


class PointsChange(Record):
    """The values of a points scale that are to change."""

    score: Finite | None = None
    odds: Positive | None = None
    double: Positive | None = None


class AdjustSpec(Record):
    """A change to a version's policy. Options that are left out keep their values.

    If the job has a file, the calibration is fitted again on its outcomes.
    """

    kind: Literal["adjust"] = "adjust"
    model: str
    cutoff: Probability | None = None
    approve: Probability | None = None
    base_rate: Probability | None = None
    grades: Grades | None = None
    reason_codes: ReasonCodes | None = None
    points: PointsChange = Field(default_factory=PointsChange)
    reason: Annotated[str, Field(max_length=2_000, pattern=r"^[^\x00]*$")] = ""
    target: str | None = None
    weight: str | None = None
    missing: Texts = ()
    max_rejects: Share = 0.01

    @model_validator(mode="after")
    def _check_one_cutoff(self) -> Self:
        if self.approve and self.cutoff:
            raise ValueError(_CUTOFF_TWICE)
        return self


class BacktestSpec(Record):
    """`id` and `target` are as in training unless given. The window is of the decisions' days, inclusive."""

    kind: Literal["backtest"] = "backtest"
    model: str
    id: str | None = None
    target: str | None = None
    as_of: Annotated[str | None, Field(description="The column with each outcome's date")] = None
    since: Day | None = None
    until: Day | None = None
    by: By = None
    reference: References
    max_rejects: Share = 0.01

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("--since is after --until")
        return self


def kind_name(spec: type[Record]) -> str:
    return str(spec.model_fields["kind"].default)
