"""The compiled loops of the additive model: binning, summing lookups, histograms and changes of basis.

A row meets the same operations in the same order in any batch, so its result never depends on the batch.
Histograms are summed in integers, which is exact, so they do not depend on how threads share the rows.
"""

import math
from typing import NamedTuple, Self

import numpy as np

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
    store,
)

# Rows are taken a block at a time, and tables a few at a time, so that both stay in the first-level cache.
BLOCK_ROWS = 512
TABLES_AT_ONCE = 4
# This many rows pass through a few tables before the next few are loaded.
BATCH_ROWS = 4096
_SEARCHES_AT_ONCE = 256
_LOG2_E = 1 / math.log(2)
_LOG_TERMS = 16


class Addresses(NamedTuple):
    """Where a row's bin of each table lies in the flat array of values.

    Table t has `orders[t]` axes, and the row's place in it is `starts[t]` plus the sum over them of
    `strides[t, k] * codes[axes[t, k]]`. Strides and starts are uint32, because the compiler would otherwise
    multiply half as many at once.
    """

    axes: Ints
    orders: Ints
    strides: Ints
    starts: Ints

    def of_tables(self, tables: slice) -> Self:
        return type(self)(*(each[tables] for each in self))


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


@compiled
def recode(columns: Ints, maps: Array, bins: Array, rows: Ints, out: Array, first: int) -> None:
    """Set `out[axis, first + i]` to `maps[axis, bins[columns[axis], rows[i]]]`."""
    for axis in range(len(columns)):
        merged, column, codes = maps[axis], bins[columns[axis]], out[axis][first:]
        for i in range(len(rows)):
            codes[i] = item(merged, item(column, rows[i]))


@inlined
def _locate(where: Addresses, table: int, codes: Array, first: int, count: int, out: Array) -> None:
    start, order = where.starts[table], where.orders[table]
    a, stride_a = codes[where.axes[table, 0]][first:], where.strides[table, 0]
    b, stride_b = codes[where.axes[table, 1]][first:], where.strides[table, 1]
    c = codes[where.axes[table, 2]][first:]
    if order == 3:
        for i in range(count):
            out[i] = start + stride_a * a[i] + stride_b * b[i] + c[i]
    elif order == 2:
        for i in range(count):
            out[i] = start + stride_a * a[i] + b[i]
    else:
        for i in range(count):
            out[i] = start + stride_a * a[i]


@compiled
def add_lookups(
    where: Addresses, codes: Array, first: int, values: Floats, places: Array, out: Floats
) -> None:
    """Add each table's value to `out`, for the rows from `first` on. `codes` is (axes, rows)."""
    a, b, c, d = places[0], places[1], places[2], places[3]
    for done in range(0, len(out), BATCH_ROWS):
        for table in range(0, len(where.axes), TABLES_AT_ONCE):
            tables = min(TABLES_AT_ONCE, len(where.axes) - table)
            for row in range(done, min(len(out), done + BATCH_ROWS), BLOCK_ROWS):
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
    where: Addresses, codes: Array, first: int, amounts: Ints, places: Array, out: Ints
) -> None:
    """Add the amount of each row from `first` on to its bin of every table."""
    a, b, c, d = places[0], places[1], places[2], places[3]
    for done in range(0, len(amounts), BATCH_ROWS):
        for table in range(0, len(where.axes), TABLES_AT_ONCE):
            tables = min(TABLES_AT_ONCE, len(where.axes) - table)
            for row in range(done, min(len(amounts), done + BATCH_ROWS), BLOCK_ROWS):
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
def _logistic(agreements: Lanes) -> tuple[Lanes, Lanes]:
    odds = half_to_the(magnitude(agreements) * _LOG2_E)
    # log(1 + odds) is 2 atanh(z), whose series converges quickly as z is at most a third.
    z, series = odds / (odds + 2.0), full_like(agreements, 0)
    for term in range(_LOG_TERMS):
        series = multiply_add(series, z * z, 2 / (2 * (_LOG_TERMS - term) - 1))
    return series * z + maximum(0.0 - agreements, 0.0), if_greater(agreements, 0.0, odds, 1.0) / (odds + 1.0)


@inlined
def _squared_hinge(agreements: Lanes) -> tuple[Lanes, Lanes]:
    """The hinge has its corner at 2, where it agrees best with the logistic loss."""
    short = maximum(1.0 - agreements * 0.5, 0.0)
    return short * short * 0.5, short * 0.5


class Margins(NamedTuple):
    """A model's tables, the `offset` from which every margin starts, and whether its loss is `squared`."""

    where: Addresses
    values: Floats
    offset: float
    squared: bool


