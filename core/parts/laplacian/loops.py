"""The compiled loops of one region's SVM. `svm.py` has their mathematics.

Support vectors lie side by side in vector lanes, and rows are taken four at a time. A row's results depend on
no other row, and a single row is quick. Distances are summed exactly in 16-bit integers, of which a vector
instruction takes twice as many as of float32.
"""

import math
from typing import NamedTuple

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.compute.compiler import compiled, inlined
from svmq.core.compute.lanes import (
    LANES,
    Lanes,
    floats_like,
    full_like,
    half_to_the,
    if_equal,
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
_CHUNK = 24  # The weights of this many tiles stay in the first-level cache while the coordinates pass.
# Below this difference between two exponents, their logarithmic mean is taken as the arithmetic one.
_NEARLY_EQUAL = 0.02
_HALF_LN2 = math.log(2) / 2


class Coordinates(NamedTuple):
    """Coordinate k of a row is `values[starts[k] + b]`, where b is the row's bin in `columns[k]`.

    The first `numbers` coordinates are numeric. The rest are categories, which are `mismatch` apart unless
    they are equal. The kernel is 2 to the power of minus `unit` times the sum of the distances.
    """

    columns: Ints
    starts: Ints
    values: Array
    numbers: int
    mismatch: int
    unit: float


class Support(NamedTuple):
    """Support vectors in tiles of LANES.

    `coordinates` is (tiles, coordinates, LANES), `totals` has each vector's sum of numeric coordinates as
    (tiles, LANES), and `coefs` is (outputs, tiles, LANES).
    """

    coordinates: Array
    totals: Array
    coefs: Array


class Expected(NamedTuple):
    """Holds the support vectors' m, in units, and M. They are shaped like `coordinates` and `totals`."""

    exponents: Array
    totals: Array


class Scratch(NamedTuple):
    """Room for AT_ONCE rows, in arrays that are each (items, AT_ONCE, LANES).

    `rows` has their coordinates and then the sum of the numeric ones, repeated in every lane. `distances` and
    `kernels` have an item for each tile, and `sums` one for each coordinate and one more.
    """

    rows: Array
    distances: Array
    kernels: Array
    sums: Array


@inlined
def _look_up(coordinates: Coordinates, bins: Array, rows: Ints, first: int, out: Array) -> None:
    for r in range(AT_ONCE):
        row, total = rows[min(first + r, len(rows) - 1)], 0
        for k in range(len(coordinates.columns)):
            place = item(coordinates.starts, k) + item(bins, (item(coordinates.columns, k), row))
            value = item(coordinates.values, place)
            store(out, (k, r, 0), full_like(out, value))
            total += value if k < coordinates.numbers else 0
        store(out, (len(coordinates.columns), r, 0), full_like(out, total))


@inlined
def _four(array: Array, at: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    return load(array, (at, 0, 0)), load(array, (at, 1, 0)), load(array, (at, 2, 0)), load(array, (at, 3, 0))


@inlined
def _store_four(array: Array, at: int, a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> None:
    store(array, (at, 0, 0), a)
    store(array, (at, 1, 0), b)
    store(array, (at, 2, 0), c)
    store(array, (at, 3, 0), d)


@inlined
def _exponents(coordinates: Coordinates, scratch: Scratch, tile: int, r: int) -> Lanes:
    return floats_like(scratch.kernels, load(scratch.distances, (tile, r, 0))) * coordinates.unit


@inlined
def _compare(coordinates: Coordinates, support: Support, scratch: Scratch) -> None:
    """Fill in the distances and the kernel values between the rows and every support vector."""
    count, step = len(coordinates.columns), full_like(scratch.rows, coordinates.mismatch)
    for tile in range(len(support.totals)):
        # Since |x - z| = 2 max(x, z) - x - z, a numeric coordinate takes only two instructions.
        a = b = c = d = full_like(scratch.rows, 0)
        for k in range(coordinates.numbers):
            stay_rolled()
            z, (p, q, r, s) = load(support.coordinates, (tile, k, 0)), _four(scratch.rows, k)
            a, b, c, d = a + maximum(z, p), b + maximum(z, q), c + maximum(z, r), d + maximum(z, s)
        z, (p, q, r, s) = load(support.totals, (tile, 0)), _four(scratch.rows, count)
        a, b, c, d = a + a - z - p, b + b - z - q, c + c - z - r, d + d - z - s
        for k in range(coordinates.numbers, count):
            stay_rolled()
            z, (p, q, r, s) = load(support.coordinates, (tile, k, 0)), _four(scratch.rows, k)
            a, b = if_equal(z, p, a, a + step), if_equal(z, q, b, b + step)
            c, d = if_equal(z, r, c, c + step), if_equal(z, s, d, d + step)
        _store_four(scratch.distances, tile, a, b, c, d)
    for tile in range(len(support.totals)):
        for row in range(AT_ONCE):
            store(scratch.kernels, (tile, row, 0), half_to_the(_exponents(coordinates, scratch, tile, row)))


@inlined
def _sum_of_lanes(sums: Array, k: int, r: int) -> float:
    a = b = c = d = 0.0
    for lane in range(0, LANES, 4):
        a, b = a + item(sums, (k, r, lane)), b + item(sums, (k, r, lane + 1))
        c, d = c + item(sums, (k, r, lane + 2)), d + item(sums, (k, r, lane + 3))
    return float((a + b) + (c + d))


@inlined
def _weigh_kernels(support: Support, output: int, scratch: Scratch) -> None:
    """Leave each row's sum of coefficients times kernel values in the lanes of `scratch.sums[0]`."""
    a = b = c = d = full_like(scratch.kernels, 0)
    for tile in range(len(support.totals)):
        stay_rolled()
        coefs, (p, q, r, s) = load(support.coefs, (output, tile, 0)), _four(scratch.kernels, tile)
        a, b = multiply_add(coefs, p, a), multiply_add(coefs, q, b)
        c, d = multiply_add(coefs, r, c), multiply_add(coefs, s, d)
    _store_four(scratch.sums, 0, a, b, c, d)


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
def _to_weights(coordinates: Coordinates, coefs: Array, expected: Expected, scratch: Scratch) -> None:
    """Replace each kernel value by its coefficient times (K - V) / (M - D), and total them in `sums[-1]`."""
    last = len(scratch.sums) - 1
    for r in range(AT_ONCE):
        store(scratch.sums, (last, r, 0), full_like(scratch.sums, 0))
    for tile in range(len(coefs)):
        exponent = load(expected.totals, (tile, 0))
        usual = half_to_the(exponent)
        for r in range(AT_ONCE):
            kernel = load(scratch.kernels, (tile, r, 0))
            closer = exponent - _exponents(coordinates, scratch, tile, r)
            mean = if_greater(
                magnitude(closer), _NEARLY_EQUAL, (kernel - usual) / closer, (kernel + usual) * _HALF_LN2
            )
            weight = load(coefs, (tile, 0)) * mean
            store(scratch.kernels, (tile, r, 0), weight)
            store(scratch.sums, (last, r, 0), load(scratch.sums, (last, r, 0)) + weight)


@inlined
def _four_as_floats(scratch: Scratch, k: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    like, (p, q, r, s) = scratch.sums, _four(scratch.rows, k)
    return floats_like(like, p), floats_like(like, q), floats_like(like, r), floats_like(like, s)


@inlined
def _share_number(k: int, tiles: range, support: Support, expected: Expected, scratch: Scratch) -> None:
    """Add the weighted sums of m - d - x, which is m + z - 2 max(x, z), to `scratch.sums[k]`."""
    (p, q, r, s), (a, b, c, d) = _four_as_floats(scratch, k), _four(scratch.sums, k)
    for tile in tiles:
        stay_rolled()
        z = floats_like(scratch.sums, load(support.coordinates, (tile, k, 0)))
        both, weights = load(expected.exponents, (tile, k, 0)) + z, _four(scratch.kernels, tile)
        a = multiply_add(multiply_add(maximum(z, p), -2, both), weights[0], a)
        b = multiply_add(multiply_add(maximum(z, q), -2, both), weights[1], b)
        c = multiply_add(multiply_add(maximum(z, r), -2, both), weights[2], c)
        d = multiply_add(multiply_add(maximum(z, s), -2, both), weights[3], d)
    _store_four(scratch.sums, k, a, b, c, d)


@inlined
def _share_category(
    k: int, tiles: range, mismatch: int, support: Support, expected: Expected, scratch: Scratch
) -> None:
    """Add the weighted sums of m - d to `scratch.sums[k]`."""
    (p, q, r, s), (a, b, c, d) = _four_as_floats(scratch, k), _four(scratch.sums, k)
    for tile in tiles:
        stay_rolled()
        z = floats_like(scratch.sums, load(support.coordinates, (tile, k, 0)))
        same, weights = load(expected.exponents, (tile, k, 0)), _four(scratch.kernels, tile)
        other = same - mismatch
        a = multiply_add(if_equal(z, p, same, other), weights[0], a)
        b = multiply_add(if_equal(z, q, same, other), weights[1], b)
        c = multiply_add(if_equal(z, r, same, other), weights[2], c)
        d = multiply_add(if_equal(z, s, same, other), weights[3], d)
    _store_four(scratch.sums, k, a, b, c, d)


@inlined
def _share(coordinates: Coordinates, support: Support, expected: Expected, scratch: Scratch) -> None:
    """Leave each row's weighted sum of m - d for coordinate k in the lanes of `scratch.sums[k]`."""
    count, numbers = len(coordinates.columns), coordinates.numbers
    for k in range(count):
        (p, q, r, s), (a, b, c, d) = _four_as_floats(scratch, k), _four(scratch.sums, count)
        kept = int(k < numbers)  # A number starts from the term in x, which `_share_number` leaves out.
        _store_four(scratch.sums, k, a * p * kept, b * q * kept, c * r * kept, d * s * kept)
    for first in range(0, len(support.totals), _CHUNK):
        tiles = range(first, min(first + _CHUNK, len(support.totals)))
        for k in range(numbers):
            _share_number(k, tiles, support, expected, scratch)
        for k in range(numbers, count):
            _share_category(k, tiles, coordinates.mismatch, support, expected, scratch)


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
        _to_weights(coordinates, support.coefs[output], expected, scratch)
        _share(coordinates, support, expected, scratch)
        for k in range(len(coordinates.columns)):
            for r in range(count):
                out[first + r, coordinates.columns[k]] += coordinates.unit * _sum_of_lanes(scratch.sums, k, r)
