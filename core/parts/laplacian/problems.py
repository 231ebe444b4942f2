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
_SCORED_AT_ONCE = 16_384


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

    @cached_property
    def _newton_step(self) -> tuple[Floats, Floats, Floats]:
        """These are each row's margin to start from, its working residual, and the loss's curvature.

        The residuals are centred on all the rows. The error of a sample would differ between the folds and
        the final fit, so no mix could correct it, and it would shift every prediction.
        """
        family, targets, weights = self._family, self._targets, self.examples.weights
        blocks = np.array_split(self.bins, len(targets) // _SCORED_AT_ONCE + 1, axis=1)
        known = TRUST * np.concatenate([self.tables.margins(block) for block in blocks])
        start = known + family.shift_to(np.average(targets, weights=weights), known, weights)
        means = family.means(start)
        curvatures = np.maximum(family.variances(means), LEAST_CURVATURE)
        return start, (targets - means) / curvatures, curvatures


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
        _, errors, curvatures = self._newton_step
        return Problem(errors[rows], weights * curvatures[rows], 0.0)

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
        start, errors, curvatures = (each[rows] for each in self._newton_step)
        reach, usual = self._scales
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
        _, errors, curvatures = self._newton_step
        return LARGEST_RESIDUAL * float(np.sqrt(np.mean(errors**2))), float(curvatures.mean())
