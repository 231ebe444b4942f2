"""Finding the variables that violate the optimality (KKT) conditions most.

A variable's *urge* to rise is its gradient g, and its urge to fall is -g. In regression a move toward zero
adds epsilon to that, and a move away takes it off. An urge is -inf where a bound is in the way.
"""

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.compute.compiler import compiled
from svmq.core.compute.lanes import item
from svmq.core.parts.kernel.solver.dual import Dual

_POOL_FACTOR = 16


class Violations:
    """The KKT gap and the urges of the `active` variables, which must be in rising order.

    `settled` marks those at a bound that no exchange would move off it, and `free` lists those between their
    bounds.
    """

    def __init__(self, dual: Dual, active: Ints, coefs: Floats, gradient: Floats) -> None:
        self.active = active
        self._rising, self._falling = np.empty((2, len(active)))
        is_free = np.empty(len(active), np.bool_)
        _urges(active, coefs, gradient, *dual.box, self._rising, self._falling, is_free)
        self._most_rising, self._most_falling = float(self._rising.max()), float(self._falling.max())
        self.gap = self._most_rising + self._most_falling
        self.settled: Mask = (self._rising < -self._most_falling) & (self._falling < -self._most_rising)
        self.settled_share = np.count_nonzero(self.settled) / len(active)
        self.free: Ints = active[is_free]

    def worst(self, count: int, *, besides: Ints) -> Ints:
        """Return up to `count` bad violators, half that would rise and half that would fall.

        Call it only once, because it overwrites the urges.
        """
        places, worst = np.searchsorted(self.active, besides), np.zeros(len(self.active), np.bool_)
        for urges, least in ((self._rising, -self._most_falling), (self._falling, -self._most_rising)):
            urges[places] = -np.inf
            worst[_violators(urges, count // 2, above=least)] = True
        return self.active[np.flatnonzero(worst)]


def _violators(urges: Floats, count: int, above: float) -> Ints:
    """Pick about `count` urges over `above`: half are the greatest, and half are spread over a wider pool.

    The very worst violators tend to be neighbours, so that moving a few satisfies them all. The spread gives
    a round more to do.
    """
    # Taking the pool's threshold from a sample saves sorting all the urges.
    sample = np.sort(urges[::_POOL_FACTOR])
    if count < len(sample) and sample[-count] > above:
        above = np.nextafter(sample[-count], -np.inf)
    pool = np.flatnonzero(urges > above)
    if len(pool) <= count:
        return pool
    urges, half = urges[pool], count // 2
    threshold = np.sort(urges)[-half]
    greatest = pool[urges > threshold]
    tied = _spread(pool[urges == threshold], half - len(greatest))
    return np.concatenate([greatest, tied, _spread(pool, half)])


def _spread(values: Ints, count: int) -> Ints:
    return values[np.arange(count) * len(values) // count]


@compiled
def _urges(
    active: Ints,
    coefs: Floats,
    gradient: Floats,
    lower: Floats,
    upper: Floats,
    epsilon: float,
    rising: Floats,
    falling: Floats,
    free: Mask,
) -> None:
    """Write each active variable's urges to `rising` and `falling`, and whether it is free to `free`."""
    for position in range(len(active)):
        i = active[position]
        g, coef = item(gradient, i), item(coefs, i)
        can_rise, can_fall = coef < item(upper, i), coef > item(lower, i)
        rising[position] = g + (epsilon if coef < 0 else -epsilon) if can_rise else -np.inf
        falling[position] = (epsilon if coef > 0 else -epsilon) - g if can_fall else -np.inf
        free[position] = can_rise & can_fall & ((coef != 0) | (epsilon == 0))
