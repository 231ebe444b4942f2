"""Testing whether a file matches a model's training rows more often than chance would explain."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Array

# The Bloom filter's false-positive rate.
FALSE_MATCH_RATE = 0.012
_SHARE_BEYOND_CHANCE = 0.05


class Matches(NamedTuple):
    """How many of the tested `rows` a filter `recognised`, and the share of training rows that repeat."""

    recognised: int
    rows: int
    repeated_in_training: float


def known_share(findings: Iterable[Matches]) -> float | None:
    """Return the highest match rate among the filters that matched beyond chance, or None if none did."""
    return max((each.recognised / each.rows for each in findings if is_beyond_chance(*each)), default=None)


def repeated_share(hashes: Array) -> float:
    """Return the share of rows that equal another, which is about the chance that a new row equals one."""
    rising = np.sort(hashes)
    differs = np.concatenate([[True], rising[1:] != rising[:-1], [True]])
    return float((len(hashes) - np.count_nonzero(differs[1:] & differs[:-1])) / len(hashes))


def is_beyond_chance(recognised: int, rows: int, repeated_in_training: float) -> bool:
    """Return whether significantly and materially more rows matched than new rows would.

    Chance is the filter's false matches plus about twice the share of training rows that repeat.
    """
    new = 1 - repeated_in_training
    chance = 1 - new * new * (1 - FALSE_MATCH_RATE)
    noise = 3 * math.sqrt(rows * chance * (1 - chance))
    return recognised > rows * chance + max(noise + 1, rows * _SHARE_BEYOND_CHANCE * new)
