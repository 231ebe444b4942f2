"""The fit on all rows, once the kernel is known.

With features phi(x), their prior variances v, and row weights c, it finds the coefficients w that

    minimise   sum_i c_i loss(y_i w.phi(x_i))  +  1/2 sum_k w_k^2 / v_k

which is the primal of an SVM with the kernel sum_k v_k phi_k(x) phi_k(z). Directions are constraints on w, met
by the method of multipliers (Hestenes, 1969). The work comes in rounds, between which it can pause.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from svmq.core.additive.cells import ColumnCells
from svmq.core.additive.curvature import Curvature, Inverse
from svmq.core.additive.descent import Descent, Measure
from svmq.core.additive.directions import Steps
from svmq.core.additive.draft import Draft
from svmq.core.additive.objective import Rows
from svmq.core.arrays import Floats

STEPS_PER_DESCENT = 25
# Rows x tables x steps, which keeps a round well inside a task's time.
MOST_WORK_PER_DESCENT = 10e9
# A stiffer penalty needs fewer rounds, but each descent then converges more slowly.
STIFFNESS = 1.5


@dataclass(frozen=True)
class Bounds:
    """The optimum lies between them."""

    dual: float
    primal: float

    @property
    def gap(self) -> float:
        """As a share of the objective."""
        return max(0.0, self.primal - self.dual) / max(self.primal, 1e-300)


NO_BOUNDS = Bounds(0.0, math.inf)


@dataclass(frozen=True)
class Standing:
    """Where the fit stands after some rounds. There is a multiplier for each of the directions' steps."""

    coefs: Floats
    multipliers: Floats
    rounds: int = 0
    passes: int = 0
    bounds: Bounds = NO_BOUNDS
    stalled: bool = False


@dataclass(frozen=True)
class Problem:
    """`signs` are the directions, by column."""

    draft: Draft
    rows: Rows
    shapes: Sequence[ColumnCells]
    signs: Mapping[int, int]
    tol: float

    def start(self) -> Standing:
        return Standing(self.draft.coefs, np.zeros(len(self.steps.highs)))

    @cached_property
    def steps(self) -> Steps:
        return Steps.of(self.draft.space.scheme, self.shapes, self.signs)

    def advance(self, standing: Standing, curvature_rows: Rows) -> Standing:
        """One round. `curvature_rows` are a sample that stands for all the rows."""
        space = self.draft.space
        _, curvatures = curvature_rows.derivatives(space, standing.coefs)
        inverse = Curvature.measure(space, curvature_rows.codes, curvatures, self._priors).inverse(
            self._priors
        )
        if len(standing.multipliers):
            return self._advance_within_directions(standing, inverse, float(curvatures.sum()))
        descent = self._descend(partial(self.rows.measure, space), standing.coefs, inverse, self.tol)
        return replace(
            standing,
            coefs=descent.coefs,
            rounds=standing.rounds + 1,
            passes=standing.passes + descent.passes,
            bounds=Bounds(max(0.0, descent.objective - descent.gap), descent.objective),
            stalled=descent.stalled,
        )

    def _advance_within_directions(self, standing: Standing, inverse: Inverse, curvature: float) -> Standing:
        space, steps, stiffness = self.draft.space, self.steps, self._stiffness(curvature)

        def pushes(coefs: Floats) -> Floats:
            strained = steps.measure(space.to_cells(coefs)) - standing.multipliers / stiffness
            return stiffness * steps.shortfalls(strained)

        def pull_of(push: Floats) -> Floats:
            return space.to_features(steps.spread(push, space.scheme.starts[-1]))

        def augmented(coefs: Floats) -> tuple[float, Floats]:
            (loss, gradient), push = self.rows.measure(space, coefs), pushes(coefs)
            return loss + float(push @ (push / stiffness)) / 2, gradient - pull_of(push)

        def lagrangian(coefs: Floats) -> tuple[float, Floats]:
            loss, gradient = self.rows.measure(space, coefs)
            return loss - float(pull @ coefs), gradient - pull

        descent = self._descend(augmented, standing.coefs, inverse, self.tol / 4)
        pull = pull_of(multipliers := pushes(descent.coefs))
        passes, primal = standing.passes + descent.passes + 1, self._objective(self.feasible(descent.coefs))
        dual = standing.bounds.dual
        # Any multipliers bound the optimum from below, but finding by how much takes a descent of its own.
        if standing.bounds.primal - primal < 10 * self.tol * primal:
            check = self._descend(lagrangian, descent.coefs, inverse, self.tol / 4)
            dual, passes = max(dual, check.objective - check.gap), passes + check.passes
        return Standing(descent.coefs, multipliers, standing.rounds + 1, passes, Bounds(dual, primal))

    def _descend(self, measure: Measure, coefs: Floats, inverse: Inverse, tol: float) -> Descent:
        descent = Descent(measure, coefs)
        descent.set_prior(self._priors, inverse)
        affordable = MOST_WORK_PER_DESCENT / (len(self.rows) * len(self.draft.terms))
        for _ in range(int(np.clip(affordable, 2, STEPS_PER_DESCENT))):
            descent.step()
            if descent.stalled or descent.gap <= tol * descent.objective:
                break
        return descent

    def feasible(self, coefs: Floats) -> Floats:
        """The coefficients of the repaired tables, at the same mean margin."""
        space = self.draft.space
        values = space.to_cells(coefs)
        lifts, repaired = (
            self.steps.repair(values, space.scheme, self.shapes, self.signs) - values,
            coefs.copy(),
        )
        for column in self.signs:
            side = self.draft.sides[column]
            assert side.basis.vectors is not None
            own = repaired[space.starts[1 + column] : space.starts[2 + column]]
            own += (space.scheme.table(lifts, 1 + column) * side.shares) @ side.basis.vectors
        return repaired

    @cached_property
    def _priors(self) -> Floats:
        return self.draft.priors(self.draft.weights)

    def _objective(self, coefs: Floats) -> float:
        return self.rows.measure(self.draft.space, coefs)[0] + float(coefs @ (coefs / self._priors)) / 2

    def _stiffness(self, curvature: float) -> Floats:
        """Of the penalty on each step. Like the random walk's own, it is higher where cells lie close."""
        gaps = np.concatenate([np.diff(self.draft.sides[column].places) for column in self.signs])
        return np.asarray(STIFFNESS * np.sqrt(1 + curvature) / gaps[self.steps.edge_of_each()])
