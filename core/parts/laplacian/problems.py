"""What a region's SVM is asked to fit: the target itself, or the errors that the tables leave.

Errors are fitted by one Newton step from the tables' margins, which is a weighted least-squares SVM on the
working residuals.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.data.examples import Examples
from svmq.core.parts.tables.tables import Tables
from svmq.core.specs.jobs import ClassWeight

# The tables have fitted some noise of these very rows, so only this share of their margin is taken as known.
TRUST = 0.8
# A floor on the curvature keeps a confident mistake from becoming a huge residual.
LEAST_CURVATURE = 0.02
_ROWS_FOR_THE_INTERCEPT = 5_000
_BISECTIONS, _FURTHEST_INTERCEPT = 24, 32.0


class Problem(NamedTuple):
    """The solver's `targets` and `epsilon`, and the `weights` that C multiplies."""

    targets: Floats
    weights: Floats
    epsilon: float | None


@dataclass(frozen=True)
class Problems:
    """Poses one output's problems. `bins` and `examples` hold all the rows that the local SVMs see."""

    bins: Array
    examples: Examples
    label: int
    tables: Tables
    class_weight: ClassWeight

    def pose(self, rows: Ints, residuals: bool) -> Problem:
        truth, weights = self.examples.truth[rows], self.examples.weights[rows]
        if not residuals:
            return Problem(
                np.where(truth == self.label, 1.0, -1.0), weights * self._class_weights[truth], None
            )
        chances = _sigmoid(self._known(rows) + self._intercept)
        curvatures = np.maximum(chances * (1 - chances), LEAST_CURVATURE)
        return Problem(((truth == self.label) - chances) / curvatures, weights * curvatures, 0.0)

    @cached_property
    def _class_weights(self) -> Floats:
        with np.errstate(divide="ignore"):  # A fold may lack a class, whose weight is then never used.
            return self.examples.class_weights(self.class_weight)

    def _known(self, rows: Ints) -> Floats:
        return TRUST * self.tables.margins(self.bins.take(rows, axis=1))

    @cached_property
    def _intercept(self) -> float:
        """This shift of the margins leaves the residuals with a mean of zero."""
        rows = np.arange(0, len(self.examples), len(self.examples) // _ROWS_FOR_THE_INTERCEPT + 1)
        known, weights = self._known(rows), self.examples.weights
        rate, shift = np.average(self.examples.truth == self.label, weights=weights), 0.0
        for step in _FURTHEST_INTERCEPT / 2 ** np.arange(1, _BISECTIONS):
            shift += step * np.sign(rate - np.average(_sigmoid(known + shift), weights=weights[rows]))
        return shift


def _sigmoid(margins: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(margins / 2))
