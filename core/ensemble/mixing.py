"""How much of each part a blend takes, and whether the Laplacian part earns its cost."""

from typing import Any, Literal, Self

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.sampling import sample_by_class
from svmq.core.model.calibration import class_scores
from svmq.core.model.likelihood import Likelihood
from svmq.core.parts.kernel.grid import Candidate
from svmq.core.parts.tables.recipe import Recipe
from svmq.core.records import Finite, Record

# Pairs of a multiple of the data's own gamma and a path of C, for training and for a search.
SETTINGS = {1.0: (0.25,), 3.0: (0.25, 2.0), 7.0: (2.0,)}
SEARCHED_SETTINGS = dict.fromkeys((0.5, 1.0, 3.0, 7.0, 14.0), (0.0625, 0.25, 2.0))
# The Laplacian part sees no more rows than this, however many there are.
MOST_ROWS_OF_TWO_CLASSES, MOST_ROWS_OF_MANY = 12_000, 20_000
# The share of the tables' misranked pairs that it must put right: with few support vectors, and for each one.
LEAST_GAIN, GAIN_PER_VECTOR = 0.002, 0.015 / 12_000
LEAST_SHARE_OF_THE_TABLES = 0.05
# With few rows, a mix stays near even: this is the precision of the prior on the difference in shares.
EVENNESS = 4.0
MOST_SCORES = 200_000
FAINT = 1e-3  # A slope that keeps the tables' order and claims nothing.


class Mix(Record):
    """Log odds are `tables` x their margin + `laplacian` x its margin + an offset for each output.

    `share` is how much of the say the Laplacian part has.
    """

    tables: Finite
    laplacian: Finite
    offsets: tuple[Finite, ...]
    share: Finite

    @classmethod
    def fit(cls, tables: Floats, laplacian: Floats, truth: Ints, weights: Floats) -> Self:
        """On held-out margins. Neither part ever counts against its own margin."""
        outputs = tables.shape[1]
        rows, factors = sample_by_class(truth, MOST_SCORES // max(10, outputs))
        weights = weights[rows] * factors
        likelihood = Likelihood(truth[rows], weights / weights.mean(), max(2, outputs))
        scores = np.array([class_scores(margins[rows]).T for margins in (tables, laplacian)])
        alone = [likelihood.maximise(part[None]) for part in scores]
        units = np.array([fit.slopes[0] for fit in alone])
        share = float(units[1] > 0)
        if units.min() > 0:
            start = alone[0]._replace(
                slopes=np.full(2, 0.5), offsets=(alone[0].offsets + alone[1].offsets) / 2
            )
            penalty = EVENNESS * np.array([[1.0, -1], [-1, 1]])
            both = likelihood.maximise(scores * units[:, None, None], penalty, start)
            share = float(both.slopes[1] / both.slopes.sum())
            if 0 < share < 1 - LEAST_SHARE_OF_THE_TABLES:
                slopes, offsets = both.slopes * units, both.offsets[-outputs:].tolist()
                return cls(tables=slopes[0], laplacian=slopes[1], offsets=offsets, share=share)
        if share > 0:
            return cls(tables=0, laplacian=units[1], offsets=alone[1].offsets[-outputs:].tolist(), share=1)
        if units[0] <= 0:  # Neither part says anything, and the classes' shares are all that is known.
            units[0], alone[0] = FAINT, likelihood.maximise(0 * scores[:1])
        return cls(tables=units[0], laplacian=0, offsets=alone[0].offsets[-outputs:].tolist(), share=0)

    def margins(self, tables: Floats, laplacian: Floats) -> Floats:
        return np.asarray(self.tables * tables + self.laplacian * laplacian + self.offsets)


class Verdict(Record):
    """How some folds are judged: by the Laplacian of that `candidate`, in a mix that other folds chose."""

    folds: tuple[int, ...]
    candidate: int
    mix: Mix


class Blend(Record):
    """A candidate: the `recipe` at place `tables` of the grid, with a Laplacian. The mix is chosen last.

    The folds that chose it are judged as `pilots` says.
    """

    kind: Literal["blend"] = "blend"
    tables: int
    recipe: Recipe
    laplacian: Candidate
    mix: Mix | None = None
    pilots: tuple[Verdict, ...] = ()

    def params(self) -> dict[str, Any]:
        if self.mix and not self.mix.tables:
            return self.laplacian.params() | {"geometry": "learned"}
        own = {"kernel": self.kind, "C": self.laplacian.C, "gamma": self.laplacian.gamma}
        return (
            self.recipe.params() | own | ({"laplacian_share": round(self.mix.share, 3)} if self.mix else {})
        )

    def complexity(self) -> tuple[bool, int, float, float]:
        return self.laplacian.complexity()


def earns_its_cost(auc: float, auc_of_tables: float, support_vectors: float) -> bool:
    """Scoring takes time in proportion to the support vectors, and with tables alone next to none."""
    return auc - auc_of_tables > (1 - auc_of_tables) * max(LEAST_GAIN, GAIN_PER_VECTOR * support_vectors)
