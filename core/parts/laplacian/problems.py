"""What a region's SVM is asked to fit: the target itself, or the errors that the tables leave.

Classes are told apart under the squared hinge. Errors, and any number, are fitted by one Newton step from the
tables' margins, which is a weighted least-squares SVM on the working residuals.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.data.examples import Examples
from svmq.core.parts.tables.tables import Tables
from svmq.core.specs.jobs import ClassWeight
from svmq.core.targets.families import FAMILIES, Family
from svmq.core.targets.link import Link

# The tables have fitted some noise of these very rows, so only this share of their margin is taken as known.
TRUST = 0.8
# A floor on the curvature keeps a confident mistake from becoming a huge residual.
LEAST_CURVATURE = 0.02
# A number's residuals are clipped at this many times their root mean square, so that no one row rules.
LARGEST_RESIDUAL = 4.0
_PROBED_ROWS = 5_000


class Problem(NamedTuple):
    """The solver's `targets` and `epsilon`, and the `weights` that C multiplies."""

    targets: Floats
    weights: Floats
    epsilon: float | None


@dataclass(frozen=True)
class Problems(ABC):
    """Poses one output's problems. `bins` and `examples` hold all the rows that the local SVMs see."""

    bins: Array
    examples: Examples
    tables: Tables

    @abstractmethod
    def pose(self, rows: Ints, residuals: bool) -> Problem: ...

    @property
    @abstractmethod
    def _family(self) -> Family: ...

    @property
    @abstractmethod
    def _targets(self) -> Floats: ...

    def _newton_step(self, rows: Ints) -> tuple[Floats, Floats, Floats]:
        """Give the rows' margins to start from, their working residuals, and the loss's curvatures."""
        start = self._known(rows) + self._intercept
        means = self._family.means(start)
        curvatures = np.maximum(self._family.variances(means), LEAST_CURVATURE)
        return start, (self._targets[rows] - means) / curvatures, curvatures

    def _known(self, rows: Ints) -> Floats:
        return TRUST * self.tables.margins(self.bins.take(rows, axis=1))

    @cached_property
    def _probed(self) -> Ints:
        return np.arange(0, len(self.examples), len(self.examples) // _PROBED_ROWS + 1)

    @cached_property
    def _intercept(self) -> float:
        """This shift of the margins leaves the residuals with a mean of zero."""
        mean = np.average(self._targets, weights=(weights := self.examples.weights))
        return self._family.shift_to(mean, self._known(self._probed), weights[self._probed])


@dataclass(frozen=True)
class ClassProblems(Problems):
    """The class `label` against the rest."""

    label: int
    class_weight: ClassWeight

    def pose(self, rows: Ints, residuals: bool) -> Problem:
        weights = self.examples.weights[rows]
        if not residuals:
            by_class = self._class_weights[self.examples.truth[rows]]
            return Problem(2 * self._targets[rows] - 1, weights * by_class, None)
        _, errors, curvatures = self._newton_step(rows)
        return Problem(errors, weights * curvatures, 0.0)

    @property
    def _family(self) -> Family:
        return FAMILIES["logit"]

    @cached_property
    def _targets(self) -> Floats:
        return np.asarray(self.examples.truth == self.label, np.float64)

    @cached_property
    def _class_weights(self) -> Floats:
        with np.errstate(divide="ignore"):  # A fold may lack a class, whose weight is then never used.
            return self.examples.class_weights(self.class_weight)


@dataclass(frozen=True)
class NumberProblems(Problems):
    """A number, on the scale of the tables' `link`."""

    link: Link

    def pose(self, rows: Ints, residuals: bool) -> Problem:
        (start, errors, curvatures), (reach, usual) = self._newton_step(rows), self._scales
        errors, weights = errors.clip(-reach, reach), self.examples.weights[rows] * curvatures / usual
        return Problem(errors if residuals else start + errors, weights, 0.0)

    @property
    def _family(self) -> Family:
        return self.link.family

    @cached_property
    def _targets(self) -> Floats:
        assert self.examples.numbers is not None
        return self.link.targets(self.examples.numbers)

    @cached_property
    def _scales(self) -> tuple[float, float]:
        """These are the largest residual that is kept, and the mean curvature."""
        _, errors, curvatures = self._newton_step(self._probed)
        return LARGEST_RESIDUAL * float(np.sqrt(np.mean(errors**2))), float(curvatures.mean())
