"""The innermost loops, which compute a built-in kernel's values between a tile of rows and a few others.

A *tile* is LANES rows, one in each vector lane, and the *sources* are the rows that it is compared with (see
core/parts/kernel/compute/tiles.py). Distances come from differences, since |x|^2 + |z|^2 - 2 x.z cancels in
float32.
"""

import math
from typing import NamedTuple, Self

from svmq.core.arrays import Array, Ints
from svmq.core.compute.compiler import compiled, inlined
from svmq.core.compute.lanes import (
    LANES,
    Lanes,
    add_bits_by_byte,
    full_like,
    half_to_the,
    if_greater,
    is_float32,
    item,
    largest,
    load,
    magnitude,
    maximum,
    multiply_add,
    stay_rolled,
    store,
    sum_of_bytes,
)
from svmq.core.parts.kernel.compute.packing import Packed, unit
from svmq.core.parts.kernel.kernels import BUILT_IN, Kernel

_LAPLACIAN, _RBF, _LINEAR, _POLY, _SIGMOID = range(len(BUILT_IN))
_WORDS_BEFORE_A_BYTE_OVERFLOWS = 7
_TWO_OVER_LN2 = 2 / math.log(2)


class Formula(NamedTuple):
    """A built-in kernel in the form that compiled code takes."""

    kind: int
    unit: float
    degree: int
    coef0: float

    @classmethod
    def of(cls, kernel: Kernel) -> Self:
        return cls(BUILT_IN.index(kernel.name), unit(kernel), int(kernel.degree), float(kernel.coef0))


class Tiles(NamedTuple):
    """The rows `packed[rows]` in groups of LANES, with each column of a group contiguous."""

    numbers: Array
    words: Array
    norms: Array
    rows: Ints
    packed: Packed


class Panel(NamedTuple):
    """One tile's sparse block in dense form. Column j is `values[places[j]]`, and place 0 is all zeros."""

    places: Ints
    values: Array


@inlined
def _add_term(kind: int, x: Lanes, z: float, total: Lanes) -> Lanes:
    """Add one column's term of the distance or dot product."""
    if kind == _LAPLACIAN:
        return total + magnitude(x - z)
    if kind == _RBF:
        return multiply_add(x - z, x - z, total)
    return multiply_add(x, z, total)


@inlined
def _compare_numbers(kind: int, tiles: Tiles, tile: int, packed: Packed, sources: Ints, out: Array) -> None:
    """Compute distances or dot products over the dense numbers, for several sources per load of the tile.

    Four sums fill the registers in float32, and two do in float64. The test is settled when compiling.
    """
    last, four = len(sources) - 1, is_float32(out)
    for s in range(0, len(sources), 4 if four else 2):
        a, b = item(sources, s), item(sources, min(s + 1, last))
        c, d = item(sources, min(s + 2, last)), item(sources, min(s + 3, last))
        to_a = to_b = to_c = to_d = full_like(out, 0)
        for k in range(tiles.numbers.shape[1]):
            stay_rolled()
            x = load(tiles.numbers, (tile, k, 0))
            to_a = _add_term(kind, x, item(packed.numbers, (a, k)), to_a)
            to_b = _add_term(kind, x, item(packed.numbers, (b, k)), to_b)
            to_c = _add_term(kind, x, item(packed.numbers, (c, k)), to_c)
            to_d = _add_term(kind, x, item(packed.numbers, (d, k)), to_d)
        store(out, (s, 0), to_a)
        store(out, (s + 1, 0), to_b)
        if four:
            store(out, (s + 2, 0), to_c)
            store(out, (s + 3, 0), to_d)


@inlined
def _compare_bits(
    radial: bool, unit: float, tiles: Tiles, tile: int, packed: Packed, sources: Ints, out: Array
) -> None:
    """Add a unit for each bit in which the rows differ or, for a dot product, that both have."""
    last, words = len(sources) - 1, tiles.words.shape[1]
    for first in range(0, words, _WORDS_BEFORE_A_BYTE_OVERFLOWS):
        for s in range(0, len(sources), 2):
            a, b = item(sources, s), item(sources, min(s + 1, last))
            to_a = to_b = full_like(tiles.words, 0)
            for k in range(first, min(first + _WORDS_BEFORE_A_BYTE_OVERFLOWS, words)):
                stay_rolled()
                x, y, z = (
                    load(tiles.words, (tile, k, 0)),
                    item(packed.words, (a, k)),
                    item(packed.words, (b, k)),
                )
                to_a = add_bits_by_byte(to_a, x ^ y if radial else x & y)
                to_b = add_bits_by_byte(to_b, x ^ z if radial else x & z)
            store(out, (s, 0), multiply_add(sum_of_bytes(out, to_a), unit, load(out, (s, 0))))
            store(out, (s + 1, 0), multiply_add(sum_of_bytes(out, to_b), unit, load(out, (s + 1, 0))))


