"""The compiled loops of the additive model: binning, summing lookups, histograms and changes of basis.

A row meets the same operations in the same order in any batch, so its result never depends on the batch.
"""

from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.compute.compiler import compiled, inlined
from svmq.core.compute.lanes import LANES, full_like, item, load, multiply_add, store

# Rows are taken a block at a time, and tables a few at a time, so that both stay in the first-level cache.
BLOCK_ROWS = 1024
TABLES_AT_ONCE = 4
_SEARCHES_AT_ONCE = 256


class Addresses(NamedTuple):
    """Where a row's bin of each table lies in the flat array of values.

    Its place in table t is `starts[t]` plus the sum over k of `strides[t, k] * codes[axes[t, k]]`.
    """

    axes: Ints
    strides: Ints
    starts: Ints


class Change(NamedTuple):
    """A linear map along each axis, from `sizes_in` to `sizes_out` entries.

    Its matrix begins at `matrices[offsets[axis]]`, with each row padded to whole vectors. An offset of -1
    leaves the axis as it is.
    """

    sizes_in: Ints
    sizes_out: Ints
    offsets: Ints
    matrices: Floats


def new_places() -> Array:
    return np.empty((TABLES_AT_ONCE, BLOCK_ROWS), np.uint32)


@compiled
def count_below(edges: Floats, values: Floats, out: Array) -> None:
    """Count the edges below each value, by binary search.

    The edges must be padded with infinity to one short of a power of two.
    """
    for first in range(0, len(values), _SEARCHES_AT_ONCE):
        these, found = values[first : first + _SEARCHES_AT_ONCE], out[first : first + _SEARCHES_AT_ONCE]
        found[:] = 0
        step = (len(edges) + 1) // 2
        while step:
            for i in range(len(these)):
                # Doubling and adding a bit compiles to no branch, which makes it five times as quick.
                found[i] = 2 * found[i] + (item(edges, (2 * found[i] + 1) * step - 1) < these[i])
            step //= 2


@compiled
def look_up(table: Array, places: Array, out: Array) -> None:
    """Set `out` to `table[places]`. NumPy would first widen every place to 64 bits."""
    for i in range(len(places)):
        out[i] = item(table, places[i])


@inlined
def _locate(where: Addresses, table: int, codes: Array, first: int, count: int, out: Array) -> None:
    start = np.uint32(where.starts[table])
    a, stride_a = codes[where.axes[table, 0]][first:], np.uint32(where.strides[table, 0])
    b, stride_b = codes[where.axes[table, 1]][first:], np.uint32(where.strides[table, 1])
    c, stride_c = codes[where.axes[table, 2]][first:], np.uint32(where.strides[table, 2])
    for i in range(count):
        out[i] = start + stride_a * a[i] + stride_b * b[i] + stride_c * c[i]


@compiled
def add_lookups(
    where: Addresses, codes: Array, first: int, values: Floats, places: Array, out: Floats
) -> None:
    """Add each table's value to `out`, for the rows from `first` on. `codes` is (axes, rows)."""
    a, b, c, d = places[0], places[1], places[2], places[3]
    for done in range(0, len(out), 8 * BLOCK_ROWS):
        for table in range(0, len(where.axes), TABLES_AT_ONCE):
            tables = min(TABLES_AT_ONCE, len(where.axes) - table)
            for row in range(done, min(len(out), done + 8 * BLOCK_ROWS), BLOCK_ROWS):
                sums = out[row : row + BLOCK_ROWS]
                for k in range(tables):
                    _locate(where, table + k, codes, first + row, len(sums), places[k])
                if tables == TABLES_AT_ONCE:
                    for i in range(len(sums)):
                        sums[i] += (values[a[i]] + values[b[i]]) + (values[c[i]] + values[d[i]])
                else:
                    for k in range(tables):
                        for i in range(len(sums)):
                            sums[i] += values[places[k, i]]


@compiled
def add_histograms(
    where: Addresses, codes: Array, first: int, amounts: Floats, places: Array, out: Floats
) -> None:
    """Add the amount of each row from `first` on to its bin of every table."""
    a, b, c, d = places[0], places[1], places[2], places[3]
    for done in range(0, len(amounts), 8 * BLOCK_ROWS):
        for table in range(0, len(where.axes), TABLES_AT_ONCE):
            tables = min(TABLES_AT_ONCE, len(where.axes) - table)
            for row in range(done, min(len(amounts), done + 8 * BLOCK_ROWS), BLOCK_ROWS):
                these = amounts[row : row + BLOCK_ROWS]
                for k in range(tables):
                    _locate(where, table + k, codes, first + row, len(these), places[k])
                if tables == TABLES_AT_ONCE:
                    for i in range(len(these)):
                        amount = these[i]
                        out[a[i]] += amount
                        out[b[i]] += amount
                        out[c[i]] += amount
                        out[d[i]] += amount
                else:
                    for k in range(tables):
                        for i in range(len(these)):
                            out[places[k, i]] += these[i]


@inlined
def _turn(change: Change, axis: int, source: Floats, count: int, out: Floats) -> int:
    """Map the first axis of `source` and move it to the end. Writes up to LANES past the count it returns."""
    size_in, size_out, offset = change.sizes_in[axis], change.sizes_out[axis], change.offsets[axis]
    rest, width = count // size_in, -(-size_out // LANES) * LANES
    for k in range(rest):
        if offset < 0:
            for i in range(size_in):
                out[k * size_in + i] = item(source, i * rest + k)
            continue
        for lane in range(0, size_out, LANES):
            total = full_like(out, 0)
            for i in range(size_in):
                row = load(change.matrices, offset + i * width + lane)
                total = multiply_add(row, item(source, i * rest + k), total)
            store(out, k * size_out + lane, total)
    return int(rest * size_out)


@compiled
def change_basis(
    change: Change, axes: Ints, orders: Ints, source: Floats, spare: Floats, out: Floats
) -> None:
    """Apply the change along every axis of every table. `spare` is (2, the largest table + LANES)."""
    read = written = 0
    for table in range(len(axes)):
        count = 1
        for k in range(orders[table]):
            count *= change.sizes_in[axes[table, k]]
        current = source[read:]
        read += count
        for k in range(orders[table]):
            count = _turn(change, axes[table, k], current, count, spare[k % 2])
            current = spare[k % 2]
        target = out[written:]
        for i in range(count):
            target[i] = current[i]
        written += count
