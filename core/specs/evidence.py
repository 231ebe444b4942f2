"""The figures, curves and tables by which a model is judged, as they are stored and shown."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, model_validator

from svmq.core.ensemble.older_params import complete_standing
from svmq.core.ensemble.settings import CandidateSettings
from svmq.core.records import OMITTED, Json, Record
from svmq.core.specs.description import Description
from svmq.core.specs.swaps import SwapSets

Metrics = dict[str, float]
MetricsKind = Literal["cross-validation", "selection", "test", "none"]


class Interval(Record):
    """An estimate with its 95% interval."""

    value: float
    low: float
    high: float


class Roc(Record):
    false_positive_rate: list[float]
    true_positive_rate: list[float]


class CalibrationBand(Record):
    predicted: float
    observed: float
    rows: int


class PredictionBand(Record):
    """A regression's rows that have similar predictions, with the 95% interval of their observed mean.

    For four rows in five, the observed value less the prediction was from `miss_low` to `miss_high`.
    """

    rows: int
    predicted: float
    observed: float
    observed_low: float
    observed_high: float
    miss_low: float
    miss_high: float


class ScoreBand(Record):
    points_from: float
    points_to: float
    rows: int
    bad_rate: float


class Outcomes(Record):
    """Some rows' mean stated probability, and their bad rate."""

    rows: int
    stated: float
    observed: float


class GradeBand(Outcomes):
    """The outcomes in one grade, which has this `share` of all the rows' weight."""

    grade: str
    share: float


class Cutoff(Record):
    """The share of rows below a cut-off, and the bad rate among those."""

    cutoff: float
    approval_rate: float
    bad_rate: float


class StatedRate(Record):
    """The mean probability of the risky label, or with many classes of the prediction, and its rate.

    For a regression, these are the mean prediction and the observed mean.
    """

    stated: float
    observed: float
    differs: bool


class Comparison(Record):
    """Another model's figures on the same rows, and by how much our AUC, or our RMSE, exceeds its own."""

    metrics: Metrics
    auc_difference: Annotated[Interval | None, OMITTED] = None
    rmse_difference: Annotated[Interval | None, OMITTED] = None
    roc: Roc | None

    @property
    def gain(self) -> Interval:
        """Say by how much our model is the better one: the rise in AUC, or the fall in RMSE."""
        if rmse := self.rmse_difference:
            return Interval(value=-rmse.value, low=-rmse.high, high=-rmse.low)
        assert self.auc_difference is not None
        return self.auc_difference


class BenchmarkComparison(Comparison):
    """An existing score in a `column` of the file, compared with our model on the `rows` that have one.

    `metrics` and `roc` are the benchmark's, and `our_metrics` and `our_roc` are the model's on those same
    rows. Of two classes they hold only the figures of ranking: AUC with its interval, Gini, KS and average
    precision. `higher_is` says which way the score was found to run. `rows_without` had no score, and
    `bad_rate_without` is theirs.

    A regression's benchmark is a prediction. It has RMSE, MAE and R squared, and no direction, curves, bad
    rate or `swap_sets`.
    """

    column: str
    higher_is: Literal["riskier", "safer"] | None = None
    rows: int
    rows_without: int
    bad_rate_without: float | None = None
    our_metrics: Metrics
    our_roc: Roc | None = None
    swap_sets: SwapSets | None = None


class OutOfTime(Record):
    """How the saved model did on the rows from `since` on, which it was not trained on."""

    since: str
    rows: int
    metrics: Metrics
    risk: StatedRate | None
    approval_rate: float | None
    bad_rate: float | None
    calibration: list[CalibrationBand] | None
    prediction_bands: Annotated[list[PredictionBand] | None, OMITTED] = None
    benchmark: Annotated[BenchmarkComparison | None, OMITTED] = None


class Move(Record):
    """Rows whose prediction is one label under the other version, and another under this one."""

    model_config = ConfigDict(validate_by_name=True)

    old: str = Field(alias="from")
    new: str = Field(alias="to")
    rows: int


class Rival(Comparison):
    """The version that an evaluation compares with. Release 0.1.0 stored no `has_better_probabilities`.

    For a regression, `now_right` counts the predictions that came closer, and `now_wrong` those that did
    worse.
    """

    model: str
    version: int
    changed: int
    now_right: int
    now_wrong: int
    moves: list[Move]
    approval_rate: float | None = None
    risk: StatedRate | None = None
    has_better_probabilities: bool | None = None

    @property
    def ref(self) -> str:
        return f"{self.model}:{self.version}"


class Standing(Record):
    """One candidate's line on a search's leaderboard."""

    params: Json
    settings: CandidateSettings
    description: Description
    state: Literal["running", "succeeded", "dropped", "failed"]
    metrics: Metrics
    folds: Annotated[int | None, OMITTED] = None
    error: Annotated[str | None, OMITTED] = None

    @model_validator(mode="before")
    @classmethod
    def _read_older(cls, stored: Any) -> Any:
        return complete_standing(stored)


class Evidence(Record):
    """The curves and tables that judge a model on labelled rows. With no validation there are none.

    `confusion` has the weight of each true class (rows) and predicted class (columns). A version that won a
    search also keeps its `metric` and `candidates`. A regression has only `rows`, `means`,
    `prediction_bands`, `baseline` and `mean_only`, which compares it with predicting these rows' mean.
    """

    rows: Annotated[int | None, OMITTED] = None
    labels: Annotated[list[str] | None, OMITTED] = None
    confusion: Annotated[list[list[float]] | None, OMITTED] = None
    roc: Annotated[Roc | None, OMITTED] = None
    calibration: Annotated[list[CalibrationBand] | None, OMITTED] = None
    bands: Annotated[list[ScoreBand] | None, OMITTED] = None
    cutoffs: Annotated[list[Cutoff] | None, OMITTED] = None
    grades: Annotated[list[GradeBand] | None, OMITTED] = None
    means: Annotated[StatedRate | None, OMITTED] = None
    prediction_bands: Annotated[list[PredictionBand] | None, OMITTED] = None
    baseline: Annotated[Comparison | None, OMITTED] = None
    mean_only: Annotated[Comparison | None, OMITTED] = None
    metric: Annotated[str | None, OMITTED] = None
    candidates: Annotated[list[Standing] | None, OMITTED] = None

    def approvals(self) -> dict[str, float | None]:
        return approvals_in(self.confusion or [])


def approvals_in(confusion: list[list[float]]) -> dict[str, float | None]:
    """Give the `approval_rate`, and the `bad_rate` among the approved. Only two classes have them."""
    if len(confusion) != 2:
        return {"approval_rate": None, "bad_rate": None}
    good, bad = confusion
    approved = good[0] + bad[0]
    return {
        "approval_rate": approved / (sum(good) + sum(bad)),
        "bad_rate": bad[0] / approved if approved else None,
    }
