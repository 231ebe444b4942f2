"""Whether rows are new to a model."""

import math

import numpy as np

from svmq.core.evidence.fingerprints import FALSE_MATCH_RATE, Hashes

_SHARE_BEYOND_CHANCE = 0.05


def repeated_share(hashes: Hashes) -> float:
    """The share of rows that equal another, which is about the chance that a new row equals one of them."""
    counts = np.unique(hashes, return_counts=True)[1]
    return float(counts[counts > 1].sum() / len(hashes))


def is_beyond_chance(recognised: int, rows: int, repeated_in_training: float) -> bool:
    """Twice the training rows' own repeats are allowed for, or as much of that as there is room for."""
    new = 1 - repeated_in_training
    chance = 1 - new * new * (1 - FALSE_MATCH_RATE)
    noise = 3 * math.sqrt(rows * chance * (1 - chance))
    return recognised > rows * chance + max(noise + 1, rows * _SHARE_BEYOND_CHANCE * new)
