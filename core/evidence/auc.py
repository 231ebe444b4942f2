"""The area under the ROC curve (AUC) with DeLong's confidence interval, KS and average precision."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask, distinct, sum_by

Z_95 = 1.959964
FEW_IN_A_FOLD = 10


@dataclass(frozen=True)
class Ranking:
    """The weight of each class at each distinct score, lowest score first."""

    scores: Floats
    positives: Floats
    negatives: Floats
    place_of_row: Ints

    @classmethod
    def of(cls, scores: Floats, positive: Mask, weights: Floats) -> Self:
        rising, places = np.unique(scores, return_inverse=True)
        return cls(
            rising,
            sum_by(places, weights * positive),
            sum_by(places, weights * ~positive),
            places,
        )

    def ks(self) -> float:
        gaps = np.cumsum(self.positives / self.positives.sum() - self.negatives / self.negatives.sum())
        return float(np.abs(gaps).max())

    def average_precision(self) -> float:
        """Average the precision at each score over the positives there, with no interpolation."""
        caught, called = np.cumsum(self.positives[::-1]), np.cumsum((self.positives + self.negatives)[::-1])
        return float((self.positives[::-1] * caught / called).sum() / caught[-1])


@dataclass(frozen=True)
class Auc:
    """An AUC with each row's influence on it, whose squares sum to DeLong's variance."""

    value: float
    influence: Floats

    @classmethod
    def of(cls, scores: Floats, positive: Mask, weights: Floats) -> Self:
        ranking = Ranking.of(scores, positive, weights)
        positives, negatives = ranking.positives.sum(), ranking.negatives.sum()
        beats = (np.cumsum(ranking.negatives) - ranking.negatives / 2) / negatives
        beaten = 1 - (np.cumsum(ranking.positives) - ranking.positives / 2) / positives
        value = float(ranking.positives @ beats / positives)
        places = ranking.place_of_row
        pull = np.where(positive, (beats[places] - value) / positives, (beaten[places] - value) / negatives)
        return cls(value, weights * pull)

    @classmethod
    def over_folds(cls, scores: Floats, positive: Mask, weights: Floats, folds: Ints | None) -> Self:
        """Return the mean of the folds' AUCs, since different folds' scores need not be comparable.

        Where a fold lacks a class, as in leave-one-out, the rows are pooled instead.
        """
        by_fold = [] if folds is None else [np.flatnonzero(folds == fold) for fold in distinct(folds)]
        if not by_fold or any(positive[rows].all() or not positive[rows].any() for rows in by_fold):
            return cls.of(scores, positive, weights)
        aucs = [cls.of(scores[rows], positive[rows], weights[rows]) for rows in by_fold]
        value, influence = sum(auc.value for auc in aucs) / len(by_fold), np.empty(len(scores))
        for rows, auc in zip(by_fold, aucs, strict=True):
            rare = positive[rows] == (positive[rows].mean() < 0.5)
            # A fold with few minority-class rows underestimates its own variance, so add its deviation from
            # the mean AUC of the folds.
            apart = (
                (auc.value - value)
                * (rare.sum() < FEW_IN_A_FOLD)
                * (weights[rows] * rare)
                / (weights[rows] @ rare)
            )
            influence[rows] = (auc.influence + apart) / len(by_fold)
        return cls(value, influence)

    def minus(self, other: Self) -> Self:
        """Return the paired difference from another score's AUC on the same rows."""
        return type(self)(self.value - other.value, self.influence - other.influence)

    def interval(self, lowest: float = 0.0) -> tuple[float, float]:
        """Return the 95% confidence interval."""
        reach = Z_95 * float(np.linalg.norm(self.influence))
        return max(lowest, self.value - reach), min(1.0, self.value + reach)
