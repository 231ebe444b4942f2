"""Backward elimination: dropping, one at a time, the column whose loss the others can best make up for.

Each fitted table keeps its shape, and gets a factor that starts at 1. Near the fit, the objective is a
parabola in those factors, with the Hessian H. Forcing factor j to zero, while the others adapt, then costs
factor_j^2 / (2 inv(H)_jj) in log likelihood (Hassibi and Stork's "optimal brain surgeon", 1992). Of two
columns that say the same, the first is therefore cheap to drop, and the second takes over its effect.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.scorecard.main_effects import MainEffects


class Elimination:
    """`factors` is shaped (outputs, columns), and `inverses` holds each output's inv(H).

    `overfit` is the log likelihood that each column's degrees of freedom would gain on noise.
    """

    def __init__(self, inverses: Floats, overfit: Floats) -> None:
        self._inverses, self._overfit = inverses, overfit
        self.factors, self._diagonals = (
            np.ones(inverses.shape[:2]),
            inverses.diagonal(axis1=1, axis2=2).copy(),
        )
        # Each drop takes an outer product off inv(H). Keeping the vectors is far cheaper than subtracting it.
        self._taken, self._drops = np.empty(inverses.shape), 0

    @classmethod
    def after(cls, fits: Sequence[MainEffects]) -> Self:
        inverses, overfit = zip(*map(_measure, fits), strict=True)
        return cls(np.array(inverses), np.sum(overfit, axis=0))

    def gains(self) -> Floats:
        """Give what each column adds to the others, beyond chance. It is NaN for one that was dropped."""
        return np.asarray((self.factors**2 / (2 * self._diagonals)).sum(axis=0) - self._overfit)

    def drop(self, column: int) -> None:
        earlier = self._taken[:, : self._drops]
        rows = self._inverses[:, column] - (earlier[:, None, :, column] @ earlier)[:, 0]
        self.factors -= self.factors[:, [column]] * rows / rows[:, [column]]
        self._taken[:, self._drops] = taken = rows / np.sqrt(rows[:, [column]])
        self._diagonals -= taken**2
        self.factors[:, column], self._diagonals[:, column], self._drops = 0, np.nan, self._drops + 1


def _measure(fit: MainEffects) -> tuple[Floats, Floats]:
    """Return one output's inv(H), and what each column would gain on noise."""
    draft, curvatures, effects = fit.draft, fit.curvatures, fit.effects(fit.rows.codes)
    # Centring lets the intercept adapt too.
    effects -= (effects @ (curvatures / curvatures.sum()).astype(np.float32))[:, None]
    effects *= np.sqrt(curvatures).astype(np.float32)
    priors = draft.priors(draft.weights)
    hessian = (effects @ effects.T).astype(np.float64)
    # The last term keeps the matrix invertible despite rounding, and if a column has no effect at all.
    hessian += np.diag(fit.by_column(draft.coefs**2 / priors) + 1e-5 * hessian.diagonal() + 1e-12)
    holds = priors * fit.rows.correlate(draft.space, curvatures, squared=True)
    return np.linalg.inv(hessian).astype(np.float64), fit.by_column(holds / (1 + holds)) / 2
