"""Mixing a part with the model so far on some held-out rows, and measuring what it gains."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from svmq.core.arrays import Floats, Mask, sum_by
from svmq.core.concurrency import cached
from svmq.core.data.examples import Examples
from svmq.core.data.folds import Folds
from svmq.core.ensemble.gains import Gain
from svmq.core.ensemble.mixing import Mix
from svmq.core.evidence.auc import Auc
from svmq.core.evidence.metrics import Judged
from svmq.core.model.calibration import class_scores, softmax


@dataclass(frozen=True)
class Judge:
    """Holds some held-out rows, and the `base` margins that the model so far gives them."""

    examples: Examples
    folds: Folds
    base: Floats

    def take(self, rows: Mask) -> Self:
        places = np.flatnonzero(rows)
        return type(self)(self.examples.take(places), self.folds.take(places), self.base[places])

    def mix(self, added: Floats) -> Mix:
        return Mix.fit(self.base, added, self.examples.truth, self.examples.weights)

    def merit(self, margins: Floats) -> Auc:
        examples, folds = self.examples, self.folds
        return Judged(examples.truth, examples.weights, margins, None, 0.5, folds.of_row, folds.groups).auc

    @cached
    def before(self) -> Auc:
        return self.merit(self.base)

    def gain(self, part: str, judged: Floats, fitted: Floats, settings: int) -> Gain:
        """Test a blend. Its metric is that of the `judged` margins, and `fitted` has one mix for all rows."""
        change = class_scores(fitted) - class_scores(self._calibrated)
        residuals = -softmax(class_scores(self._calibrated))
        residuals[np.arange(len(residuals)), self.examples.truth] += 1
        news = self.examples.weights * (residuals * change).sum(axis=1)
        news = news if self.folds.groups is None else sum_by(self.folds.groups, news)
        return Gain.of(part, self.before, self.merit(judged), news, settings)

    @cached
    def _calibrated(self) -> Floats:
        nothing = np.zeros_like(self.base)
        return self.mix(nothing).margins(self.base, nothing)
