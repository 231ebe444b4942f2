"""Fitting the tables' values on all the rows, once the tables and their priors have been chosen.

With features phi(x), their prior variances v, and row weights c, it finds the coefficients w that

    minimise   sum_i c_i loss(y_i w.phi(x_i))  +  1/2 sum_k w_k^2 / v_k

which is the primal of an SVM with the kernel sum_k v_k phi_k(x) phi_k(z). Monotonic constraints on w are met
by the method of multipliers (Hestenes, 1969). The work comes in rounds, between which it can pause.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.parts.tables.bins import ColumnBins
from svmq.core.parts.tables.curvature import Curvature, Inverse
from svmq.core.parts.tables.descent import Descent, Measure
from svmq.core.parts.tables.draft import Draft
from svmq.core.parts.tables.monotonic import Steps
from svmq.core.parts.tables.objective import Rows

FEWEST_STEPS, MOST_STEPS, MOST_STEPS_WHEN_CONSTRAINED = 4, 80, 25
# This limit on rows x tables x steps keeps a round well inside a task's time.
MOST_WORK_PER_DESCENT = 20e9
_WORK_PER_COEF = 100
# Stiffness is the augmented Lagrangian's penalty. A stiffer one needs fewer rounds, but each descent then
# converges more slowly, so it is adjusted between rounds.
STIFFNESS = 1.5
ADJUSTMENT = 2.0


@dataclass(frozen=True)
class Bounds:
    """A lower (dual) and an upper (primal) bound on the optimal objective."""

    dual: float
    primal: float

    @property
    def gap(self) -> float:
        """The duality gap is given as a share of the primal objective."""
        return max(0.0, self.primal - self.dual) / max(self.primal, 1e-300)


NO_BOUNDS = Bounds(0.0, math.inf)


@dataclass(frozen=True)
class Reached:
    """The solver's state after some rounds. Each constrained step has a Lagrange multiplier."""

    coefs: Floats
    multipliers: Floats
    rounds: int = 0
    passes: int = 0
    bounds: Bounds = NO_BOUNDS
    settled: bool = False
    stalled: bool = False
    stiffness: float = STIFFNESS


