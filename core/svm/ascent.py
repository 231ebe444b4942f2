"""The outer level: climbing the dual in short steps, any of which may be the last before a pause.

A round takes the worst violators, solves their small problem by SMO, and updates the gradient of the active
variables. Variables that have settled at a bound leave the active set. When the rest have converged, those
catch up, and when all have, the gradient is checked in float64.
"""

from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Self

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.errors import NumericalError
from svmq.core.svm import smo
from svmq.core.svm.active import Violations
from svmq.core.svm.dual import Dual
from svmq.core.svm.gradient import LazyGradient
from svmq.core.svm.gram import Gram, Product
from svmq.core.svm.kernels import refuse_overflow
from svmq.core.svm.solution import Checkpoint

_WORKING_SET = 512
_KEPT = 256
_GAP_REDUCTION = 0.1
_ITERATIONS_PER_VARIABLE = 100
_SHRINK_SHARE = 0.1
_SLACK = 0.0
_REVIEW = 0.0
_PATIENCE = 30_000_000
_CHECKS = 4


class Phase(IntEnum):
    WARM_UP = 0
    CLIMB = 1
    CATCH_UP = 2
    CHECK = 3
    DONE = 4


@dataclass
class State:
    """Everything that the next step depends on."""

    coefs: Floats
    gradient: LazyGradient
    checked: LazyGradient
    """The gradient in float64, as of the last check."""
    kept: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """The free variables of the last working set."""
    phase: int = Phase.CLIMB
    in_float64: bool = False
    stopping: bool = False
    failed_checks: int = 0
    iterations: int = 0
    gap: float = 2.0
    milestone_gap: float = np.inf
    milestone_iterations: int = 0
    review_gap: float = 0.0

    @classmethod
    def starting_from(cls, dual: Dual, coefs: Floats) -> Self:
        state = cls(coefs, LazyGradient.at_zero(dual), LazyGradient.at_zero(dual))
        state.checked.freeze(np.arange(len(dual)), np.zeros(len(dual)))
        if coefs.any():
            state.gradient.freeze(np.arange(len(dual)), np.zeros(len(dual)))
            state.phase = Phase.WARM_UP
        return state

    def to_checkpoint(self) -> Checkpoint:
        arrays = {}
        for name, value in vars(self).items():
            arrays |= value.to_arrays(name) if isinstance(value, LazyGradient) else {name: np.array(value)}
        return Checkpoint(arrays)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        def restore(name: str, kind: object) -> object:
            if kind is LazyGradient:
                return LazyGradient.from_arrays(name, checkpoint.arrays)
            array = checkpoint.arrays[name]
            return array.item() if kind in (int, bool, float) else np.array(array)

        return cls(*(restore(part.name, part.type) for part in fields(cls)))  # type: ignore[arg-type]


