"""The compiled loops of one region's SVM. `svm.py` has their mathematics.

Support vectors lie side by side in vector lanes, and rows are taken four at a time. A row's results depend on
no other row, and a single row is quick.
"""

import math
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
    load,
    magnitude,
    maximum,
    multiply_add,
    stay_rolled,
    store,
)

AT_ONCE = 4
# Below this difference between two exponents, their logarithmic mean is taken as the arithmetic one.
_NEARLY_EQUAL = 0.02
_HALF_LN2 = math.log(2) / 2


class Coordinates(NamedTuple):
    """Coordinate k of a row is `values[starts[k] + b]`, where b is the row's bin in `columns[k]`.

    The first `numbers` coordinates are numeric. The rest are categories, at most `mismatch` apart.
    Distances are scaled so that the kernel is 2 to the power of minus their sum.
    """

    columns: Ints
    starts: Ints
    values: Array
    numbers: int
    mismatch: float


class Support(NamedTuple):
    """Support vectors in tiles of LANES.

    `coordinates` is (tiles, coordinates, LANES), `totals` has each vector's sum of numeric coordinates as
    (tiles, LANES), and `coefs` is (outputs, tiles, LANES).
    """

    coordinates: Array
    totals: Array
    coefs: Array


class Expected(NamedTuple):
    """Holds the support vectors' m and M, shaped like their `coordinates` and `totals`."""

    exponents: Array
    totals: Array


class Scratch(NamedTuple):
    """Room for AT_ONCE rows.

    `rows` has their coordinates and then the sum of the numeric ones. `distances` and `kernels` are
    (tiles, AT_ONCE, LANES), and `sums` is (coordinates, AT_ONCE, LANES).
    """

    rows: Array
    distances: Array
    kernels: Array
    sums: Array


@inlined
def _look_up(coordinates: Coordinates, bins: Array, rows: Ints, first: int, out: Array) -> None:
    for r in range(AT_ONCE):
        row, total = rows[min(first + r, len(rows) - 1)], 0.0
        for k in range(len(coordinates.columns)):
            place = item(coordinates.starts, k) + item(bins, (item(coordinates.columns, k), row))
            out[k, r] = value = item(coordinates.values, place)
            total += value if k < coordinates.numbers else 0
        out[len(coordinates.columns), r] = total


@inlined
def _capped(difference: Lanes, most: float) -> Lanes:
    size = magnitude(difference)
    return if_greater(size, most, most, size)


@inlined
def _compare(coordinates: Coordinates, support: Support, scratch: Scratch) -> None:
    """Fill in the distances and the kernel values between the rows and every support vector."""
    x, count, most = scratch.rows, len(coordinates.columns), coordinates.mismatch
    for tile in range(len(support.totals)):
        # Since |x - z| = 2 max(x, z) - x - z, a numeric coordinate takes only two instructions.
        a = b = c = d = full_like(x, 0)
        for k in range(coordinates.numbers):
            stay_rolled()
            z = load(support.coordinates, (tile, k, 0))
            a, b = a + maximum(z, item(x, (k, 0))), b + maximum(z, item(x, (k, 1)))
            c, d = c + maximum(z, item(x, (k, 2))), d + maximum(z, item(x, (k, 3)))
        z = load(support.totals, (tile, 0))
        a, b = (a - z) + (a - item(x, (count, 0))), (b - z) + (b - item(x, (count, 1)))
        c, d = (c - z) + (c - item(x, (count, 2))), (d - z) + (d - item(x, (count, 3)))
        for k in range(coordinates.numbers, count):
            stay_rolled()
            z = load(support.coordinates, (tile, k, 0))
            a, b = a + _capped(z - item(x, (k, 0)), most), b + _capped(z - item(x, (k, 1)), most)
            c, d = c + _capped(z - item(x, (k, 2)), most), d + _capped(z - item(x, (k, 3)), most)
        _keep(scratch, tile, 0, a)
        _keep(scratch, tile, 1, b)
        _keep(scratch, tile, 2, c)
        _keep(scratch, tile, 3, d)


@inlined
def _keep(scratch: Scratch, tile: int, r: int, distance: Lanes) -> None:
    store(scratch.distances, (tile, r, 0), distance)
    store(scratch.kernels, (tile, r, 0), half_to_the(distance))


@inlined
def _sum_of_lanes(sums: Array, k: int, r: int) -> float:
    a = b = c = d = 0.0
    for lane in range(0, LANES, 4):
        a, b = a + item(sums, (k, r, lane)), b + item(sums, (k, r, lane + 1))
        c, d = c + item(sums, (k, r, lane + 2)), d + item(sums, (k, r, lane + 3))
    return float((a + b) + (c + d))


