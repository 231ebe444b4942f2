"""Computing blocks of the kernel matrix, and weighted sums over them, with SIMD instructions.

The rows at which values are wanted are the *targets*. They lie side by side in vector lanes, LANES of them to
a *tile*. The rows that they are compared with are the *sources*, which are taken in a fixed order. A target's
sum therefore has the same bits in any batch.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.compute.compiler import compiled, inlined
from svmq.core.compute.formula import Formula, Panel, Tiles, erase, evaluate, spell_out
from svmq.core.compute.lanes import (
    LANES,
    SQUARE,
    item,
    load,
    multiply_add,
    padded,
    store,
    transpose_square,
)
from svmq.core.compute.memory import aligned
from svmq.core.compute.threads import share_out
from svmq.core.parts.kernel.compute.packing import Packed

_CHUNK = 64  # One tile's values for this many sources stay in the first-level cache until they are summed.
_SPARSE_SLAB = 64 * _CHUNK
_ROWS_WRITTEN_AT_ONCE = 16
_BAND = 256  # `mutual_sums` and `fill_square` take this many sources at a time.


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
        """Build the terms from a matrix with a row for each source and a column for each sum."""
        sources, outputs = weights.shape
        whole = np.zeros((math.ceil(sources / _CHUNK) * _CHUNK, outputs))
        whole[:sources] = weights
        grouped = whole.reshape(-1, _CHUNK, outputs).transpose(0, 2, 1).ravel()
        entries = np.flatnonzero(grouped)
        starts = np.searchsorted(entries, np.arange(0, len(grouped) + 1, _CHUNK))
        return cls(starts, entries % _CHUNK, grouped[entries], outputs)


class Targets:
    """Rows laid out to be compared with any sources that share their layout."""

    def __init__(self, formula: Formula, packed: Packed, rows: Ints, threads: int = 1) -> None:
        self._formula, self._threads, self._count = formula, threads, len(rows)
        # The last tile is filled up with copies of a real row.
        rows = np.concatenate([rows, np.repeat(rows[-1:], padded(len(rows)) - len(rows))], dtype=np.int64)
        tiles = len(rows) // LANES
        self._tiles = Tiles(
            aligned((tiles, packed.numbers.shape[1], LANES), packed.numbers.dtype),
            aligned((tiles, packed.words.shape[1], LANES), packed.words.dtype),
            packed.norms[rows],
            rows,
            packed,
        )
        _transpose(packed.numbers, rows, self._tiles.numbers)
        _transpose(packed.words, rows, self._tiles.words)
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

    def fill_square(self, out: Array) -> None:
        """Write the kernel values among the targets to `out`, padded to whole tiles both ways."""
        tiles = self._tiles

        def run(first: int, last: int) -> None:
            _fill_square(self._formula, tiles, first, last, *self._scratch(_BAND), out)

        share_out(run, len(tiles.numbers), LANES * len(tiles.rows) * tiles.packed.work // 2, self._threads)

    def mutual_sums(self, weights: Floats, leaders: int) -> Floats:
        """Return each target's weighted sum of kernel values with the other targets.

        Only pairs that include one of the first `leaders` targets count. A value is computed once and serves
        both rows of its pair.
        """
        tiles, starts = self._tiles, range(0, leaders, _BAND)
        weights = np.pad(weights, (0, len(tiles.rows) - self._count))
        # Each band has its own sums, so that the threads do not decide the order of the additions.
        out = np.zeros((len(starts), len(weights)))

        def run(first: int, last: int) -> None:
            for turn in range(first, last):
                band = _from_both_ends(turn, len(starts))
                start, stop = starts[band], min(starts[band] + _BAND, leaders)
                returns = np.zeros((stop - start, LANES))
                others = np.where(np.arange(len(weights)) < stop, 0, weights)
                _trade(self._formula, tiles, start, weights, others, *self._scratch(), out[band], returns)
                out[band, start:stop] += returns.sum(axis=1)

        share_out(run, len(starts), _BAND * len(weights) * tiles.packed.work // 2, self._threads)
        return np.asarray(out.sum(axis=0)[: self._count])

    def sums(self, packed: Packed, sources: Ints, terms: Terms) -> Floats:
        """Return the weighted sums over `packed[sources]`, added in float64 and shaped (outputs, targets)."""
        out = np.zeros((terms.outputs, len(self._tiles.rows)))

        def run(first: int, last: int) -> None:
            _sum(self._formula, self._tiles, first, last, packed, sources, *self._scratch(), terms, out)

        share_out(run, len(self._tiles.numbers), LANES * len(sources) * packed.work, self._threads)
        return out[:, : self._count]

    def _scratch(self, sources: int = _CHUNK) -> tuple[Panel, Array]:
        dtype = self._tiles.numbers.dtype
        places = np.zeros(self._tiles.packed.sparse_width, np.int32)
        return Panel(places, np.zeros((self._panel_rows, LANES), dtype)), aligned((sources, LANES), dtype)


@compiled
def _from_both_ends(turn: int, count: int) -> int:
    """Count first, last, second and so on, so that threads get equal shares of a triangular matrix."""
    return count - 1 - turn // 2 if turn % 2 else turn // 2


@inlined
def _slab(packed: Packed) -> int:
    """Return how many sources to compare with every tile before moving on to the next sources.

    A chunk stays in the first-level cache as the tiles stream past, but sparse tiles are costly to spell out.
    """
    return _SPARSE_SLAB if packed.sparse_width else _CHUNK


@compiled
def _transpose(table: Array, rows: Ints, out: Array) -> None:
    for tile in range(len(out)):
        for k in range(out.shape[1]):
            for lane in range(LANES):
                out[tile, k, lane] = item(table, (item(rows, tile * LANES + lane), k))


@compiled
def _fill(
    formula: Formula,
    tiles: Tiles,
    first: int,
    last: int,
    packed: Packed,
    sources: Ints,
    panel: Panel,
    values: Array,
    out: Array,
    out_rows: Ints,
) -> None:
    # Writing is fastest a few rows at a time, from left to right; but a sparse tile is costly to spell out.
    slab = len(sources) + 1 if packed.sparse_width else _ROWS_WRITTEN_AT_ONCE
    for slab_start in range(0, len(sources), slab):
        slab_stop = min(slab_start + slab, len(sources))
        for tile in range(first, last):
            spell_out(tiles, tile, panel)
            for start in range(slab_start, slab_stop, _CHUNK):
                chunk = sources[start : min(start + _CHUNK, slab_stop)]
                evaluate(formula, tiles, tile, packed, chunk, panel, values)
                for s in range(len(chunk)):
                    store(out, (item(out_rows, start + s), tile * LANES), load(values, (s, 0)))
            erase(tiles, tile, panel)


@compiled
def _fill_square(
    formula: Formula, tiles: Tiles, first: int, last: int, panel: Panel, values: Array, out: Array
) -> None:
    """Compare each tile with the rows up to its own, and fill the other half of the matrix by symmetry."""
    for turn in range(first, last):
        tile = _from_both_ends(turn, len(tiles.numbers))
        left = tile * LANES
        spell_out(tiles, tile, panel)
        for start in range(0, left + LANES, len(values)):
            stop = min(start + len(values), left + LANES)
            evaluate(formula, tiles, tile, tiles.packed, tiles.rows[start:stop], panel, values)
            for s in range(stop - start):
                store(out, (start + s, left), load(values, (s, 0)))
            for lane in range(0, LANES, SQUARE):
                for s in range(0, min(stop, left) - start, SQUARE):
                    transpose_square(values, (s, lane), out, (left + lane, start + s))
        erase(tiles, tile, panel)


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
    tiles: Tiles,
    first: int,
    last: int,
    packed: Packed,
    sources: Ints,
    panel: Panel,
    values: Array,
    terms: Terms,
    out: Floats,
) -> None:
    slab = _slab(packed)
    for slab_start in range(0, len(sources), slab):
        for tile in range(first, last):
            spell_out(tiles, tile, panel)
            for start in range(slab_start, min(slab_start + slab, len(sources)), _CHUNK):
                evaluate(formula, tiles, tile, packed, sources[start : start + _CHUNK], panel, values)
                _add_terms(terms, start // _CHUNK, values, tile, out)
            erase(tiles, tile, panel)


@compiled
def _trade(
    formula: Formula,
    tiles: Tiles,
    first: int,
    weights: Floats,
    others: Floats,
    panel: Panel,
    values: Array,
    out: Floats,
    returns: Floats,
) -> None:
    """Compute the kernel values between a band of targets, from `first` on, and the later tiles.

    Each value is used twice: times the band's `weights` it is added to `out`, and times the weights of the
    `others` it is added to the band's `returns`.
    """
    for tile in range(first // LANES, len(tiles.numbers)):
        spell_out(tiles, tile, panel)
        total, theirs = load(out, tile * LANES), load(others, tile * LANES)
        for start in range(0, len(returns), _CHUNK):
            chunk = tiles.rows[first + start : first + min(start + _CHUNK, len(returns))]
            evaluate(formula, tiles, tile, tiles.packed, chunk, panel, values)
            for s in range(len(chunk)):
                value = load(values, (s, 0))
                total = multiply_add(value, item(weights, first + start + s), total)
                store(returns, (start + s, 0), multiply_add(value, theirs, load(returns, (start + s, 0))))
        store(out, tile * LANES, total)
        erase(tiles, tile, panel)
