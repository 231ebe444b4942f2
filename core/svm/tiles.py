"""Kernel values between *targets*, which lie side by side in vector lanes, and *sources*, taken in turn.

Each target has a lane to itself and meets the sources in a fixed order, so its result has the same bits
wherever it stands. Distances come from differences, since |x|^2 + |z|^2 - 2 x.z cancels in float32.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.svm.compiler import compiled, inlined
from svmq.core.svm.kernels import BUILT_IN, Kernel
from svmq.core.svm.lanes import (
    LANES,
    Lanes,
    add_bit_count,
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
    padded,
    store,
    to_float,
)
from svmq.core.svm.layout import Packed, unit
from svmq.core.svm.threads import share_out

_LAPLACIAN, _RBF, _LINEAR, _POLY, _SIGMOID = range(len(BUILT_IN))
_CHUNK = 64  # Sources whose values for one tile stay in the first-level cache until they are summed.
_SLAB_BYTES = 400_000  # And those that stay in the second-level cache.
_ROWS_WRITTEN_AT_ONCE = 16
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


class Terms(NamedTuple):
    """The non-zero weights of several sums over the same sources.

    Entries `starts[chunk * outputs + k]` up to the next start belong to sum k and to that chunk of sources,
    within which `members` number them.
    """

    starts: Ints
    members: Ints
    weights: Floats
    outputs: int

    @classmethod
    def of(cls, weights: Floats) -> Self:
        """From a matrix with a row for each source and a column for each sum."""
        sources, outputs = weights.shape
        whole = np.zeros((math.ceil(sources / _CHUNK) * _CHUNK, outputs))
        whole[:sources] = weights
        grouped = whole.reshape(-1, _CHUNK, outputs).transpose(0, 2, 1).ravel()
        entries = np.flatnonzero(grouped)
        starts = np.searchsorted(entries, np.arange(0, len(grouped) + 1, _CHUNK))
        return cls(starts, entries % _CHUNK, grouped[entries], outputs)


class _Tiles(NamedTuple):
    """The rows `packed[rows]` in groups of LANES, with each column of a group contiguous."""

    numbers: Array
    words: Array
    norms: Array
    rows: Ints
    packed: Packed


class _Panel(NamedTuple):
    """One tile's sparse block, spelled out: column j is `values[slots[j]]`, and slot 0 is all zeros."""

    slots: Ints
    values: Array


class Targets:
    """Rows laid out to be compared with any sources that share their layout."""

    def __init__(self, formula: Formula, packed: Packed, rows: Ints, threads: int = 1) -> None:
        self._formula, self._threads, self._count = formula, threads, len(rows)
        # The last tile is filled up with copies of a real row.
        rows = np.concatenate([rows, np.repeat(rows[-1:], padded(len(rows)) - len(rows))], dtype=np.int64)
        tiles = len(rows) // LANES
        self._tiles = _Tiles(
            aligned((tiles, packed.numbers.shape[1], LANES), packed.numbers.dtype),
            aligned((tiles, packed.words.shape[1], LANES), packed.words.dtype),
            packed.norms[rows],
            rows,
            packed,
        )
        _transpose(self._tiles)
        self._panel_rows = 1
        if len(packed.values):
            entries = (packed.starts[rows + 1] - packed.starts[rows]).reshape(-1, LANES).sum(axis=1)
            self._panel_rows += min(entries.max(initial=0), packed.sparse_width)

    def fill(self, packed: Packed, sources: Ints, out: Array, out_rows: Ints) -> None:
        """Write the kernel values of `packed[sources[s]]` to `out[out_rows[s]]`, padded to whole tiles."""

        def run(first: int, last: int) -> None:
            scratch = self._scratch()
            _fill(self._formula, self._tiles, first, last, packed, sources, *scratch, out, out_rows)

        share_out(run, len(self._tiles.numbers), LANES * len(sources) * packed.work, self._threads)

    def sums(self, packed: Packed, sources: Ints, terms: Terms) -> Floats:
        """(outputs, targets): the weighted sums of kernel values over `packed[sources]`, added in float64."""
        out = np.zeros((terms.outputs, len(self._tiles.rows)))

        def run(first: int, last: int) -> None:
            _sum(self._formula, self._tiles, first, last, packed, sources, *self._scratch(), terms, out)

        share_out(run, len(self._tiles.numbers), LANES * len(sources) * packed.work, self._threads)
        return out[:, : self._count]

    def _scratch(self) -> tuple[_Panel, Array]:
        dtype = self._tiles.numbers.dtype
        slots = np.zeros(self._tiles.packed.sparse_width, np.int32)
        return _Panel(slots, np.zeros((self._panel_rows, LANES), dtype)), aligned((_CHUNK, LANES), dtype)