@inlined
def _store_sums(sums: Array, k: int, a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> None:
    store(sums, (k, 0, 0), a)
    store(sums, (k, 1, 0), b)
    store(sums, (k, 2, 0), c)
    store(sums, (k, 3, 0), d)


@inlined
def _weigh_kernels(support: Support, output: int, scratch: Scratch) -> None:
    """Leave each row's sum of coefficients times kernel values in the lanes of `scratch.sums[0]`."""
    kernels = scratch.kernels
    a = b = c = d = full_like(kernels, 0)
    for tile in range(len(support.totals)):
        stay_rolled()
        coefs = load(support.coefs, (output, tile, 0))
        a = multiply_add(coefs, load(kernels, (tile, 0, 0)), a)
        b = multiply_add(coefs, load(kernels, (tile, 1, 0)), b)
        c = multiply_add(coefs, load(kernels, (tile, 2, 0)), c)
        d = multiply_add(coefs, load(kernels, (tile, 3, 0)), d)
    _store_sums(scratch.sums, 0, a, b, c, d)


@compiled
def sum_kernels(
    coordinates: Coordinates, support: Support, bins: Array, rows: Ints, scratch: Scratch, out: Floats
) -> None:
    """Set `out`, which is (rows, outputs), to the margins of `bins[:, rows]` without their biases."""
    for first in range(0, len(rows), AT_ONCE):
        _look_up(coordinates, bins, rows, first, scratch.rows)
        _compare(coordinates, support, scratch)
        for output in range(len(support.coefs)):
            _weigh_kernels(support, output, scratch)
            for r in range(min(AT_ONCE, len(rows) - first)):
                out[first + r, output] = _sum_of_lanes(scratch.sums, 0, r)


@inlined
def _to_logarithmic_means(support: Support, expected: Expected, output: int, scratch: Scratch) -> None:
    """Replace each kernel value by its coefficient times (K - V) / (M - D)."""
    for tile in range(len(support.totals)):
        exponent, coefs = load(expected.totals, (tile, 0)), load(support.coefs, (output, tile, 0))
        usual = half_to_the(exponent)
        for r in range(AT_ONCE):
            kernel, closer = (
                load(scratch.kernels, (tile, r, 0)),
                exponent - load(scratch.distances, (tile, r, 0)),
            )
            mean = if_greater(
                magnitude(closer), _NEARLY_EQUAL, (kernel - usual) / closer, (kernel + usual) * _HALF_LN2
            )
            store(scratch.kernels, (tile, r, 0), coefs * mean)


@inlined
def _share(
    is_number: bool, most: float, k: int, support: Support, expected: Expected, scratch: Scratch
) -> None:
    """Leave each row's contribution of coordinate k in the lanes of `scratch.sums[k]`."""
    x, weights = scratch.rows, scratch.kernels
    a = b = c = d = full_like(x, 0)
    for tile in range(len(support.totals)):
        stay_rolled()
        z, usual = load(support.coordinates, (tile, k, 0)), load(expected.exponents, (tile, k, 0))
        a = _add_share(is_number, most, z - item(x, (k, 0)), usual, load(weights, (tile, 0, 0)), a)
        b = _add_share(is_number, most, z - item(x, (k, 1)), usual, load(weights, (tile, 1, 0)), b)
        c = _add_share(is_number, most, z - item(x, (k, 2)), usual, load(weights, (tile, 2, 0)), c)
        d = _add_share(is_number, most, z - item(x, (k, 3)), usual, load(weights, (tile, 3, 0)), d)
    _store_sums(scratch.sums, k, a, b, c, d)


@inlined
def _add_share(
    is_number: bool, most: float, difference: Lanes, usual: Lanes, weight: Lanes, total: Lanes
) -> Lanes:
    distance = magnitude(difference) if is_number else _capped(difference, most)
    return multiply_add(usual - distance, weight, total)


@compiled
def share_kernels(
    coordinates: Coordinates,
    support: Support,
    expected: Expected,
    output: int,
    bins: Array,
    rows: Ints,
    scratch: Scratch,
    sums: Floats,
    out: Floats,
) -> None:
    """Add the rows' contributions to `out`, which is (rows, columns). Set `sums` as `sum_kernels` does."""
    for first in range(0, len(rows), AT_ONCE):
        count = min(AT_ONCE, len(rows) - first)
        _look_up(coordinates, bins, rows, first, scratch.rows)
        _compare(coordinates, support, scratch)
        _weigh_kernels(support, output, scratch)
        for r in range(count):
            sums[first + r] = _sum_of_lanes(scratch.sums, 0, r)
        _to_logarithmic_means(support, expected, output, scratch)
        for k in range(coordinates.numbers):
            _share(True, coordinates.mismatch, k, support, expected, scratch)
        for k in range(coordinates.numbers, len(coordinates.columns)):
            _share(False, coordinates.mismatch, k, support, expected, scratch)
        for k in range(len(coordinates.columns)):
            for r in range(count):
                out[first + r, coordinates.columns[k]] += _sum_of_lanes(scratch.sums, k, r)