@inlined
def _compare_sparse(kind: int, norms: Lanes, panel: Panel, packed: Packed, sources: Ints, out: Array) -> None:
    """Add the sparse block's terms, visiting only the columns that a source has.

    A target's distance from zero is already right in all other columns, so only these columns' terms are
    replaced.
    """
    zero = full_like(out, 0)
    for s in range(len(sources)):
        shared = replaced = zero
        for entry in range(item(packed.starts, sources[s]), item(packed.starts, sources[s] + 1)):
            x = load(panel.values, (item(panel.places, item(packed.columns, entry)), 0))
            shared = _add_term(kind, x, item(packed.values, entry), shared)
            # This is rounded just as the norms were, so that a row is at distance zero from itself.
            replaced = replaced + (magnitude(x) if kind == _LAPLACIAN else x * x)
        if kind <= _RBF:
            shared = shared + maximum(zero, norms - replaced)
        store(out, (s, 0), load(out, (s, 0)) + shared)


@inlined
def _apply_kernel(formula: Formula, count: int, out: Array) -> None:
    """Turn the first `count` rows of distances or dot products into kernel values."""
    if formula.kind <= _RBF:
        for s in range(count):
            store(out, (s, 0), half_to_the(load(out, (s, 0))))
    elif formula.kind == _POLY:
        for s in range(count):
            base, power, exponent = load(out, (s, 0)) + formula.coef0, full_like(out, 1), formula.degree
            while exponent > 0:
                if exponent & 1:
                    power = power * base
                base, exponent = base * base, exponent >> 1
            store(out, (s, 0), power)
    elif formula.kind == _SIGMOID:
        for s in range(count):
            angle = load(out, (s, 0)) + formula.coef0
            decay = half_to_the(magnitude(angle) * _TWO_OVER_LN2)
            store(out, (s, 0), if_greater(angle, 0, 1 - decay, decay - 1) / (1 + decay))


@compiled
def evaluate(
    formula: Formula, tiles: Tiles, tile: int, packed: Packed, sources: Ints, panel: Panel, out: Array
) -> None:
    """Set `out[s]` to the kernel values between one tile and source s. `out` has a multiple of 4 rows."""
    # Each kind is spelled out so that it gets loops of its own, with no test inside them.
    if formula.kind == _LAPLACIAN:
        _compare_numbers(_LAPLACIAN, tiles, tile, packed, sources, out)
    elif formula.kind == _RBF:
        _compare_numbers(_RBF, tiles, tile, packed, sources, out)
    else:
        _compare_numbers(_LINEAR, tiles, tile, packed, sources, out)
    if formula.kind <= _RBF:
        _compare_bits(True, formula.unit, tiles, tile, packed, sources, out)
    else:
        _compare_bits(False, formula.unit, tiles, tile, packed, sources, out)
    norms = load(tiles.norms, tile * LANES)
    if packed.sparse_width or largest(norms) > 0:
        _compare_sparse(formula.kind, norms, panel, packed, sources, out)
    _apply_kernel(formula, len(sources), out)


@inlined
def spell_out(tiles: Tiles, tile: int, panel: Panel) -> None:
    """Copy a tile's sparse values into the panel."""
    packed, used = tiles.packed, 0
    for lane in range(LANES if packed.sparse_width else 0):
        row = tiles.rows[tile * LANES + lane]
        for entry in range(packed.starts[row], packed.starts[row + 1]):
            column = packed.columns[entry]
            if panel.places[column] == 0:
                used += 1
                panel.places[column] = used
                store(panel.values, (used, 0), full_like(panel.values, 0))
            panel.values[panel.places[column], lane] = packed.values[entry]


@inlined
def erase(tiles: Tiles, tile: int, panel: Panel) -> None:
    """Clear what `spell_out` wrote, so that the panel can take another tile."""
    packed = tiles.packed
    for lane in range(LANES if packed.sparse_width else 0):
        row = tiles.rows[tile * LANES + lane]
        for entry in range(packed.starts[row], packed.starts[row + 1]):
            panel.places[packed.columns[entry]] = 0
