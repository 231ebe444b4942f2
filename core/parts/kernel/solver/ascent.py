"""The solver's outer loop, which maximises the dual in short steps and can pause after any of them.

    STRETCH -> CATCH_UP -> CLIMB -> CATCH_UP -> CHECK -> DONE
                             ^---------+----------+

STRETCH rescales a warm start for the new C.

A round of CLIMB takes a working set, solves its small problem by SMO, and updates the gradient of all
the active variables. Variables that settle at a bound leave the active set (LIBSVM's shrinking). Once the
active ones have converged, CATCH_UP updates the shrunk ones' gradient. Once all have converged, CHECK
recomputes the gradient in float64. If the KKT gap is then over the tolerance, CLIMB resumes from the
corrected gradient, and float32's error is only in proportion to the small changes that remain.
"""

from typing import NamedTuple, NoReturn

import numpy as np

from svmq.core.arrays import Array, Floats, Ints, Mask
from svmq.core.errors import NumericalError
from svmq.core.parts.kernel.kernels import refuse_overflow
from svmq.core.parts.kernel.solver.cache import add_rows
from svmq.core.parts.kernel.solver.dual import Dual
from svmq.core.parts.kernel.solver.gradient import LazyGradient
from svmq.core.parts.kernel.solver.gram import Gram, Product
from svmq.core.parts.kernel.solver.state import Phase, State
from svmq.core.parts.kernel.solver.subproblem import RoundResult, optimise
from svmq.core.parts.kernel.solver.violations import Violations
from svmq.core.parts.kernel.solver.working_set import SMALLEST_SET, learn_from_round, plan_round

_SHARE_WORTH_SHRINKING = 0.1
_VALUES_WORTH_A_LAYOUT = 60  # Laying one row out in tiles costs about this many kernel values.
_REVIEW_SHARE = 0.1  # Shrunk variables catch up once a warm start's gap has fallen to this share.
_USES_OF_A_ROW = {"hinge": 2, "squared": 6}  # Most of the hinge's variables go to a bound at once, and stay.
_CHECKS_PER_PRECISION = 4
_ROUNDING_SAFETY = 30
_SPOT_CHECKED = 128
_HARMLESS_ROUNDING = 0.25  # A spot check passes if no error is over this share of the tolerance.
_RESOLUTION_IN_FLOAT32 = 2e-6  # SMO adds epsilon to a gradient, and so resolves only this share of it.
_ROUNDING = 1e-13  # A long sum in float64 has this error, relative to the size of its terms.

# A fit has stalled when its gap has not halved in this much effort, which is counted in iterations.
_PATIENCE, _PATIENCE_PER_VARIABLE, _EFFORT_OF_A_ROUND = 20_000_000, 2_000, 2_000


def initial_state(dual: Dual, coefs: Floats, quick: Gram, tol: float, sums: Floats | None = None) -> State:
    """Return the state at `coefs`, of which some multiple must be feasible. `sums` are `Solution.sums`."""
    # With huge bounds float32's errors outweigh the margin, and a huge ridge is beyond its range.
    quick_is_safe = quick.error > 0 and quick.error * dual.greatest_pull < 0.05 and dual.ridge.max() < 1e12
    quick_is_safe &= dual.box.epsilon * _RESOLUTION_IN_FLOAT32 < tol
    phase = Phase.STRETCH if coefs.any() else Phase.CATCH_UP
    gradients = LazyGradient.from_zero(dual), LazyGradient.from_zero(dual)
    if sums is not None and quick_is_safe:
        gradients = LazyGradient.from_sums(dual, coefs, sums[0]), LazyGradient.from_sums(dual, coefs, sums[1])
    return State(coefs, *gradients, phase, in_float64=not quick_is_safe, narrow_size=SMALLEST_SET)


class _ActiveSet(NamedTuple):
    """The unshrunk variables, and a kernel product for their rows that is prepared once and reused."""

    variables: Ints
    product: Product


