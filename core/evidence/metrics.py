"""A model's metrics on labelled rows, of its ranking, its decisions and its probabilities."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask, distinct, sum_by
from svmq.core.concurrency import cached, side_by_side
from svmq.core.data.sampling import count_classes
from svmq.core.evidence.auc import Auc, Ranking
from svmq.core.model.calibration import class_scores, cross_fitted_probabilities, decide

LOWER_IS_BETTER = ("log_loss", "brier", "rmse", "mae")
CALIBRATION_BLOCKS = 5
# With fewer rows than this outside the commonest class, which model looks best is mostly chance.
FEWEST_TELLING_ROWS = 30


def count_telling(truth: Ints) -> int:
    """Count the minority-class rows (all outside the largest class), which limit the metrics' precision."""
    return int(len(truth) - count_classes(truth).max())


@dataclass(frozen=True)
class Judged:
    """A model's predictions beside the true labels. `folds` is given if each fold had its own model.

    Rows in the same one of the `groups` are correlated, which widens the AUC's interval. `decided` holds the
    predicted classes when they did not come from a single cut-off. For binned data, `counts` says how many
    rows each entry represents.
    """

    truth: Ints
    weights: Floats
    margins: Floats
    probabilities: Floats | None
    cutoff: float = 0.5
    folds: Ints | None = None
    groups: Ints | None = None
    decided: Ints | None = None
    counts: Ints | None = None

    @classmethod
    def out_of_fold(
        cls,
        truth: Ints,
        weights: Floats,
        margins: Floats,
        cutoff: float,
        folds: Ints,
        groups: Ints | None = None,
        may_bend: bool = True,
        threads: int = 1,
    ) -> Self:
        """Wrap out-of-fold margins, cross-fitting the calibration so that no row calibrates itself."""
        few = 2 <= len(distinct(folds)) <= 2 * CALIBRATION_BLOCKS
        blocks = folds if few else np.argsort(np.argsort(truth, kind="stable")) % CALIBRATION_BLOCKS
        ranked = cls(truth, weights, margins, None, cutoff, folds, groups)
        probabilities, _, _ = side_by_side(
            threads,
            lambda: cross_fitted_probabilities(margins, truth, weights, blocks, may_bend, threads),
            lambda: ranked.auc,
            lambda: ranked.classes == 2 and ranked.ranking,
        )
        return ranked.deciding(probabilities, cutoff)

    def deciding(self, probabilities: Floats | None, cutoff: float, decided: Ints | None = None) -> Self:
        """Give the same margins other probabilities or decisions. How they rank is not worked out again."""
        changed = replace(self, probabilities=probabilities, cutoff=cutoff, decided=decided)
        vars(changed).update({name: vars(self)[name] for name in ("auc", "ranking") if name in vars(self)})
        return changed

    @property
    def classes(self) -> int:
        return max(2, int(self.margins.shape[1]))

    @cached
    def predicted(self) -> Ints:
        return decide(self.margins, self.probabilities, self.cutoff) if self.decided is None else self.decided

    @property
    def telling_rows(self) -> int:
        return count_telling(self.truth)

    def take(self, rows: Ints) -> Self:
        arrays: dict[str, Any] = {
            name: value[rows]
            for name in self.__dataclass_fields__
            if isinstance(value := getattr(self, name), np.ndarray)
        }
        return replace(self, **arrays)

    def count(self, rows: Ints | slice = slice(None)) -> int:
        return len(self.truth[rows]) if self.counts is None else int(self.counts[rows].sum())

    @cached
    def auc(self) -> Auc:
        """With many classes, the AUC is the mean of each class's AUC against the rest."""
        scores = class_scores(self.margins)
        judged = [1] if self.classes == 2 else distinct(self.truth).tolist()
        value, influence = 0.0, np.zeros(len(self.truth))
        for label in judged:
            auc = Auc.over_folds(scores[:, label], self.truth == label, self.weights, self.folds)
            value += auc.value / len(judged)
            influence += auc.influence / len(judged)
        return Auc(value, influence if self.groups is None else sum_by(self.groups, influence))

    @cached
    def ranking(self) -> Ranking:
        return Ranking.of(self.margins[:, 0], self.truth == 1, self.weights)

    def confusion(self) -> Floats:
        """Return the weight by true class (rows) and predicted class (columns)."""
        cells = sum_by(self.truth * self.classes + self.predicted, self.weights, self.classes**2)
        return cells.reshape(self.classes, self.classes)

    def approval_rate(self) -> float | None:
        """Return the share of the weight that is not predicted to be risky."""
        return float(np.average(self.predicted == 0, weights=self.weights)) if self.classes == 2 else None

    def stated_and_happened(self, probabilities: Floats) -> tuple[Floats, Mask]:
        """Return each row's stated probability of an event, and whether the event happened.

        The event is the positive class or, with many classes, that the prediction is right.
        """
        if self.classes == 2:
            return probabilities[:, 1], self.truth == 1
        return probabilities.max(axis=1), self.truth == self.predicted

    def log_loss(self, probabilities: Floats) -> float:
        of_truth = self._of_truth(probabilities)
        return float(np.average(-np.log(np.maximum(of_truth, 1e-15)), weights=self.weights))

    def metrics(self) -> dict[str, float]:
        return self.ranking_metrics() | self.decision_metrics() | self._probability_metrics()

    def ranking_metrics(self) -> dict[str, float]:
        low, high = self.auc.interval()
        figures = {"auc": self.auc.value, "auc_low": low, "auc_high": high}
        if self.classes == 2:
            figures |= {"gini": 2 * self.auc.value - 1, "ks": self.ranking.ks()}
            figures["average_precision"] = self.ranking.average_precision()
        return figures

    def decision_metrics(self) -> dict[str, float]:
        confusion = self.confusion()
        right, actual, called = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        involved = [1] if self.classes == 2 else np.flatnonzero(actual + called)
        return {
            "accuracy": float(right.sum() / actual.sum()),
            "balanced_accuracy": float(np.mean(right[actual > 0] / actual[actual > 0])),
            "f1": float(np.mean(2 * right[involved] / (actual + called)[involved])),
        }

    def _of_truth(self, probabilities: Floats) -> Floats:
        if self.classes == 2:
            return np.where(self.truth == 1, probabilities[:, 1], probabilities[:, 0])
        return np.asarray(probabilities[np.arange(len(self.truth)), self.truth])

    def _probability_metrics(self) -> dict[str, float]:
        if self.probabilities is None:
            return {}
        of_truth = self._of_truth(self.probabilities)
        squared_errors = np.einsum("ij,ij->i", self.probabilities, self.probabilities) - 2 * of_truth + 1
        return {
            # The binary Brier score counts only one of the two equal squared errors.
            "brier": float(np.average(squared_errors, weights=self.weights))
            / (2 if self.classes == 2 else 1),
            "log_loss": self.log_loss(self.probabilities),
        }
