"""The words and formats in which pages speak of a model, which differ between classes and a number."""

from collections.abc import Callable
from dataclasses import dataclass

from svmq.api.report.wording import figure, percent, score, signed, signed_figure
from svmq.core.specs.evidence import Comparison, Interval, Metrics
from svmq.core.specs.loss import Task
from svmq.core.specs.results import TestedVersion


@dataclass(frozen=True, kw_only=True)
class Terms:
    """`metric` is the one that leads, and has an interval. `level` writes a rate or a mean of the target.
    `decay` gives the leading metric in a back-test, that at training, and the p-value of their difference.

    The rest complete these phrases: "a `baseline` regression", "`subject` never falls with", "it `performs`
    better than", "`stated` beside observed", "stratified by `strata`" and, in a back-test, "`level_test` p".
    """

    metric: str
    write: Callable[[float], str]
    signed: Callable[[float], str]
    level: Callable[[float], str]
    decay: Callable[[TestedVersion], tuple[float | None, float | None, float | None]]
    baseline: str
    subject: str
    performs: str
    stated: str
    strata: str
    level_test: str

    @property
    def title(self) -> str:
        return self.metric.upper()

    def bounds(self, metrics: Metrics) -> str:
        """Write the 95% interval of the leading metric."""
        return f"{self.write(metrics[f'{self.metric}_low'])} to {self.write(metrics[f'{self.metric}_high'])}"

    def estimate(self, metrics: Metrics) -> str:
        return f"{self.title} is {self.write(metrics[self.metric])} (95% interval {self.bounds(metrics)})"

    def difference(self, other: Comparison) -> Interval:
        """Give our leading metric less the other model's."""
        found: Interval = getattr(other, f"{self.metric}_difference")
        return found

    def interval(self, difference: Interval) -> str:
        return f"{self.signed(difference.low)} to {self.signed(difference.high)}"


TERMS: dict[Task, Terms] = {
    "classification": Terms(
        metric="auc",
        write=score,
        signed=signed,
        level=percent,
        decay=lambda tested: (tested.auc, tested.auc_at_training, tested.auc_p),
        baseline="logistic",
        subject="risk",
        performs="ranks",
        stated="Stated",
        strata="class",
        level_test="Jeffreys",
    ),
    "regression": Terms(
        metric="rmse",
        write=figure,
        signed=signed_figure,
        level=figure,
        decay=lambda tested: ((tested.metrics or {}).get("rmse"), tested.rmse_at_training, tested.rmse_p),
        baseline="linear",
        subject="the prediction",
        performs="predicts",
        stated="Predicted",
        strata="the target's size",
        level_test="t-test",
    ),
}
