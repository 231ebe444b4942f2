"""Compressing a column's distribution into a few weighted values, called *atoms*.

Neighbouring values are pooled into bins, and each bin becomes its two-point Gauss rule: the pair of atoms
with the bin's mass, mean, variance and skew. The mean of a smooth function over a bin of width h is then off
by a term in h^4, and that of a function with a kink by a term in h, in the one bin that holds the kink.
"""

from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask, sum_by


class Atoms(NamedTuple):
    """Values with their shares of the weight, in order of column."""

    columns: Ints
    values: Floats
    shares: Floats


def summarise(columns: Ints, values: Floats, shares: Floats, most: int) -> Atoms:
    """Return at most `most` atoms for each column, from entries sorted by column and then by value.

    A column with no more distinct values than that is kept exactly.
    """
    if len(values) == 0:
        return Atoms(columns, values, shares)
    first = np.flatnonzero(_changes(columns) | _changes(values))
    columns, values, shares = columns[first], values[first], np.add.reduceat(shares, first)
    opens = _changes(columns)
    group = np.cumsum(opens) - 1
    crowded = (np.bincount(group) > most)[group]
    if not crowded.any():
        return Atoms(columns, values, shares)
    bins = np.minimum(_levels(group, opens, values, shares) * (most // 2), most // 2 - 1).astype(np.int64)
    return _gauss_pairs(Atoms(columns, values, shares), opens | ~crowded | _changes(bins))


def _changes(values: Floats | Ints) -> Mask:
    return np.concatenate([[True], values[1:] != values[:-1]])


def _levels(group: Ints, opens: Mask, values: Floats, shares: Floats) -> Floats:
    """Place each value between 0 and 1 in its column, on a scale where equal steps make good bins.

    The scale averages two measures. sqrt(mass x width) evens out the error at a kink, and gives distant
    values their own bins. Mass alone keeps the bulk finely binned when one extreme outlier dominates the
    first measure.
    """
    masses = np.where(opens, 0, shares + np.roll(shares, 1))
    spans = np.sqrt(masses) * np.sqrt(np.where(opens, 0, values / 2 - np.roll(values, 1) / 2))
    steps = np.zeros(len(values))
    for part in (masses, spans):
        totals = sum_by(group, part)
        steps += part / np.where(totals > 0, totals, 1)[group] / 2
    climbed = np.cumsum(steps)
    return np.asarray(climbed - climbed[opens][group])


def _gauss_pairs(atoms: Atoms, opens: Mask) -> Atoms:
    """Replace each run of atoms, which begins where `opens` is set, by two, or by one if it has no spread."""
    first, run = np.flatnonzero(opens), np.cumsum(opens) - 1
    low, high = atoms.values[first], np.maximum.reduceat(atoms.values, first)
    # Moments are taken on a scale of -1 to 1, since cubes of huge values would overflow.
    middle, radius = low + (high / 2 - low / 2), high / 2 - low / 2
    scaled = (atoms.values - middle[run]) / np.where(radius > 0, radius, 1)[run]
    mass = np.add.reduceat(atoms.shares, first)
    mean = np.add.reduceat(atoms.shares * scaled, first) / mass
    centred = scaled - mean[run]
    squares = atoms.shares * centred**2
    variance = np.add.reduceat(squares, first) / mass
    spread = variance > 0
    lean = np.add.reduceat(squares * centred, first) / mass / np.where(spread, 2 * variance, 1)
    reach = np.sqrt(lean**2 + variance)
    lower_part = np.where(spread, (1 + lean / np.where(spread, reach, 1)) / 2, 1)
    values = (middle + radius * np.clip([mean + lean - reach, mean + lean + reach], -1, 1)).T
    shares = (mass * np.array([lower_part, 1 - lower_part])).T
    kept = shares > 0
    return Atoms(np.repeat(atoms.columns[first], kept.sum(axis=1)), values[kept], shares[kept])
