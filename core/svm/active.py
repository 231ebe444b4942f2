"""The variables still in play, and the choice of a working set among them."""

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.svm.compiler import compiled
from svmq.core.svm.dual import Dual
from svmq.core.svm.lanes import item


class Violations:
    """Where the `active` variables stand against the optimality conditions."""

    def __init__(self, dual: Dual, active: Ints, coefs: Floats, gradient: Floats) -> None:
        self._active = active
        self._rising, self._falling = np.empty((2, len(active)))
        _mask_bounded(active, coefs, gradient, dual.lower, dual.upper, self._rising, self._falling)
        self._highest, self._lowest = float(self._rising.max()), float(self._falling.min())
        self.gap = self._highest - self._lowest

    def settled(self, slack: float) -> Ints:
        """The variables at a bound that are more than `slack` away from wanting to leave it."""
        return self._active[(self._rising < self._lowest - slack) & (self._falling > self._highest + slack)]

    def worst(self, count: int) -> Ints:
        """Up to `count` violators: half that want to rise, and half that want to fall."""
        rising = _least(-self._rising, -self._lowest, count // 2)
        return self._active[np.concatenate([rising, _least(self._falling, self._highest, count // 2)])]


def _least(values: Floats, limit: float, count: int) -> Ints:
    """The positions of up to `count` least values under `limit`. Among equals, an even spread is taken."""
    under = np.flatnonzero(values < limit)
    if len(under) <= count:
        return under
    values = values[under]
    threshold = np.partition(values, count - 1)[count - 1]
    chosen, tied = np.flatnonzero(values < threshold), np.flatnonzero(values == threshold)
    missing = count - len(chosen)
    return under[np.concatenate([chosen, tied[np.arange(missing) * len(tied) // missing]])]


@compiled
def _mask_bounded(
    active: Ints,
    coefs: Floats,
    gradient: Floats,
    lower: Floats,
    upper: Floats,
    rising: Floats,
    falling: Floats,
) -> None:
    """Copy out the active gradients, with an infinity where a bound bars the direction."""
    for position in range(len(active)):
        i = active[position]
        rising[position] = item(gradient, i) if item(coefs, i) < item(upper, i) else -np.inf
        falling[position] = item(gradient, i) if item(coefs, i) > item(lower, i) else np.inf
