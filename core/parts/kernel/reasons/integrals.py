"""The compiled loops that evaluate the Shapley integral of `radial.py`.

Support vectors lie side by side in vector lanes and rows are taken in turn. A single row therefore costs no
more than a row of a batch, and has the same bits in any batch.
"""

from typing import NamedTuple

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.compute.compiler import compiled, inlined
from svmq.core.compute.lanes import (
    LANES,
    Lanes,
    full_like,
    half_to_the,
    if_greater,
    item,
    largest,
    load,
    magnitude,
    multiply_add,
    store,
)
from svmq.core.parts.kernel.reasons.quadrature import Rules

NUMBER, CATEGORY = -1, -2
_CHUNK = 16  # This many tiles stay in the second-level cache while the rows pass over them.


class Factors(NamedTuple):
    """How two values in one column give that column's factor of the kernel.

    It is 2^-|x - z|, or 2^-(x - z)^2 if `squared`, and `mismatch` for unequal categories. `kinds[k]` is
    NUMBER, CATEGORY, or the coordinate that holds the missing indicator of the number in column k.
    """

    kinds: Ints
    squared: bool
    mismatch: float


class SupportTiles(NamedTuple):
    """Support vectors in groups of LANES.

    `coordinates` is (tiles, coordinates, LANES), `means` (tiles, columns, LANES) and `coefs` (tiles, LANES).
    """

    coordinates: Array
    means: Array
    coefs: Array


# Each column keeps these vectors in the scratch array, which is (columns, SCRATCH_VECTORS, LANES).
_MIDDLE, _GAP, _BEFORE_LOW, _BEFORE_HIGH, _TOTAL = range(SCRATCH_VECTORS := 5)


@inlined
def _distance(squared: bool, difference: Lanes) -> Lanes:
    return difference * difference if squared else magnitude(difference)


@inlined
def _factor(factors: Factors, coordinates: Array, tile: int, k: int, value: float, flag: float) -> Lanes:
    kind = item(factors.kinds, k)
    difference = load(coordinates, (tile, k, 0)) - value
    if kind == CATEGORY:
        return if_greater(magnitude(difference), 0, factors.mismatch, 1)
    distance = _distance(factors.squared, difference)
    if kind != NUMBER:
        distance = distance + _distance(factors.squared, load(coordinates, (tile, kind, 0)) - flag)
    return half_to_the(distance)


@compiled
def average_factors(factors: Factors, tiles: SupportTiles, k: int, atoms: Floats) -> None:
    """Set column k of `tiles.means`, from atoms that are rows of a value, an indicator and a share."""
    for tile in range(len(tiles.means)):
        mean = full_like(tiles.means, 0)
        for atom in range(len(atoms)):
            factor = _factor(
                factors, tiles.coordinates, tile, k, item(atoms, (atom, 0)), item(atoms, (atom, 1))
            )
            mean = multiply_add(factor, item(atoms, (atom, 2)), mean)
        store(tiles.means, (tile, k, 0), mean)


@inlined
def _compare(
    factors: Factors, tiles: SupportTiles, tile: int, rows: Array, row: int, scratch: Array
) -> float:
    """Store (u + v) / 2 and u - v for each column, and return the tile's largest sum of |u - v|."""
    distance = full_like(scratch, 0)
    for k in range(len(scratch)):
        flag = item(rows, (row, max(item(factors.kinds, k), 0)))
        factor = _factor(factors, tiles.coordinates, tile, k, item(rows, (row, k)), flag)
        mean = load(tiles.means, (tile, k, 0))
        gap = factor - mean
        store(scratch, (k, _MIDDLE, 0), multiply_add(gap, 0.5, mean))
        store(scratch, (k, _GAP, 0), gap)
        distance = distance + magnitude(gap)
    return float(largest(distance))


@inlined
def _add_nodes(offset: float, weight: float, coefs: Lanes, scratch: Array) -> None:
    """Add the integrands at 1/2 - offset and 1/2 + offset to each column's total.

    The product without column k is that of the columns before it times that of the columns after it.
    Dividing the whole product by factor k would fail where factors underflow.
    """
    low = high = coefs
    for k in range(len(scratch)):
        middle, gap = load(scratch, (k, _MIDDLE, 0)), load(scratch, (k, _GAP, 0))
        store(scratch, (k, _BEFORE_LOW, 0), low)
        store(scratch, (k, _BEFORE_HIGH, 0), high)
        low, high = low * multiply_add(gap, -offset, middle), high * multiply_add(gap, offset, middle)
    low = high = full_like(scratch, weight)
    for k in range(len(scratch) - 1, -1, -1):
        middle, gap = load(scratch, (k, _MIDDLE, 0)), load(scratch, (k, _GAP, 0))
        others = low * load(scratch, (k, _BEFORE_LOW, 0))
        others = multiply_add(high, load(scratch, (k, _BEFORE_HIGH, 0)), others)
        store(scratch, (k, _TOTAL, 0), multiply_add(gap, others, load(scratch, (k, _TOTAL, 0))))
        low, high = low * multiply_add(gap, -offset, middle), high * multiply_add(gap, offset, middle)


@compiled
def add_values(
    factors: Factors, tiles: SupportTiles, rules: Rules, rows: Array, scratch: Array, out: Floats
) -> None:
    """Add the Shapley values of `rows`, which is (n, coordinates), to `out`, which is (n, columns)."""
    for first in range(0, len(tiles.coefs), _CHUNK):
        for row in range(len(rows)):
            for k in range(len(scratch)):
                store(scratch, (k, _TOTAL, 0), full_like(scratch, 0))
            for tile in range(first, min(first + _CHUNK, len(tiles.coefs))):
                distance, rule = _compare(factors, tiles, tile, rows, row, scratch), 0
                while distance > item(rules.reaches, rule):
                    rule += 1
                for pair in range(item(rules.starts, rule), item(rules.starts, rule + 1)):
                    offset, weight = item(rules.offsets, pair), item(rules.weights, pair)
                    _add_nodes(offset, weight, load(tiles.coefs, (tile, 0)), scratch)
            for k in range(len(scratch)):
                total = item(out, (row, k))
                for lane in range(LANES):
                    total += item(scratch, (k, _TOTAL, lane))
                out[row, k] = total