class Ascent:
    """Runs the outer loop. `quick` is the kernel matrix to optimise with, and `exact` checks the result.

    With `spot_check`, the check ends after a sample of the variables if their rounding error is small.
    """

    def __init__(
        self, dual: Dual, quick: Gram, exact: Gram, tol: float, state: State, spot_check: bool = False
    ) -> None:
        self.dual, self.state = dual, state
        self._quick, self._exact, self._tol, self._spot_check = quick, exact, tol, spot_check
        self._active: _ActiveSet | None = None

    @property
    def _gram(self) -> Gram:
        return self._exact if self.state.in_float64 else self._quick

    def step(self) -> None:
        if self.state.phase != Phase.CLIMB:
            self._active = None
        with np.errstate(over="ignore", invalid="ignore"):
            (self._stretch, self._climb, self._catch_up, self._check)[self.state.phase]()

    def _stretch(self) -> None:
        """Multiply all coefficients by the factor that is best within the bounds.

        This carries a solution over to the next C. Under a hard margin it also lets the coefficients grow
        geometrically, so that a dual without a maximum is detected in a few rounds.
        """
        dual, state = self.dual, self.state
        if state.gradient.catch_up(dual, self._gram, state.coefs):
            return
        state.phase = Phase.CATCH_UP
        if not len(support := np.flatnonzero(state.coefs)):
            return
        signs, sizes = np.sign(state.coefs[support]), np.abs(state.coefs[support])
        limits = np.maximum(dual.box.upper, -dual.box.lower)[support]
        squared_norm = dual.squared_norm(state.coefs, state.gradient.values)
        # Scaled to sum to 1, each class's coefficients name a point in that class's convex hull.
        squared_distance = 4 * squared_norm / sizes.sum() ** 2
        if dual.is_hard_margin and squared_distance <= self._gram.resolution * self._gram.magnitude:
            if self._gram.is_strictly_definite:
                state.stopping = True
                return
            refuse_hard_margin(self._worst_violation_of_direction())
        best = max(dual.linear_term(state.coefs, support), 0) / squared_norm if squared_norm > 0 else 1.0
        factor = min((limits / sizes).min(), best)
        at_bound = sizes * factor > limits * (1 - 1e-14)
        state.coefs[support] = signs * np.where(at_bound, limits, sizes * factor)
        state.gradient.scale(dual, factor)
        # A new C moves variables that had settled at a bound, so bring the shrunk ones back early.
        state.review_gap = _REVIEW_SHARE * dual.gap(state.coefs, state.gradient.values)
        if (carried := state.checked.current).any():
            # Keep the float64 gradient, so the next check need only add the coefficients that change.
            state.checked.scale(dual, factor)
            state.checked.freeze(carried, state.coefs)

    def _worst_violation_of_direction(self) -> float:
        """Return the worst margin violation, with margins scaled to within -1 and 1.

        They must be scaled because an unbounded dual has no scale of its own.
        """
        margins = self.dual.targets - self.state.gradient.values
        margins -= (margins.max() + margins.min()) / 2
        return 1 - float((self.dual.targets * margins).min() / (margins.max() or 1))

    def _gather(self, members: Mask) -> _ActiveSet:
        variables = np.flatnonzero(members)
        rows = self.dual.rows[variables]
        return _ActiveSet(variables, self._gram.product(rows, _USES_OF_A_ROW[self.dual.loss]))

    def _climb(self) -> None:
        """Run one round: choose a working set, solve it, and update the active gradient."""
        dual, state, gram = self.dual, self.state, self._gram
        active = self._active = self._active or self._gather(state.gradient.current)
        violations = Violations(dual, active.variables, state.coefs, state.gradient.values)
        state.gap = violations.gap
        if state.gap < max(self._tol, state.review_gap) or state.stopping:
            state.phase, state.review_gap = Phase.CATCH_UP, 0.0
            return
        state.chosen, reduction, use_newton = plan_round(dual, state, violations, gram)
        if len(active.variables) > SMALLEST_SET and violations.settled_share > _SHARE_WORTH_SHRINKING:
            state.gradient.freeze(active.variables[violations.settled], state.coefs)
            active = self._active = self._gather(state.gradient.current)

        block = gram.block(dual.rows[state.chosen])
        block.ravel()[:: block.shape[1] + 1] += dual.ridge[state.chosen]
        change, outcome = self._optimise(block, max(reduction * state.gap, 0.9 * self._tol), use_newton)
        self._follow(change, block, active)
        moved = int(np.count_nonzero(change))
        learn_from_round(state, moved, outcome, rows_are_costly=gram.work > 0)
        self._watch_progress(moved, outcome)

    def _optimise(self, block: Array, goal: float, use_newton: bool) -> tuple[Floats, RoundResult]:
        """Solve for the chosen variables. Returns their change and how the solving went."""
        dual, state, chosen = self.dual, self.state, self.state.chosen
        refuse_overflow(4 * block.diagonal())
        before, coefs = state.coefs[chosen], state.coefs[chosen]
        gradient, box = state.gradient.values[chosen], dual.box.take(chosen)
        outcome = optimise(block, gradient, coefs, box, goal, use_newton=use_newton)
        state.coefs[chosen] = coefs
        state.iterations += outcome.iterations
        return coefs - before, outcome

    def _follow(self, change: Floats, block: Array, active: _ActiveSet) -> None:
        """Update the active variables' gradient for a `change` in the chosen, from the block if that pays."""
        dual, chosen, values = self.dual, self.state.chosen, self.state.gradient.values
        places = np.flatnonzero(change)
        moved, change = chosen[places], change[places]
        in_block = len(chosen) * len(moved) if self._gram.block_capacity else 0
        if in_block > _VALUES_WORTH_A_LAYOUT * (len(active.variables) - len(chosen)):
            sums = np.zeros(block.shape[1])
            add_rows(block, places, change, sums)
            values[chosen] -= sums[: len(chosen)]
            outside = self.state.gradient.current
            outside[chosen] = False
            others = self._gather(outside)
            values[others.variables] -= others.product(dual.rows[moved], change)
        else:
            values[active.variables] -= active.product(dual.rows[moved], change)
            values[moved] -= dual.ridge[moved] * change
        refuse_overflow(values)

    def _watch_progress(self, moved: int, outcome: RoundResult) -> None:
        """After a round, change to float64 or stop if the fit has stalled, and raise if it diverges."""
        dual, state = self.dual, self.state
        if dual.loss == "squared" and not self._gram.is_strictly_definite and dual.has_run_away(state.coefs):
            raise NumericalError(
                "The squared hinge has no optimum here, because the kernel is not positive semi-definite: "
                "use the hinge loss, or lower C or gamma."
            )
        state.effort_since_milestone += outcome.effort + _EFFORT_OF_A_ROUND
        if state.gap < state.milestone / 2:
            state.milestone, state.effort_since_milestone = state.gap, 0
        exhausted = state.effort_since_milestone > _PATIENCE + _PATIENCE_PER_VARIABLE * len(dual)
        if dual.is_hard_margin and moved and not exhausted and self._should_stretch():
            dual.balance(state.coefs)
            self._start_again_in_float64(Phase.STRETCH)
        elif exhausted or not moved:
            if state.in_float64:
                state.stopping = True
            else:
                self._start_again_in_float64(Phase.CATCH_UP)

    def _should_stretch(self) -> bool:
        """Return whether the optimal rescaling factor is over 2, or rounding error makes it unknowable."""
        total = float(np.abs(self.state.coefs).sum())
        squared_norm = self.dual.squared_norm(self.state.coefs, self.state.gradient.values)
        return 2 * squared_norm < total or 4 * squared_norm < total * total * _ROUNDING * self._gram.magnitude

    def _start_again_in_float64(self, phase: Phase) -> None:
        """Keep the coefficients, and drop the rounding that the gradients have gathered."""
        state = self.state
        state.gradient, state.checked = LazyGradient.from_zero(self.dual), LazyGradient.from_zero(self.dual)
        state.in_float64, state.phase = True, phase

    def _catch_up(self) -> None:
        """Update the gradient of the shrunk variables, and then choose between checking and climbing on."""
        state = self.state
        if state.gradient.catch_up(self.dual, self._gram, state.coefs):
            return
        state.gap = self.dual.gap(state.coefs, state.gradient.values)
        # Reset the stall detector, except under a hard margin: that fit gets here after every stretch, so a
        # stall would never be noticed.
        if not self.dual.is_hard_margin:
            state.milestone = np.inf
        state.phase = Phase.CHECK if state.stopping or state.gap < self._tol else Phase.CLIMB

    def _check(self) -> None:
        """Recompute the gradient in float64, and finish if the gap is still under the tolerance."""
        dual, state = self.dual, self.state
        if self._spot_check and not (state.in_float64 or state.failed_checks):
            sample = np.arange(len(dual)) % (len(dual) // _SPOT_CHECKED + 1) == 0
            if state.checked.catch_up(dual, self._exact, state.coefs, sample):
                return
            errors = np.abs(state.checked.values - state.gradient.values)[sample]
            if errors.max() < _HARMLESS_ROUNDING * self._tol:
                state.phase = Phase.DONE
                return
        # Skip rows that are not support vectors and lie beyond the margin by far more than any rounding error
        # seen so far. They affect neither objective, nor the KKT gap.
        errors = np.abs(state.checked.values - state.gradient.values)[state.checked.current]
        state.worst_rounding = max(state.worst_rounding, float(errors.max(initial=0)))
        doubt = _ROUNDING_SAFETY * state.worst_rounding + abs(state.gap) + self._tol
        doubt += 2 * _ROUNDING * np.abs(state.coefs).sum()
        wanted = (state.coefs != 0) | (dual.shortfalls(state.coefs, state.gradient.values) > -doubt)
        if state.checked.catch_up(dual, self._exact, state.coefs, wanted):
            return
        state.gradient.values[wanted] = state.checked.values[wanted]
        state.gap = dual.gap(state.coefs, state.gradient.values)
        if state.gap < self._tol or state.stopping or state.failed_checks >= 2 * _CHECKS_PER_PRECISION:
            state.phase = Phase.DONE
            return
        state.failed_checks += 1
        state.phase = Phase.CLIMB
        if state.in_float64:
            # Start the next check from zero, or it would repeat this one's rounding errors and always pass.
            state.checked = LazyGradient.from_zero(dual)
        elif state.failed_checks < _CHECKS_PER_PRECISION:
            state.checked.freeze(wanted, state.coefs)
        else:
            self._start_again_in_float64(Phase.CATCH_UP)


def refuse_hard_margin(worst_violation: float, culprits: str = "the classes") -> NoReturn:
    raise NumericalError(
        f"A hard margin is impossible, because this kernel cannot separate {culprits} "
        f"(the worst margin violation is {worst_violation:.3g}): choose a finite C."
    )