def aligned(shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> Array:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.empty(size + 64, np.uint8)
    skip = -raw.__array_interface__["data"][0] % 64
    return raw[skip : skip + size].view(dtype).reshape(shape)


@compiled
def _transpose(tiles: _Tiles) -> None:
    for tile in range(len(tiles.numbers)):
        for lane in range(LANES):
            row = tiles.rows[tile * LANES + lane]
            for k in range(tiles.numbers.shape[1]):
                tiles.numbers[tile, k, lane] = item(tiles.packed.numbers, (row, k))
            for k in range(tiles.words.shape[1]):
                tiles.words[tile, k, lane] = item(tiles.packed.words, (row, k))


@inlined
def _add_term(kind: int, x: Lanes, z: float, total: Lanes) -> Lanes:
    """Add one column's part of the distance or dot product."""
    if kind == _LAPLACIAN:
        return total + magnitude(x - z)
    if kind == _RBF:
        return multiply_add(x - z, x - z, total)
    return multiply_add(x, z, total)


@inlined
def _add_word(kind: int, x: Lanes, z: int, count: Lanes) -> Lanes:
    return add_bit_count(count, x ^ z if kind <= _RBF else x & z)


@inlined
def _compare_dense(
    formula: Formula, tiles: _Tiles, tile: int, packed: Packed, sources: Ints, out: Array
) -> None:
    """Distances or dot products over the numbers and the bits, for several sources to each load of the tile.

    Four sums fill the registers in float32, and two do in float64. The test is settled when compiling.
    """
    kind, last, four = formula.kind, len(sources) - 1, is_float32(out)
    for s in range(0, len(sources), 4 if four else 2):
        a, b = item(sources, s), item(sources, min(s + 1, last))
        c, d = item(sources, min(s + 2, last)), item(sources, min(s + 3, last))
        to_a = to_b = to_c = to_d = full_like(out, 0)
        if tiles.words.shape[1]:
            bits_a = bits_b = bits_c = bits_d = full_like(tiles.words, 0)
            for k in range(tiles.words.shape[1]):
                word = load(tiles.words, (tile, k, 0))
                bits_a = _add_word(kind, word, item(packed.words, (a, k)), bits_a)
                bits_b = _add_word(kind, word, item(packed.words, (b, k)), bits_b)
                bits_c = _add_word(kind, word, item(packed.words, (c, k)), bits_c)
                bits_d = _add_word(kind, word, item(packed.words, (d, k)), bits_d)
            to_a, to_b = to_float(out, bits_a) * formula.unit, to_float(out, bits_b) * formula.unit
            to_c, to_d = to_float(out, bits_c) * formula.unit, to_float(out, bits_d) * formula.unit
        for k in range(tiles.numbers.shape[1]):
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
def _compare_sparse(
    kind: int, norms: Lanes, panel: _Panel, packed: Packed, sources: Ints, out: Array
) -> None:
    """Add the sparse block's part, visiting only the columns that a source has.

    The targets' distance from zero is right for all other columns, so these replace their share of it.
    """
    zero = full_like(out, 0)
    for s in range(len(sources)):
        shared = replaced = zero
        for entry in range(item(packed.starts, sources[s]), item(packed.starts, sources[s] + 1)):
            x = load(panel.values, (item(panel.slots, item(packed.columns, entry)), 0))
            shared = _add_term(kind, x, item(packed.values, entry), shared)
            # Rounded just as the norms were, so that a row is at distance zero from itself.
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
def _evaluate(
    formula: Formula, tiles: _Tiles, tile: int, packed: Packed, sources: Ints, panel: _Panel, out: Array
) -> None:
    """Set `out[s]` to the kernel values between one tile and source s, for at most a chunk of sources."""
    _compare_dense(formula, tiles, tile, packed, sources, out)
    norms = load(tiles.norms, tile * LANES)
    if packed.sparse_width or largest(norms) > 0:
        _compare_sparse(formula.kind, norms, panel, packed, sources, out)
    _apply_kernel(formula, len(sources), out)


@inlined
def _spell_out(tiles: _Tiles, tile: int, panel: _Panel) -> None:
    packed, used = tiles.packed, 0
    for lane in range(LANES if packed.sparse_width else 0):
        row = tiles.rows[tile * LANES + lane]
        for entry in range(packed.starts[row], packed.starts[row + 1]):
            column = packed.columns[entry]
            if panel.slots[column] == 0:
                used += 1
                panel.slots[column] = used
                store(panel.values, (used, 0), full_like(panel.values, 0))
            panel.values[panel.slots[column], lane] = packed.values[entry]


@inlined
def _erase(tiles: _Tiles, tile: int, panel: _Panel) -> None:
    packed = tiles.packed
    for lane in range(LANES if packed.sparse_width else 0):
        row = tiles.rows[tile * LANES + lane]
        for entry in range(packed.starts[row], packed.starts[row + 1]):
            panel.slots[packed.columns[entry]] = 0


@compiled
def _fill(
    formula: Formula,
    tiles: _Tiles,
    first: int,
    last: int,
    packed: Packed,
    sources: Ints,
    panel: _Panel,
    values: Array,
    out: Array,
    out_rows: Ints,
) -> None:
    # Writing is fastest a few rows at a time, from left to right; but a sparse tile is costly to spell out.
    slab = len(sources) + 1 if packed.sparse_width else _ROWS_WRITTEN_AT_ONCE
    for slab_start in range(0, len(sources), slab):
        slab_stop = min(slab_start + slab, len(sources))
        for tile in range(first, last):
            _spell_out(tiles, tile, panel)
            for start in range(slab_start, slab_stop, _CHUNK):
                chunk = sources[start : min(start + _CHUNK, slab_stop)]
                _evaluate(formula, tiles, tile, packed, chunk, panel, values)
                for s in range(len(chunk)):
                    store(out, (item(out_rows, start + s), tile * LANES), load(values, (s, 0)))
            _erase(tiles, tile, panel)


@inlined
def _add_terms(terms: Terms, chunk: int, values: Array, tile: int, out: Floats) -> None:
    for output in range(terms.outputs):
        group = chunk * terms.outputs + output
        total = load(out, (output, tile * LANES))
        for term in range(item(terms.starts, group), item(terms.starts, group + 1)):
            total = multiply_add(
                load(values, (item(terms.members, term), 0)), item(terms.weights, term), total
            )
        store(out, (output, tile * LANES), total)


@compiled
def _sum(
    formula: Formula,
    tiles: _Tiles,
    first: int,
    last: int,
    packed: Packed,
    sources: Ints,
    panel: _Panel,
    values: Array,
    terms: Terms,
    out: Floats,
) -> None:
    # Every tile meets one slab of sources before the next slab is read from memory.
    slab = _CHUNK * max(_SLAB_BYTES // (_CHUNK * values.itemsize * (packed.numbers.shape[1] + 8)), 4)
    for slab_start in range(0, len(sources), slab):
        for tile in range(first, last):
            _spell_out(tiles, tile, panel)
            for start in range(slab_start, min(slab_start + slab, len(sources)), _CHUNK):
                _evaluate(formula, tiles, tile, packed, sources[start : start + _CHUNK], panel, values)
                _add_terms(terms, start // _CHUNK, values, tile, out)
            _erase(tiles, tile, panel)
