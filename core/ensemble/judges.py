"""Mixing a part with the model so far on some held-out rows, and measuring what it gains.

All that a blend's selection must know about the kind of target is here.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask, distinct, sum_by
from svmq.core.concurrency import cached
from svmq.core.data.examples import Examples
from svmq.core.data.folds import Folds
from svmq.core.ensemble.gains import Gain, weigh_gain
from svmq.core.ensemble.mixing import Mix
from svmq.core.evidence.errors import Errors, Estimate
from svmq.core.evidence.metrics import Judged
from svmq.core.model.calibration import class_scores, softmax
from svmq.core.targets.link import Link


@dataclass(frozen=True)
class Judge(ABC):
    """Holds some held-out rows, and the `base` margins that the model so far gives them."""

    examples: Examples
    folds: Folds
    base: Floats

    metric: ClassVar[str]

    @abstractmethod
    def mix(self, added: Floats) -> Mix: ...

    @abstractmethod
    def error(self, margins: Floats) -> Estimate: ...

    @abstractmethod
    def _as_metric(self, error: float) -> float: ...

    @abstractmethod
    def _residuals(self, margins: Floats) -> Floats:
        """Give what was observed less what calibrated margins predict, for each output."""

    def take(self, rows: Mask) -> Self:
        at = np.flatnonzero(rows)
        return replace(self, examples=self.examples.take(at), folds=self.folds.take(at), base=self.base[at])

    def gain(self, part: str, judged: Floats, fitted: Floats, settings: int) -> Gain:
        """Test a blend. Its metric is that of the `judged` margins, and `fitted` has one mix for all rows."""
        change = fitted - self._calibrated
        products = self.examples.weights * (self._residuals(self._calibrated) * change).sum(axis=1)
        products = products if self.folds.groups is None else sum_by(self.folds.groups, products)
        before, after = self._error_of_the_base, self.error(judged)
        verdict = weigh_gain(before, after, Estimate(float(products.sum()), products), settings)
        figures = self._as_metric(before.value), self._as_metric(after.value)
        return Gain(part, self.metric, *figures, after.value, verdict)

    @cached
    def _error_of_the_base(self) -> Estimate:
        return self.error(self.base)

    @cached
    def _calibrated(self) -> Floats:
        nothing = np.zeros_like(self.base)
        return self.mix(nothing).margins(self.base, nothing)


@dataclass(frozen=True)
class ClassJudge(Judge):
    """The error is the share of the pairs of rows that are ranked wrongly."""

    metric = "auc"

    def mix(self, added: Floats) -> Mix:
        return Mix.fit(self.base, added, self.examples.truth, self.examples.weights)

    def error(self, margins: Floats) -> Estimate:
        examples, folds = self.examples, self.folds
        auc = Judged(examples.truth, examples.weights, margins, None, 0.5, folds.of_row, folds.groups).auc
        return Estimate(1 - auc.value, -auc.influence)

    def _as_metric(self, error: float) -> float:
        return 1 - error

    def _residuals(self, margins: Floats) -> Floats:
        residuals = -softmax(class_scores(margins))
        residuals[np.arange(len(residuals)), self.examples.truth] += 1
        return residuals[:, -margins.shape[1] :]


@dataclass(frozen=True)
class NumberJudge(Judge):
    """The error is the RMSE. Unlike the AUC, it would credit a part with any shift or stretch in its mix."""

    link: Link

    metric = "rmse"

    def mix(self, added: Floats) -> Mix:
        return self._mix(self.base, added, self._drift)

    def error(self, margins: Floats) -> Estimate:
        predicted = self.link.predictions((margins + self._drift)[:, 0])
        return Errors(self._numbers, predicted, self.examples.weights, self.folds.groups).rmse

    def _as_metric(self, error: float) -> float:
        return error

    def _residuals(self, margins: Floats) -> Floats:
        return self._targets[:, None] - self.link.family.means(margins + self._drift)

    @cached
    def _error_of_the_base(self) -> Estimate:
        """Where rescaling the base clearly helps by itself, a part must improve on that."""
        plain, rescaled = self.error(self.base), self.error(self._calibrated)
        gain = plain.minus(rescaled)
        return rescaled if gain.value > gain.standard_error else plain

    @cached
    def _calibrated(self) -> Floats:
        """Stretch the base's margins around the mean of each period."""
        levels, nothing = self._by_period(lambda rows: self.base[rows].mean()), np.zeros_like(self.base)
        centred = self.base - levels
        return levels + self._mix(centred, nothing, self._drift + levels).margins(centred, nothing)

    @cached
    def _drift(self) -> Floats:
        """This shift of the margins gives each period its observed mean.

        No model of earlier rows knows that mean, and a mix must not learn it from the other periods.
        """

        def shift(rows: Ints) -> float:
            mean = np.average(self._targets[rows], weights=(weights := self.examples.weights[rows]))
            return self.link.family.shift_to(mean, self.base[rows, 0], weights)

        return self._by_period(shift)

    def _by_period(self, measure: Callable[[Ints], float]) -> Floats:
        """Give each row a figure of its fold if the folds go forward in time, and otherwise 0."""
        figures = np.zeros_like(self.base)
        for fold in distinct(self.folds.of_row) if self.folds.forward else ():
            rows = self.folds.validation_rows(fold)
            figures[rows] = measure(rows)
        return figures

    def _mix(self, base: Floats, added: Floats, drift: Floats) -> Mix:
        terms = base[:, 0], added[:, 0], drift[:, 0]
        return Mix.fit_numbers(*terms, self._targets, self.examples.weights, self.link.family)

    @cached
    def _targets(self) -> Floats:
        return self.link.targets(self._numbers)

    @property
    def _numbers(self) -> Floats:
        assert self.examples.numbers is not None
        return self.examples.numbers
