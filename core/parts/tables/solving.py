"""Fitting the tables' values on all the rows, once the tables and their priors have been chosen.

With features phi(x), their prior variances v, and row weights c, it finds the coefficients w that

    minimise   sum_i c_i loss(y_i, w.phi(x_i))  +  1/2 sum_k w_k^2 / v_k

which is the primal of an SVM with the kernel sum_k v_k phi_k(x) phi_k(z). Monotonic constraints on w are met
by the method of multipliers (Hestenes, 1969). The work comes in rounds, each with a fresh preconditioner.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.parts.tables.bins import ColumnBins
from svmq.core.parts.tables.curvature import Curvature
from svmq.core.parts.tables.descent import Descent, Measure, Preconditioner
from svmq.core.parts.tables.draft import Draft
from svmq.core.parts.tables.monotonic import Signs, Steps
from svmq.core.parts.tables.newton import FEWEST_INNER_STEPS, SampledNewton
from svmq.core.parts.tables.objective import AllRows, Rows
from svmq.core.parts.tables.passes import Passes

MOST_STEPS, MOST_STEPS_WHEN_CONSTRAINED = 80, 25
# A job's time budget is checked between rounds, so a descent is limited to this many rows x tables x steps.
# It still takes the fewest steps that let L-BFGS gather speed, or fewer if the budget is already spent.
MOST_WORK_PER_DESCENT = 20e9
FEWEST_STEPS, FEWEST_STEPS_WHEN_HURRIED = 25, 4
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

    The `sample` is weighted to stand for all the `rows`, and gives the preconditioner.

    A fit that need not be `certified` ends once the objective has levelled off, which is far sooner.
    """

    draft: Draft
    priors: Floats
    rows: AllRows
    sample: Rows
    shapes: Sequence[ColumnBins]
    monotonic: Signs
    tol: float
    certified: bool

    def start(self) -> Reached:
        return Reached(self.draft.coefs, np.zeros(len(self.steps.highs)))

    @cached_property
    def steps(self) -> Steps:
        return Steps.of(self.draft.space.scheme, self.shapes, self.monotonic)

    def advance(self, reached: Reached, made: Passes, should_pause: Callable[[], bool]) -> Reached:
        """Run one round of L-BFGS, or the rest of one that has `made` some passes. Raises PausedError."""
        inverse, curvature = self._precondition(reached.coefs)
        measure = made.replaying(partial(self.rows.measure, self.draft.space), should_pause)
        descend = partial(self._descend, inverse, self._count_steps(made.hurried))
        if len(reached.multipliers):
            return self._advance_constrained(reached, measure, descend, curvature)
        descent = descend(measure, reached.coefs, self.tol)
        bounds = Bounds(max(0.0, descent.objective - descent.gap), descent.objective)
        settled = bounds.gap <= self.tol or (not self.certified and descent.has_levelled(self.tol))
        passes = reached.passes + descent.passes
        return Reached(
            descent.coefs, reached.multipliers, reached.rounds + 1, passes, bounds, settled, descent.stalled
        )

    def _advance_constrained(
        self,
        reached: Reached,
        measure: Measure,
        descend: Callable[[Measure, Floats, float], Descent],
        curvature: float,
    ) -> Reached:
        """Minimise the augmented Lagrangian, update the multipliers, and bound the optimum."""
        space, steps, of_runs = self.draft.space, self.steps, reached.stiffness * self._stiffness(curvature)
        stiffness = np.repeat(of_runs, steps.sizes)

        def pushes(coefs: Floats) -> Floats:
            strained = steps.measure(space.to_tables(coefs)) - reached.multipliers / stiffness
            return stiffness * steps.shortfalls(strained, of_runs)

        def pull_of(push: Floats) -> Floats:
            return space.to_features(steps.spread(push, space.scheme.starts[-1]))

        def augmented(coefs: Floats) -> tuple[float, Floats]:
            (loss, gradient), push = measure(coefs), pushes(coefs)
            return loss + float(push @ (push / stiffness)) / 2, gradient - pull_of(push)

        def lagrangian(coefs: Floats) -> tuple[float, Floats]:
            loss, gradient = measure(coefs)
            return loss - float(pull @ coefs), gradient - pull

        descent = descend(augmented, reached.coefs, self.tol / 4)
        pull = pull_of(multipliers := pushes(descent.coefs))
        passes, feasible = reached.passes + descent.passes + 1, self.feasible(descent.coefs)
        primal = measure(feasible)[0] + float(feasible @ (feasible / self.priors)) / 2
        dual, fall, factor = reached.bounds.dual, reached.bounds.primal / primal - 1, 1.0
        # Any multipliers give a lower bound on the optimum, but computing it takes a second minimisation, so
        # do that only once the objective has nearly stopped falling.
        if self.certified and fall < 10 * self.tol:
            check = descend(lagrangian, descent.coefs, self.tol / 4)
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

    def _precondition(self, coefs: Floats) -> tuple[Preconditioner, float]:
        """Return a preconditioner for these coefficients, and the loss's curvature in the bias."""
        space, sample, priors = self.draft.space, self.sample, self.priors
        _, curvatures = sample.derivatives(space, coefs)
        estimate, steps = Curvature.at(space, sample, curvatures, priors), len(self.rows) // (2 * len(sample))
        if steps < FEWEST_INNER_STEPS:
            return estimate.inverse(priors), estimate.own[0]
        return SampledNewton.of(space, sample, curvatures, estimate, priors, steps), estimate.own[0]

    def _count_steps(self, hurried: bool) -> int:
        work = len(self.rows) * len(self.draft.terms) + _WORK_PER_COEF * len(self.priors)
        fewest, most = FEWEST_STEPS_WHEN_HURRIED if hurried else FEWEST_STEPS, MOST_STEPS
        if len(self.steps.highs):  # A constrained round may run two descents.
            work, most = 2 * work, MOST_STEPS_WHEN_CONSTRAINED
        return int(np.clip(MOST_WORK_PER_DESCENT / work, fewest, most))

    def _descend(
        self, inverse: Preconditioner, steps: int, measure: Measure, coefs: Floats, tol: float
    ) -> Descent:
        descent, constrained = Descent(measure, coefs), len(self.steps.highs) > 0
        descent.set_prior(self.priors, inverse)
        for _ in range(steps):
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

    def _stiffness(self, curvature: float) -> Floats:
        """Return each run's penalty factor. Like the random-walk prior, it is higher where bins lie close."""
        gaps = np.concatenate([np.diff(self.draft.axes[column].places) for column in self.monotonic])
        return np.asarray(np.sqrt(1 + curvature) / gaps[self.steps.edges] / np.sqrt(self.steps.sizes))
