"""Minimising a smooth convex loss plus a Gaussian prior, by preconditioned L-BFGS (Nocedal, 1980)."""

from collections import deque
from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np

from svmq.core.arrays import Floats

REMEMBERED_STEPS = 10
WATCHED_STEPS = 3
_MOST_SHORTENINGS = 20

Measure: TypeAlias = Callable[[Floats], tuple[float, Floats]]
"""A function from coefficients to the loss and its gradient, at the cost of one pass over the rows."""


class Preconditioner(Protocol):
    def times(self, vector: Floats) -> Floats:
        """Multiply by an estimate of the inverse Hessian."""

    def scale(self, step: Floats, turn: Floats) -> float:
        """Return the factor that fits that estimate to the `turn` that the gradient took over a `step`."""


class Descent:
    """The state of one L-BFGS run. Call `set_prior` before `step`.

    `stalled` becomes true once rounding stops all progress.
    """

    def __init__(self, measure: Measure, coefs: Floats) -> None:
        self._measure, self.coefs, self.passes, self.stalled = measure, coefs, 1, False
        self.loss, self._slopes = measure(coefs)
        # Each step is kept with the change in the loss's gradient, which stays valid when the prior changes.
        self._steps: deque[tuple[Floats, Floats]] = deque(maxlen=REMEMBERED_STEPS)
        self._turns: deque[tuple[Floats, float]] = deque(maxlen=REMEMBERED_STEPS)
        self._falls: deque[float] = deque(maxlen=WATCHED_STEPS)

    def set_prior(self, variances: Floats, inverse: Preconditioner) -> None:
        """Use these prior variances and this preconditioner from now on."""
        self._variances, self._precisions, self._inverse = variances, 1 / variances, inverse
        self._turns.clear()
        self._turns.extend(self._turn(step, change) for step, change in self._steps)
        self._settle()

    @property
    def gap(self) -> float:
        """Return the duality gap, an upper bound on how far the objective is above its minimum.

        The dual solution that gives this bound is taken from the current residuals.
        """
        return float((self.gradient * self._variances) @ self.gradient / 2)

    def has_levelled(self, tol: float) -> bool:
        """Return whether the last few steps together gained less than the share `tol` of the objective."""
        return len(self._falls) == WATCHED_STEPS and sum(self._falls) <= tol * self.objective

    def step(self) -> float:
        """Take one step with a backtracking line search, and return how much the objective fell."""
        step = self._direction()
        promised, before = -float(self.gradient @ step), self.objective
        for _ in range(_MOST_SHORTENINGS if promised > 0 else 0):
            coefs = self.coefs + step
            loss, slopes = self._measure(coefs)
            self.passes += 1
            fall = before - loss - float((coefs * self._precisions) @ coefs / 2)
            if fall > 1e-4 * promised:
                self._steps.append((step, slopes - self._slopes))
                self._turns.append(self._turn(*self._steps[-1]))
                self.coefs, self.loss, self._slopes = coefs, loss, slopes
                self._settle()
                self._falls.append(fall)
                return fall
            # Shorten the step to the minimum of the parabola through the known values and slope.
            share = max(0.05, promised / (2 * (promised - fall)))
            step, promised = step * share, promised * share
        self.stalled = True
        return 0.0

    def _settle(self) -> None:
        pull = self.coefs * self._precisions
        self.objective, self.gradient = self.loss + float(pull @ self.coefs / 2), self._slopes + pull

    def _turn(self, step: Floats, change: Floats) -> tuple[Floats, float]:
        """Return L-BFGS's y, the change in the whole gradient over a step s, and the product y.s."""
        turn = change + step * self._precisions
        return turn, float(turn @ step)

    def _direction(self) -> Floats:
        """Compute the search direction by the two-loop recursion."""
        remembered = [(step, *turn) for (step, _), turn in zip(self._steps, self._turns, strict=True)]
        direction, shares = -self.gradient, []
        for step, turn, bend in reversed(remembered):
            shares.append(step @ direction / bend)
            direction -= shares[-1] * turn
        direction = self._inverse.times(direction)
        if remembered:
            direction *= self._inverse.scale(*remembered[-1][:2])
        for step, turn, bend in remembered:
            direction += (shares.pop() - turn @ direction / bend) * step
        return np.asarray(direction)
