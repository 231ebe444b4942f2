"""Sequential minimal optimisation on a working set whose kernel block is in memory.

Each iteration takes the row i with the highest gradient that can move up and, among the rows that can move
down, the j whose exchange with i gains most (Fan, Chen and Lin's second-order rule, JMLR 6, 2005). It moves
c_i up and c_j down by (g_i - g_j) / eta, where eta = K_ii + K_jj - 2 K_ij, or as far as the bounds allow.
In regression g includes the slope of the term epsilon |c|, and a step ends at zero, where that slope changes.

A long run means that the variables interact, and that later steps undo part of each. Its steps therefore
overshoot a little (successive over-relaxation). Any factor below 2 still raises the objective.
"""

import numpy as np

from svmq.core.arrays import Array, Floats
from svmq.core.compute.compiler import compiled, inlined
from svmq.core.compute.lanes import (
    LANES,
    Lanes,
    full_like,
    if_greater,
    lane_numbers,
    largest,
    load,
    maximum,
    multiply_add,
    store,
)
from svmq.core.compute.memory import aligned
from svmq.core.parts.kernel.solver.box import Box

_OVER_RELAXATION, _EXACT_STEPS = 1.3, 50
_LEAST_CURVATURE = 1e-100
_RUNAWAY_GAP = 1e100  # The problem has no maximum. Stopping short of overflow lets the caller say why.


class Smo:
    """Improves `coefs` in place. `block` is their (q, q) matrix, with its rows padded to whole vectors."""

    def __init__(self, block: Array, gradient: Floats, coefs: Floats, box: Box) -> None:
        size = len(coefs)
        grad, diagonal, can_rise, can_fall = vectors = aligned((4, block.shape[1]), block.dtype)
        vectors[:2], vectors[2:] = 0, -np.inf
        can_rise[:size], can_fall[:size] = box.rise_offsets(coefs), box.fall_offsets(coefs)
        diagonal[:size] = block.diagonal()
        # Only differences matter, and measured from the middle float32 resolves them however small they get.
        middle = ((gradient + can_rise[:size]).max() + (gradient - can_fall[:size]).min()) / 2
        grad[:size] = gradient - middle if np.isfinite(middle) else 0
        rounding = float(np.finfo(block.dtype).eps)
        self._arguments = block, diagonal, grad, can_rise, can_fall, coefs, *box, rounding

    def run(self, goal: float, limit: int) -> int:
        """Iterate until the KKT gap is under `goal`. Returns the iterations, at most `limit`."""
        return _iterate(*self._arguments, goal, limit)


@inlined
def _position_of(best: Lanes, offsets: Lanes) -> int:
    """Return the argmax, given each vector lane's best value and the offset of the vector that held it."""
    return int(largest(if_greater(largest(best), best, -1, offsets + lane_numbers(best))))


@inlined
def _move(block: Array, i: int, j: int, step: float, grad: Array, can_rise: Array) -> int:
    """Update the gradient for a step from j to i, and return the row that most wants to rise next."""
    best, offsets = full_like(grad, -np.inf), full_like(grad, 0)
    for k in range(0, len(grad), LANES):
        g = multiply_add(load(block, (j, k)) - load(block, (i, k)), step, load(grad, k))
        store(grad, k, g)
        candidate = g + load(can_rise, k)
        offsets, best = if_greater(candidate, best, k, offsets), maximum(candidate, best)
    return _position_of(best, offsets)


@inlined
def _partner(
    block: Array, diagonal: Array, i: int, highest: float, floor: float, grad: Array, can_fall: Array
) -> tuple[int, float]:
    """Return the row that gains most from an exchange with i, whose slope is `highest`, and the KKT gap."""
    best = offsets = gap = full_like(grad, 0)
    own = diagonal[i]
    for k in range(0, len(grad), LANES):
        slope = maximum(highest - load(grad, k) + load(can_fall, k), 0)
        eta = maximum(multiply_add(load(block, (i, k)), -2, load(diagonal, k) + own), floor)
        gain = slope * slope / eta
        offsets, best = if_greater(gain, best, k, offsets), maximum(gain, best)
        gap = maximum(slope, gap)
    return _position_of(best, offsets), largest(gap) if largest(best) > 0 else 0.0


@compiled
def _iterate(
    block: Array,
    diagonal: Array,
    grad: Array,
    can_rise: Array,
    can_fall: Array,
    coefs: Floats,
    lower: Floats,
    upper: Floats,
    epsilon: float,
    rounding: float,
    goal: float,
    limit: int,
) -> int:
    """Run SMO steps in place, and return their number.

    `can_rise` and `can_fall` hold the box's offsets, which are -inf for no, so that adding one masks a row.
    """
    i, j, step = 0, 0, 0.0
    for iteration in range(limit + 1):
        i = _move(block, i, j, step, grad, can_rise)
        if iteration == limit or i >= len(coefs) or coefs[i] == upper[i]:
            return iteration
        # Equal rows and indefinite kernels give eta <= 0. A small positive eta steps to the bound.
        floor = rounding * abs(diagonal[i]) + _LEAST_CURVATURE
        highest = grad[i] + can_rise[i]
        j, gap = _partner(block, diagonal, i, highest, floor, grad, can_fall)
        if not goal <= gap < _RUNAWAY_GAP:
            return iteration

        eta = max(np.float64(diagonal[i]) + diagonal[j] - 2 * block[i, j], floor)
        top = 0.0 if epsilon > 0 and coefs[i] < 0 else upper[i]
        bottom = 0.0 if epsilon > 0 and coefs[j] > 0 else lower[j]
        room_i, room_j = top - coefs[i], coefs[j] - bottom
        relaxation = _OVER_RELAXATION if iteration > _EXACT_STEPS + len(coefs) // 2 else 1.0
        step = min(relaxation * (highest - grad[j] + can_fall[j]) / eta, room_i, room_j)
        # Land on a bound exactly, or rounding would leave the row free by a hair.
        coefs[i] = top if step == room_i else min(coefs[i] + step, top)
        coefs[j] = bottom if step == room_j else max(coefs[j] - step, bottom)
        for row in (i, j):
            coef = coefs[row]
            can_rise[row] = (epsilon if coef < 0 else -epsilon) if coef < upper[row] else -np.inf
            can_fall[row] = (epsilon if coef > 0 else -epsilon) if coef > lower[row] else -np.inf
    return limit