class Ascent:
    """Advances a state. `quick` is the kernel matrix to climb with, and `exact` the one to check with."""

    def __init__(self, dual: Dual, quick: Gram, exact: Gram, tol: float, state: State) -> None:
        self.dual, self.state = dual, state
        self._quick, self._exact, self._tol = quick, exact, tol
        self._active: tuple[Ints, Product] | None = None

    @property
    def _gram(self) -> Gram:
        return self._exact if self.state.in_float64 else self._quick

    def step(self) -> None:
        (self._warm_up, self._climb, self._catch_up, self._check)[self.state.phase]()

    def stop(self) -> None:
        """Move no further: the remaining steps only certify the present coefficients."""
        self.state.stopping = True
        if self.state.phase == Phase.CLIMB:
            self.state.phase = Phase.CATCH_UP

    def _warm_up(self) -> None:
        dual, state = self.dual, self.state
        if state.gradient.catch_up(dual, self._gram, state.coefs):
            return
        self._stretch()
        state.phase = Phase.CATCH_UP

    def _stretch(self) -> None:
        dual, state = self.dual, self.state
        support = state.coefs != 0
        sizes, limits = np.abs(state.coefs[support]), (dual.upper - dual.lower)[support]
        norm = dual.squared_norm(state.coefs, state.gradient.values)
        factor = min((limits / sizes).min(), sizes.sum() / norm if norm > 0 else 1)
        sizes = np.where(sizes * factor > limits * (1 - 1e-12), limits, sizes * factor)
        state.coefs[support] = dual.signs[support] * sizes
        state.gradient.scale(dual, factor)

    def _climb(self) -> None:
        dual, state = self.dual, self.state
        if self._active is None:
            active = np.flatnonzero(state.gradient.current)
            self._active = active, self._gram.product(dual.rows[active])
        active, product = self._active
        violations = Violations(dual, active, state.coefs, state.gradient.values)
        state.gap = violations.gap
        if state.gap < max(self._tol, state.review_gap):
            state.phase = Phase.CATCH_UP
            return
        settled = violations.settled(_SLACK * state.gap)
        if len(settled) > _SHRINK_SHARE * len(active) and len(active) > _WORKING_SET:
            state.gradient.freeze(settled, state.coefs)
            state.kept = state.kept[state.gradient.current[state.kept]]
            self._active = None
            return

        chosen = active
        if len(active) > _WORKING_SET:
            chosen = np.union1d(state.kept, violations.worst(_WORKING_SET - len(state.kept)))
        before = state.coefs[chosen]
        after = before.copy()
        lower, upper = dual.lower[chosen], dual.upper[chosen]
        block = self._gram.block(dual.rows[chosen])
        refuse_overflow(block.diagonal())
        block.ravel()[:: block.shape[1] + 1] += dual.ridge[chosen]
        goal = max(_GAP_REDUCTION * state.gap, 0.9 * self._tol)
        limit = _ITERATIONS_PER_VARIABLE * _WORKING_SET
        state.iterations += smo.optimise(
            block, state.gradient.values[chosen], after, lower, upper, goal, limit
        )

        moved = after != before
        change = (after - before)[moved]
        state.coefs[chosen] = after
        update = product(dual.rows[chosen[moved]], change)
        refuse_overflow(update)
        state.gradient.values[active] -= update
        state.gradient.values[chosen[moved]] -= dual.ridge[chosen[moved]] * change
        free = chosen[(lower < after) & (after < upper)]
        fresh = np.isin(free, state.kept, assume_unique=True)
        state.kept = np.concatenate([free[~fresh], state.kept[np.isin(state.kept, free)]])[:_KEPT]

        if state.gap < state.milestone_gap / 2:
            state.milestone_gap, state.milestone_iterations = state.gap, state.iterations
        if not moved.any() or state.iterations - state.milestone_iterations > _PATIENCE:
            self.stop()

    def _catch_up(self) -> None:
        state = self.state
        self._active = None
        if state.gradient.catch_up(self.dual, self._gram, state.coefs):
            return
        highest, lowest = self.dual.extremes(state.coefs, state.gradient.values)
        state.gap = highest - lowest
        state.review_gap = _REVIEW * state.gap
        state.milestone_gap = np.inf
        state.phase = Phase.CHECK if state.stopping or state.gap < self._tol else Phase.CLIMB

    def _check(self) -> None:
        dual, state = self.dual, self.state
        doubt = 2 * self._gram.error * np.abs(state.coefs).sum() + state.gap + self._tol
        wanted = (state.coefs != 0) | (dual.shortfalls(state.coefs, state.gradient.values) > -doubt)
        if state.checked.catch_up(dual, self._exact, state.coefs, wanted):
            return
        state.gradient.values[wanted] = state.checked.values[wanted]
        state.checked.freeze(wanted, state.coefs)
        highest, lowest = dual.extremes(state.coefs, state.gradient.values)
        state.gap = highest - lowest
        if state.gap < self._tol or state.stopping or state.failed_checks >= 2 * _CHECKS:
            state.phase = Phase.DONE
            return
        state.failed_checks += 1
        state.in_float64 |= state.failed_checks >= _CHECKS
        state.phase = Phase.CLIMB
