"""Whether rows are new to a model. Its support vectors are training rows, so it can recognise those."""

import numpy as np

from svmq.core.svm.duplicates import first_copies
from svmq.core.svm.machine import Machine
from svmq.core.svm.points import Points
from svmq.core.svm.vectors import Vectors

_SHARE_BEYOND_CHANCE = 0.05


def repeated_share(points: Points) -> float:
    """The share of rows that equal another, which is about the chance that a new row equals one of them."""
    firsts = first_copies(Vectors.from_points(points))
    return float(np.mean(np.bincount(firsts)[firsts] > 1))


def count_recognised(machine: Machine, points: Points) -> int:
    """The points that equal a support vector. A linear machine keeps none."""
    if machine.kernel.name == "linear":
        return 0
    known, new = Vectors.from_points(machine.support), Vectors.from_points(points)
    return int(np.count_nonzero(first_copies(known.followed_by(new))[known.size :] < known.size))


def is_beyond_chance(recognised: int, rows: int, repeated_in_training: float) -> bool:
    return recognised > rows * (2 * repeated_in_training + _SHARE_BEYOND_CHANCE)
