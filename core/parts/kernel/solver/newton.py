"""Newton steps on the free variables of a working set.

SMO zigzags when the kernel block is nearly singular and the bounds are far away, as with a large C or with
unscaled features: its iterations grow in proportion to C. A Newton step crosses such a valley at once. When a
bound cuts the step short, that variable is fixed there and the others go on.
"""

import math

import numpy as np

from svmq.core.arrays import Array, Floats, Mask
from svmq.core.compute.compiler import compiled, inlined

_MOST_WORK = 100_000_000  # One call's steps may take this many multiply-adds.


def factoring_work(free: int) -> int:
    return free**3 // 6


def improve(block: Array, gradient: Floats, coefs: Floats, lower: Floats, upper: Floats) -> int:
    """Move the free `coefs` toward their joint optimum, in place. Returns the multiply-adds spent."""
    free = np.flatnonzero((lower < coefs) & (coefs < upper))
    size = len(free)
    matrix = block[np.ix_(free, free)].astype(np.float64)
    # Damping covers the block's rounding, and turns a flat direction into a long step toward a bound.
    damping = 4 * math.sqrt(size) * float(np.finfo(block.dtype).eps)
    factor = matrix.copy()
    factor.ravel()[:: size + 1] += damping * matrix.diagonal() + 1e-100
    steps = 0
    if size >= 2 and _factorise(factor):
        moved, limit = coefs[free], _MOST_WORK // (3 * size**2) + 1
        scratch, loose = np.empty((3, size)), np.ones(size, np.bool_)
        steps = _descend(
            matrix, factor, gradient[free], moved, lower[free], upper[free], loose, scratch, limit
        )
        coefs[free] = moved
    return factoring_work(size) + 3 * steps * size**2


@inlined
def _add_multiple(target: Floats, factor: float, source: Floats) -> None:
    for k in range(len(target)):
        target[k] += factor * source[k]


@inlined
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@compiled
def _factorise(factor: Floats) -> bool:
    """Replace A's upper triangle by its Cholesky factor U. Return False if A is not positive definite."""
    for k in range(len(factor)):
        for j in range(k):
            _add_multiple(factor[k, k:], -factor[j, k], factor[j, k:])
        if not factor[k, k] > 0:
            return False
        root = math.sqrt(factor[k, k])
        for j in range(k, len(factor)):
            factor[k, j] /= root
    return True


@inlined
def _remove(factor: Floats, gone: int) -> None:
    """Make U the factor of A without one variable, by rotating that variable's row into the later ones."""
    for k in range(gone + 1, len(factor)):
        radius = math.hypot(factor[k, k], factor[gone, k])
        cosine, sine = factor[k, k] / radius, factor[gone, k] / radius
        kept, spent = factor[k, k:], factor[gone, k:]
        for j in range(len(kept)):
            kept[j], spent[j] = cosine * kept[j] + sine * spent[j], cosine * spent[j] - sine * kept[j]


@inlined
def _find_direction(factor: Floats, gradient: Floats, loose: Mask, ones: Floats, direction: Floats) -> None:
    """Solve A d = g - b for the `loose` variables, with the bias b that makes d sum to zero."""
    size = len(gradient)
    for k in range(size):
        direction[k], ones[k] = gradient[k], 1
    for k in range(size):
        scale = loose[k] / factor[k, k]
        direction[k], ones[k] = direction[k] * scale, ones[k] * scale
        _add_multiple(direction[k + 1 :], -direction[k], factor[k, k + 1 :])
        _add_multiple(ones[k + 1 :], -ones[k], factor[k, k + 1 :])
    _add_multiple(direction, -_dot(ones, direction) / _dot(ones, ones), ones)
    total, count = 0.0, 0
    for k in range(size - 1, -1, -1):
        direction[k] = loose[k] * (direction[k] - _dot(factor[k, k + 1 :], direction[k + 1 :])) / factor[k, k]
        total, count = total + direction[k], count + loose[k]
    # The solve leaves more rounding in the sum than the constraint can bear.
    for k in range(size):
        direction[k] -= loose[k] * total / count


@compiled
def _descend(
    matrix: Floats,
    factor: Floats,
    gradient: Floats,
    coefs: Floats,
    lower: Floats,
    upper: Floats,
    loose: Mask,
    scratch: Floats,
    limit: int,
) -> int:
    """Step until one is not cut short by a bound, and return the number of steps."""
    direction, ones, bend = scratch[0], scratch[1], scratch[2]
    limit = min(limit, len(coefs) - 1)
    for steps in range(1, limit + 1):
        _find_direction(factor, gradient, loose, ones, direction)
        for k in range(len(coefs)):
            bend[k] = 0
        for k in range(len(coefs)):
            _add_multiple(bend, direction[k], matrix[k])
        slope, curvature = _dot(gradient, direction), _dot(bend, direction)
        length, blocker = slope / curvature if curvature > 0 else np.inf, -1
        for k in range(len(coefs)):
            room = ((upper[k] if direction[k] > 0 else lower[k]) - coefs[k]) / direction[k]
            if direction[k] != 0 and room < length:
                length, blocker = room, k
        if not (slope > 0 and length < np.inf):
            return steps

        for k in range(len(coefs)):
            coefs[k] = min(max(coefs[k] + length * direction[k], lower[k]), upper[k])
        _add_multiple(gradient, -length, bend)
        if blocker < 0:
            return steps
        coefs[blocker] = upper[blocker] if direction[blocker] > 0 else lower[blocker]
        loose[blocker] = False
        _remove(factor, blocker)
    return limit
