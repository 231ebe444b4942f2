"""Shapes that a person can believe: risk rises or falls with a number, and turns at most once."""

from itertools import accumulate

import numpy as np

from svmq.core.arrays import Floats, Ints

# A turn must gain this much log likelihood, and this share of all that the column gains.
LEAST_GAIN_OF_A_TURN, LEAST_SHARE_OF_A_TURN = 1.0, 0.03


def choose_shape(effects: Floats, curvatures: Floats, direction: int = 0) -> tuple[Floats, Ints]:
    """Return the nearest effects of such a shape, and at each edge 1 if they may rise or -1 if they may fall.

    This is unimodal regression (Stout, 2008). A `direction` of 1 or -1 allows only that one.
    """
    count, weights = len(effects), curvatures + 1e-9
    # Each shape is the sign of its first slope, and the number of bins on that slope.
    errors: dict[tuple[int, int], float] = {}
    for sign in [direction] if direction else [1, -1]:
        before = _fit_rising(sign * effects, weights)[1]
        after = _fit_rising(sign * effects[::-1], weights[::-1])[1][::-1]
        turn = LEAST_GAIN_OF_A_TURN + LEAST_SHARE_OF_A_TURN * gain_of(effects, weights)
        errors[sign, count] = before[count]
        errors |= {(sign, at): before[at] + after[at] + turn for at in range(1, count) if not direction}
    sign, at = min(errors, key=errors.__getitem__)
    first = _fit_rising(sign * effects[:at], weights[:at])[0]
    second = _fit_rising(sign * effects[at:][::-1], weights[at:][::-1])[0][::-1]
    peak = at if len(second) and second[0] > first[-1] else at - 1
    return sign * np.r_[first, second], np.where(np.arange(count - 1) < peak, sign, -sign)


def gain_of(effects: Floats, curvatures: Floats) -> float:
    """Give the log likelihood that these effects gain over their mean."""
    return float(curvatures @ (effects - np.average(effects, weights=curvatures)) ** 2 / 2)


def _fit_rising(values: Floats, weights: Floats) -> tuple[Floats, list[float]]:
    """Pool adjacent violators. Return the rising fit, and the error of the best such fit of each prefix."""
    pools: list[tuple[float, float, int]] = []
    added = []
    for mean, weight in zip(values.tolist(), weights.tolist(), strict=True):
        size, error = 1, 0.0
        while pools and pools[-1][0] > mean:
            its_mean, its_weight, its_size = pools.pop()
            both = weight + its_weight
            error += weight * its_weight / both * (mean - its_mean) ** 2 / 2
            mean, weight, size = (mean * weight + its_mean * its_weight) / both, both, size + its_size
        pools.append((mean, weight, size))
        added.append(error)
    fitted = np.repeat([mean for mean, _, _ in pools], [size for _, _, size in pools])
    return fitted, list(accumulate(added, initial=0.0))