@dataclass(frozen=True)
class Problem:
    """The optimisation problem above.

    The `sample` is weighted to stand for all the `rows`, and gives the preconditioner. `monotonic` maps a
    column's position to 1 or -1.

    A fit that need not be `certified` ends once the objective has levelled off, which is far sooner.
    """

    draft: Draft
    priors: Floats
    rows: Rows
    sample: Rows
    shapes: Sequence[ColumnBins]
    monotonic: Mapping[int, int]
    tol: float
    certified: bool

    def start(self) -> Reached:
        return Reached(self.draft.coefs, np.zeros(len(self.steps.highs)))

    @cached_property
    def steps(self) -> Steps:
        return Steps.of(self.draft.space.scheme, self.shapes, self.monotonic)

    def advance(self, reached: Reached) -> Reached:
        """Run one round of L-BFGS, under a fresh preconditioner."""
        space = self.draft.space
        curvature = Curvature.at(space, self.sample, reached.coefs, self.priors)
        inverse = curvature.inverse(self.priors)
        if len(reached.multipliers):
            return self._advance_constrained(reached, inverse, curvature.own[0])
        descent = self._descend(partial(self.rows.measure, space), reached.coefs, inverse, self.tol)
        bounds = Bounds(max(0.0, descent.objective - descent.gap), descent.objective)
        settled = bounds.gap <= self.tol or (not self.certified and descent.has_levelled(self.tol))
        passes = reached.passes + descent.passes
        return Reached(
            descent.coefs, reached.multipliers, reached.rounds + 1, passes, bounds, settled, descent.stalled
        )

    def _advance_constrained(self, reached: Reached, inverse: Inverse, curvature: float) -> Reached:
        """Minimise the augmented Lagrangian, update the multipliers, and bound the optimum."""
        space, steps, of_runs = self.draft.space, self.steps, reached.stiffness * self._stiffness(curvature)
        stiffness = np.repeat(of_runs, steps.sizes)

        def pushes(coefs: Floats) -> Floats:
            strained = steps.measure(space.to_tables(coefs)) - reached.multipliers / stiffness
            return stiffness * steps.shortfalls(strained, of_runs)

        def pull_of(push: Floats) -> Floats:
            return space.to_features(steps.spread(push, space.scheme.starts[-1]))

        def augmented(coefs: Floats) -> tuple[float, Floats]:
            (loss, gradient), push = self.rows.measure(space, coefs), pushes(coefs)
            return loss + float(push @ (push / stiffness)) / 2, gradient - pull_of(push)

        def lagrangian(coefs: Floats) -> tuple[float, Floats]:
            loss, gradient = self.rows.measure(space, coefs)
            return loss - float(pull @ coefs), gradient - pull

        descent = self._descend(augmented, reached.coefs, inverse, self.tol / 4)
        pull = pull_of(multipliers := pushes(descent.coefs))
        passes, primal = reached.passes + descent.passes + 1, self._objective(self.feasible(descent.coefs))
        dual, fall, factor = reached.bounds.dual, reached.bounds.primal / primal - 1, 1.0
        # Any multipliers give a lower bound on the optimum, but computing it takes a second minimisation, so
        # do that only once the objective has nearly stopped falling.
        if self.certified and fall < 10 * self.tol:
            check = self._descend(lagrangian, descent.coefs, inverse, self.tol / 4)
            dual, passes = max(dual, check.objective - check.gap), passes + check.passes
            # Split the duality gap in two: the cost of repairing violated constraints, and what the descent
            # left unconverged. Raise the penalty if the first is larger, and lower it otherwise.
            between = (
                descent.objective
                - float(multipliers @ (multipliers / stiffness)) / 2
                - float(pull @ descent.coefs)
            )
            factor = ADJUSTMENT if primal - between > between - check.objective else 1 / ADJUSTMENT
        bounds = Bounds(dual, primal)
        settled = (bounds.gap if self.certified else abs(fall)) <= self.tol
        return Reached(
            descent.coefs,
            multipliers,
            reached.rounds + 1,
            passes,
            bounds,
            settled,
            stiffness=reached.stiffness * factor,
        )

    def _descend(self, measure: Measure, coefs: Floats, inverse: Inverse, tol: float) -> Descent:
        descent, constrained = Descent(measure, coefs), len(self.steps.highs) > 0
        descent.set_prior(self.priors, inverse)
        affordable = MOST_WORK_PER_DESCENT / (
            len(self.rows) * len(self.draft.terms) + _WORK_PER_COEF * len(coefs)
        )
        affordable /= 1 + constrained  # A constrained round may run two descents.
        for _ in range(
            int(np.clip(affordable, FEWEST_STEPS, MOST_STEPS_WHEN_CONSTRAINED if constrained else MOST_STEPS))
        ):
            descent.step()
            levelled = not (self.certified or constrained) and descent.has_levelled(tol)
            if descent.stalled or levelled or descent.gap <= tol * descent.objective:
                break
        return descent

    def feasible(self, coefs: Floats) -> Floats:
        """Return coefficients whose tables meet the monotonic constraints, at the same mean margin."""
        space = self.draft.space
        values = space.to_tables(coefs)
        lifts, repaired = (
            self.steps.repair(values, space.scheme, self.shapes, self.monotonic) - values,
            coefs.copy(),
        )
        for column in self.monotonic:
            axis = self.draft.axes[column]
            assert axis.basis.vectors is not None
            own = repaired[space.starts[1 + column] : space.starts[2 + column]]
            own += (space.scheme.table(lifts, 1 + column) * axis.shares) @ axis.basis.vectors
        return repaired

    def _objective(self, coefs: Floats) -> float:
        return self.rows.measure(self.draft.space, coefs)[0] + float(coefs @ (coefs / self.priors)) / 2

    def _stiffness(self, curvature: float) -> Floats:
        """Return each run's penalty factor. Like the random-walk prior, it is higher where bins lie close."""
        gaps = np.concatenate([np.diff(self.draft.axes[column].places) for column in self.monotonic])
        return np.asarray(np.sqrt(1 + curvature) / gaps[self.steps.edges] / np.sqrt(self.steps.sizes))
