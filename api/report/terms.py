"""The words and formats in which pages speak of a model, which differ between classes and a number."""

from collections.abc import Callable
from dataclasses import dataclass

from svmq.api.report.wording import figure, percent, score, signed, signed_figure
from svmq.core.specs.evidence import Comparison, Interval, Metrics
from svmq.core.specs.loss import Task


@dataclass(frozen=True, kw_only=True)
class Terms:
    """`metric` is the one that leads, and has an interval. `level` writes a rate or a mean of the target.

    The rest complete these phrases: "a `baseline` regression", "`subject` never falls with", "it `performs`
    better than", "`stated` beside observed" and "the folds are stratified by `strata`".
    """

    metric: str
    write: Callable[[float], str]
    signed: Callable[[float], str]
    level: Callable[[float], str]
    baseline: str
    subject: str
    performs: str
    stated: str
    strata: str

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
        baseline="logistic",
        subject="risk",
        performs="ranks",
        stated="Stated",
        strata="class",
    ),
    "regression": Terms(
        metric="rmse",
        write=figure,
        signed=signed_figure,
        level=figure,
        baseline="linear",
        subject="the prediction",
        performs="predicts",
        stated="Predicted",
        strata="the target's size",
    ),
}