@compiled
def find_pulls(
    model: Margins, codes: Array, first: int, signs: Array, places: Array, losses: Floats, pulls: Floats
) -> None:
    """Write the loss of each row from `first` on, and its *pull*, which is how steep the loss is there.

    `losses` and `pulls` must be padded to whole vectors.
    """
    for i in range(len(pulls)):
        pulls[i] = model.offset
    add_lookups(model.where, codes, first, model.values, places, pulls[: len(signs)])
    for i in range(len(signs)):
        pulls[i] *= signs[i]
    for i in range(0, len(signs), LANES):
        loss, pull = _squared_hinge(load(pulls, i)) if model.squared else _logistic(load(pulls, i))
        store(losses, i, loss)
        store(pulls, i, pull)


class Scratch(NamedTuple):
    """One thread's working memory for `add_loss`."""

    places: Array
    losses: Floats
    pulls: Floats
    amounts: Ints

    @classmethod
    def new(cls) -> Self:
        return cls(new_places(), np.empty(BATCH_ROWS), np.empty(BATCH_ROWS), np.empty(BATCH_ROWS, np.int64))


@compiled
def add_loss(
    model: Margins,
    codes: Array,
    first: int,
    signs: Array,
    weights: Floats,
    scale: float,
    scratch: Scratch,
    out: Ints,
) -> float:
    """Return the weighted loss of the rows from `first` on, and add its slope times `scale` to their bins."""
    places, losses, pulls, amounts = scratch
    total = 0.0
    for done in range(0, len(signs), BATCH_ROWS):
        their_signs, their_weights = signs[done : done + BATCH_ROWS], weights[done:]
        find_pulls(model, codes, first + done, their_signs, places, losses, pulls)
        for i in range(len(their_signs)):
            total += losses[i] * their_weights[i]
            amounts[i] = np.int64(pulls[i] * their_weights[i] * -scale) * their_signs[i]
        add_histograms(model.where, codes, first + done, amounts[: len(their_signs)], places, out)
    return total


@compiled
def add_curved(
    model: Margins, codes: Array, first: int, curvatures: Floats, scale: float, scratch: Scratch, out: Ints
) -> None:
    """For one batch of rows, add each one's sum of lookups, times its curvature and `scale`, to its bins."""
    sums, amounts = scratch.pulls[: len(curvatures)], scratch.amounts[: len(curvatures)]
    sums[:] = 0
    add_lookups(model.where, codes, first, model.values, scratch.places, sums)
    for i in range(len(sums)):
        amounts[i] = np.int64(sums[i] * curvatures[i] * scale)
    add_histograms(model.where, codes, first, amounts, scratch.places, out)


@compiled
def multiply_features(
    change: Change, axes: Ints, indices: Ints, codes: Array, scales: Array, out: Array
) -> None:
    """Set `out[f]` to `scales` times feature `indices[f, k]` of each axis `axes[f, k]`, at each row's codes.

    `change` maps features to bins, and an index of -1 stands for no axis.
    """
    for feature in range(len(out)):
        row = out[feature]
        for i in range(len(row)):
            row[i] = scales[i]
        for k in range(axes.shape[1]):
            axis, index = axes[feature, k], indices[feature, k]
            bins, offset = codes[axis], change.offsets[axis]
            if index >= 0 and offset < 0:
                for i in range(len(row)):
                    row[i] *= bins[i] == index
            elif index >= 0:
                vector = change.matrices[offset + index * (-(-change.sizes_out[axis] // LANES) * LANES) :]
                for i in range(len(row)):
                    row[i] *= item(vector, bins[i])


@inlined
def _turn(change: Change, axis: int, source: Floats, count: int, out: Floats) -> int:
    """Map the first axis of `source` and move it to the end. Writes up to LANES past the count it returns."""
    size_in, size_out, offset = change.sizes_in[axis], change.sizes_out[axis], change.offsets[axis]
    rest, width = count // size_in, -(-size_out // LANES) * LANES
    if offset < 0:
        for k in range(rest):
            for i in range(size_in):
                out[k * size_in + i] = item(source, i * rest + k)
        return count
    # Two slices share each load of the matrix. Lanes go from the top down, so that what a store writes past
    # the end of one slice is overwritten by the next.
    for k in range(0, rest, 2):
        other = min(k + 1, rest - 1)
        for lane in range(width - LANES, -1, -LANES):
            one = two = full_like(out, 0)
            for i in range(size_in):
                row = load(change.matrices, offset + i * width + lane)
                one = multiply_add(row, item(source, i * rest + k), one)
                two = multiply_add(row, item(source, i * rest + other), two)
            store(out, k * size_out + lane, one)
            store(out, other * size_out + lane, two)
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
