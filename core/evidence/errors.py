"""A regression's figures on rows whose outcomes are known: RMSE, MAE, R squared, and their breakdowns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from svmq.core.arrays import Floats, Ints, sum_by
from svmq.core.data.distributions import Distribution
from svmq.core.data.table import Categories
from svmq.core.evidence.auc import Z_95
from svmq.core.evidence.curves import split_into_bands
from svmq.core.evidence.groups import in_order
from svmq.core.evidence.segments import FEWEST_ROWS_OF_A_GROUP, largest_first, named_places
from svmq.core.evidence.stated import MATERIAL_RATE_SHARE, STANDARD_ERRORS
from svmq.core.specs.evidence import Comparison, Interval, Metrics, PredictionBand, StatedRate
from svmq.core.specs.segments import MISPREDICTED, Segment


class Estimate(NamedTuple):
    """A figure with each row's or group's influence on it, whose squares sum to its variance."""

    value: float
    influence: Floats

    @property
    def standard_error(self) -> float:
        return float(np.linalg.norm(self.influence))

    def minus(self, other: Self) -> Self:
        """Return the paired difference from another model's figure on the same rows."""
        return type(self)(self.value - other.value, self.influence - other.influence)

    def interval(self) -> Interval:
        reach = Z_95 * self.standard_error
        return Interval(value=self.value, low=self.value - reach, high=self.value + reach)


@dataclass(frozen=True)
class Errors:
    """Predictions beside what was observed. Rows in one of the `groups` are correlated."""

    observed: Floats
    predicted: Floats
    weights: Floats
    groups: Ints | None = None

    def take(self, rows: Ints) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return type(self)(self.observed[rows], self.predicted[rows], self.weights[rows], groups)

    def of_the_mean(self) -> Self:
        """Give the errors of predicting the observed mean for every row."""
        mean = np.full(len(self.observed), self._mean(self.observed).value)
        return type(self)(self.observed, mean, self.weights, self.groups)

    @cached_property
    def misses(self) -> Floats:
        return self.observed - self.predicted

    @cached_property
    def rmse(self) -> Estimate:
        """The influences are those on the mean square, carried through its root by the delta method."""
        square = self._mean(self.misses**2)
        root = square.value**0.5
        return Estimate(root, square.influence / (2 * root or 1))

    def metrics(self) -> Metrics:
        """R squared is left out if all the observed values are the same."""
        rmse = self.rmse.interval()
        figures = {"rmse": rmse.value, "rmse_low": max(0.0, rmse.low), "rmse_high": rmse.high}
        figures["mae"] = self._mean(np.abs(self.misses)).value
        variance = self._mean((self.observed - self._mean(self.observed).value) ** 2).value
        varies = variance > 0 and self.observed.min() < self.observed.max()
        return figures | ({"r2": 1 - rmse.value**2 / variance} if varies else {})

    def means(self) -> StatedRate:
        """Compare the mean prediction with the observed mean. Only a large and sure gap counts."""
        miss, size = self._mean(self.misses), self._mean(np.abs(self.observed)).value
        noticeable = max(MATERIAL_RATE_SHARE * size, STANDARD_ERRORS * miss.standard_error)
        return StatedRate(
            stated=self._mean(self.predicted).value,
            observed=self._mean(self.observed).value,
            differs=abs(miss.value) > noticeable and len(self.misses) >= FEWEST_ROWS_OF_A_GROUP,
        )

    def bands(self) -> list[PredictionBand]:
        return [self.take(rows)._as_a_band() for rows in split_into_bands(self.predicted, self.weights)]

    def compare(self, theirs: Self) -> Comparison:
        difference = self.rmse.minus(theirs.rmse).interval()
        return Comparison(metrics=theirs.metrics(), rmse_difference=difference, roc=None)

    def of_segments(self, column: str, of_rows: Categories) -> list[Segment]:
        """Give each segment's figures, the largest segment first."""
        values, places = named_places(of_rows)
        members = np.split(np.argsort(places, kind="stable"), np.cumsum(np.bincount(places))[:-1])
        pairs = zip(values, members, strict=True)
        return largest_first([self.take(rows)._as_a_segment(column, value) for value, rows in pairs])

    def of_protected(self, columns: Mapping[str, Categories]) -> list[Segment]:
        """Give the figures of the protected groups that are large enough to be public, in their own order."""
        segments = []
        for name, of_rows in columns.items():
            its = {each.value: each for each in self.of_segments(name, of_rows)}
            segments += [
                its[value] for value in in_order([*its]) if its[value].rows >= FEWEST_ROWS_OF_A_GROUP
            ]
        return segments

    def _as_a_band(self) -> PredictionBand:
        observed = self._mean(self.observed).interval()
        tenth, ninth = Distribution.of(self.misses, self.weights).quantiles(np.array([0.1, 0.9]))
        return PredictionBand(
            rows=len(self.misses),
            predicted=self._mean(self.predicted).value,
            observed=observed.value,
            observed_low=observed.low,
            observed_high=observed.high,
            miss_low=tenth,
            miss_high=ninth,
        )

    def _as_a_segment(self, column: str, value: str) -> Segment:
        means = self.means()
        direction = "above" if means.observed > means.stated else "below"
        return Segment(
            column=column,
            value=value,
            rows=len(self.misses),
            mean_prediction=means.stated,
            observed=means.observed,
            metrics=self.metrics(),
            remark=f"came out clearly {direction} {MISPREDICTED}" if means.differs else None,
        )

    @cached_property
    def _shares(self) -> Floats:
        return np.asarray(self.weights / self.weights.sum())

    def _mean(self, values: Floats) -> Estimate:
        mean = float((self._shares * values).sum())
        influence = self._shares * (values - mean)
        return Estimate(mean, influence if self.groups is None else sum_by(self.groups, influence))
