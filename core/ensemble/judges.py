"""Mixing a part with the model so far on some held-out rows, and measuring what it gains.

All that a blend's selection must know about the kind of target is here.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from svmq.core.arrays import Floats, Mask, sum_by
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
    link: Link

    metric = "rmse"

    def mix(self, added: Floats) -> Mix:
        targets = self.link.targets(self._numbers)
        return Mix.fit_numbers(self.base[:, 0], added[:, 0], targets, self.examples.weights, self.link.family)

    def error(self, margins: Floats) -> Estimate:
        predicted = self.link.predictions(margins[:, 0])
        return Errors(self._numbers, predicted, self.examples.weights, self.folds.groups).rmse

    def _as_metric(self, error: float) -> float:
        return error

    def _residuals(self, margins: Floats) -> Floats:
        return self.link.targets(self._numbers)[:, None] - self.link.family.means(margins)

    @property
    def _numbers(self) -> Floats:
        assert self.examples.numbers is not None
        return self.examples.numbers
