"""What the rows' weights add up to in each class, and how much evidence they stand for."""

from typing import NamedTuple, Self

import numpy as np

from svmq.core.arrays import Floats, Ints, sum_by
from svmq.core.data.examples import are_counts


class WeightTotals(NamedTuple):
    """For each class, its number of rows and its weights' sum and Euclidean norm.

    `whole` says that every weight is a whole number.
    """

    counts: Ints
    sums: Floats
    norms: Floats
    whole: bool

    @classmethod
    def of(cls, truth: Ints, weights: Floats, classes: int) -> Self:
        counts, largest = np.bincount(truth, minlength=classes), weights.max(initial=0)
        if weights.min(initial=largest) == largest:
            return cls(counts, counts * largest, np.sqrt(counts) * largest, bool(largest % 1 == 0))
        norms = largest * np.sqrt(sum_by(truth, (weights / largest) ** 2, classes))
        return cls(counts, sum_by(truth, weights, classes), norms, bool((weights == np.rint(weights)).all()))

    def plus(self, other: Self) -> Self:
        norms, whole = np.hypot(self.norms, other.norms), self.whole and other.whole
        return type(self)(self.counts + other.counts, self.sums + other.sums, norms, whole)

    def against_the_rest(self, label: int) -> Self:
        """Merge all the other classes into class 0, and make `label` class 1."""
        counts, sums, norms = (
            np.array([merge.reduce(np.delete(each, label)), each[label]])
            for merge, each in ((np.add, self.counts), (np.add, self.sums), (np.hypot, self.norms))
        )
        return type(self)(counts, sums, norms, self.whole)

    @property
    def log_odds(self) -> float:
        """These are the weighted log odds of class 1, of two."""
        return float(np.log(self.sums[1]) - np.log(self.sums[0]))

    @property
    def worth_of_a_weight(self) -> float:
        """This is how many independent rows one unit of weight is worth, given two classes or only one.

        Small whole weights count rows, so the answer is 1. Otherwise it is the effective sample size for
        estimating the risky share or the mean, divided by the total weight.
        """
        total = self.sums.sum()
        if self.whole and are_counts(total / self.counts.sum()):
            return 1.0
        if len(self.sums) == 1:
            return float(total / self.norms[0] / self.norms[0])
        (safe, risky), squares = self.sums / total, (self.norms / total) ** 2
        return float(safe * risky / (squares @ [risky**2, safe**2]) / total)
