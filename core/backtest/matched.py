"""Published predictions beside their outcomes, and a back-test's figures for each kind of target."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.backtest.checks import decay_p, jeffreys_p, paired_p
from svmq.core.backtest.matching import Met
from svmq.core.data.table import Categories
from svmq.core.evidence.auc import Z_95
from svmq.core.evidence.curves import calibration_curve, roc_curve
from svmq.core.evidence.errors import Errors
from svmq.core.evidence.metrics import FEWEST_TELLING_ROWS, Judged
from svmq.core.evidence.segments import judge_segments
from svmq.core.model.model import Model
from svmq.core.specs.evidence import Evidence, Metrics
from svmq.core.specs.results import Tested, TestedVersion
from svmq.core.specs.segments import Segment


class Matched(ABC):
    @staticmethod
    def of(labels: tuple[str, ...], met: Met, observed: Floats) -> "Matched":
        """Pair each decision with what was `observed`: a position in the `labels`, or else a number."""
        weights = np.ones(len(observed))
        if not labels:
            return _Numbers(Errors(observed, met.stated, weights))
        risks, decided = np.column_stack([1 - met.stated, met.stated]), met.refused.view(np.int8)
        judged = Judged(observed.astype(np.int64), weights, risks[:, 1:], risks, decided=decided)
        return _Classes(judged, labels)

    @abstractmethod
    def take(self, rows: Ints) -> Self: ...

    @abstractmethod
    def test_level(self) -> Tested:
        """Compare the mean of what was stated with the mean outcome."""

    @abstractmethod
    def test_version(self, version: int, model: Model) -> TestedVersion:
        """Test the level, and whether the model does worse than at training. All the rows are its own."""

    @abstractmethod
    def metrics(self) -> Metrics: ...

    @abstractmethod
    def evidence(self) -> Evidence: ...

    @abstractmethod
    def segments(self, column: str, of_rows: Categories, reference: str | None) -> list[Segment]: ...


@dataclass(frozen=True)
class _Classes(Matched):
    judged: Judged
    labels: tuple[str, ...]

    def take(self, rows: Ints) -> Self:
        return type(self)(self.judged.take(rows), self.labels)

    def test_level(self) -> Tested:
        truth, probabilities = self.judged.truth, self.judged.probabilities
        assert probabilities is not None
        rows, defaults, stated = len(truth), int(truth.sum()), float(probabilities[:, 1].mean())
        p = jeffreys_p(stated, defaults, rows)
        return Tested(rows=rows, stated=stated, observed=defaults / rows, jeffreys_p=p)

    def test_version(self, version: int, model: Model) -> TestedVersion:
        judged, held_out, approval_rate = (
            self.judged,
            model.fitted.record.held_out,
            self.judged.approval_rate(),
        )
        thinned = held_out.auc_approving(approval_rate or 0, model.card.policy) if held_out else None
        at_training = thinned or model.card.metrics.get("auc")
        auc, auc_p = judged.auc.value if judged.telling_rows else None, None
        if auc is not None and at_training is not None and judged.telling_rows > 1:
            sizes = np.bincount(judged.truth)[judged.truth]
            # This is DeLong's standard error, with n - 1 as the divisor of each class's variance.
            auc_p = decay_p(at_training, auc, math.sqrt(judged.auc.influence**2 @ (sizes / (sizes - 1))))
        return TestedVersion(
            **dict(self.test_level()),
            version=version,
            approval_rate=approval_rate,
            auc=auc,
            auc_at_training=at_training,
            auc_p=auc_p,
            thinned=bool(thinned),
        )

    def metrics(self) -> Metrics:
        return self.judged.metrics() if self.judged.telling_rows else {}

    def evidence(self) -> Evidence:
        judged = self.judged
        assert judged.probabilities is not None
        return Evidence(
            rows=len(judged.truth),
            labels=self.labels,
            calibration=calibration_curve(judged, judged.probabilities),
            roc=roc_curve(judged.ranking) if judged.telling_rows else None,
        )

    def segments(self, column: str, of_rows: Categories, reference: str | None) -> list[Segment]:
        return judge_segments(column, of_rows, self.judged, reference)


@dataclass(frozen=True)
class _Numbers(Matched):
    errors: Errors

    def take(self, rows: Ints) -> Self:
        return type(self)(self.errors.take(rows))

    def test_level(self) -> Tested:
        means, misses = self.errors.means(), self.errors.misses
        return Tested(
            rows=len(misses),
            stated=means.stated,
            observed=means.observed,
            mean_p=paired_p(misses) if len(misses) >= FEWEST_TELLING_ROWS else None,
            metrics=self.metrics(),
        )

    def test_version(self, version: int, model: Model) -> TestedVersion:
        level, now = self.test_level(), self.errors.rmse
        # Here every outcome counts once, so an RMSE that was weighted at training is no yardstick.
        then = {} if model.card.weight_column else model.card.metrics
        rmse_p = None
        if then and level.mean_p is not None:
            error = math.hypot(now.standard_error, (then["rmse_high"] - then["rmse"]) / Z_95)
            rmse_p = decay_p(-then["rmse"], -now.value, error)
        return TestedVersion(**dict(level), version=version, rmse_at_training=then.get("rmse"), rmse_p=rmse_p)

    def metrics(self) -> Metrics:
        return self.errors.metrics()

    def evidence(self) -> Evidence:
        errors = self.errors
        return Evidence(rows=len(errors.misses), means=errors.means(), prediction_bands=errors.bands())

    def segments(self, column: str, of_rows: Categories, reference: str | None) -> list[Segment]:
        return self.errors.of_segments(column, of_rows)
