"""The kernel (Gram) matrix of the training rows, whose entries are computed only as they are needed."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, cached_property
from typing import TypeAlias

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.compute.formula import Formula
from svmq.core.compute.lanes import padded
from svmq.core.compute.memory import Workspace
from svmq.core.parts.kernel.compute.linear import dot_products, weight_vector
from svmq.core.parts.kernel.compute.packing import Packed, Packing
from svmq.core.parts.kernel.compute.tiles import Targets, Terms
from svmq.core.parts.kernel.compute.vectors import Vectors, typical_row
from svmq.core.parts.kernel.kernels import Kernel, checked_matrix, refuse_overflow
from svmq.core.parts.kernel.solver.cache import RowCache

Product: TypeAlias = Callable[[Ints, Floats], Floats]
Entries: TypeAlias = Callable[[Ints, Ints | slice], object]

_TOLERABLE_ERROR = 1e-3
_BATCH_ROWS = 64
_BLOCK_BYTES = 100 * 2**20


class Gram(ABC):
    error = 0.0
    """No entry is further than this from its float64 value."""

    work = 0
    """A product spends roughly this many multiply-adds on each entry."""

    is_strictly_definite = False
    """This is true if any distinct rows can be separated, however they are labelled."""

    block_capacity = 0
    """A block has at most this many rows. It is 0 where blocks are costly, and so should be small."""

    threads = 1
    """Blocks and products may use this many threads, which changes no result."""

    resolution = 1e-14
    """Float64 resolves squared distances in the kernel's space down to this share of `magnitude`."""

    @cached_property
    def magnitude(self) -> float:
        """This is the largest entry on the diagonal."""
        batches = np.array_split(np.arange(len(self)), len(self) // _BATCH_ROWS + 1)
        return max(float(np.abs(self.block(rows).diagonal()).max()) for rows in batches)

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def block(self, rows: Ints) -> Array:
        """Return K[rows, rows], with each row padded to whole vectors. The next call may overwrite it."""

    @abstractmethod
    def product(self, targets: Ints, uses: int = 1) -> Product:
        """Return a function that maps sources and their weights to K[targets, sources] @ weights, in float64.

        `uses` is how often a source is likely to be wanted. It steers the cache, and changes no result.
        """


def tiled_grams(
    vectors: Vectors, kernel: Kernel, workspace: Workspace, *, cache_mb: float, threads: int
) -> tuple[Gram, Gram]:
    """Return the kernel matrix to optimise with (float32 where safe) and the float64 one to check with."""
    packed, _ = Packing.choose(vectors, kernel).pack(vectors)
    refuse_overflow(packed.numbers)
    error = float(packed.float32_rounding().max(initial=0)) + 2.0**-24 * packed.work
    if kernel.is_radial and error < _TOLERABLE_ERROR:
        quick = TiledGram(
            kernel, packed.astype(np.float32), workspace, error=error, cache_mb=cache_mb, threads=threads
        )
        return quick, TiledGram(kernel, packed, workspace, threads=threads)
    exact = TiledGram(kernel, packed, workspace, cache_mb=cache_mb, threads=threads)
    return exact, exact


class TiledGram(Gram):
    """A built-in kernel, in the precision of the packed rows."""

    def __init__(
        self,
        kernel: Kernel,
        packed: Packed,
        workspace: Workspace,
        *,
        error: float = 0.0,
        cache_mb: float = 0,
        threads: int = 1,
    ) -> None:
        self.error, self.work, self.is_strictly_definite = error, packed.work, kernel.is_radial
        self._formula, self._packed, self.threads = Formula.of(kernel), packed, threads
        self._size, self._dtype = len(packed.numbers), packed.numbers.dtype
        self.block_capacity = math.isqrt(_BLOCK_BYTES // self._dtype.itemsize)
        self._workspace = workspace
        self._cache = RowCache(self._size, self._dtype, cache_mb, workspace) if cache_mb > 0 else None

    def __len__(self) -> int:
        return self._size

    def block(self, rows: Ints) -> Array:
        side = padded(len(rows))
        # The next block is likely to be larger.
        reserve = min(4 * side * side * self._dtype.itemsize, _BLOCK_BYTES)
        out = self._workspace.array("block", (side, side), self._dtype, reserve=reserve)
        self._targets(rows).fill_square(out)
        return out[: len(rows)]

    def mutual_product(self, rows: Ints, weights: Floats, leaders: int) -> Floats:
        """Return K[rows, rows] @ weights, over the pairs that include one of the first `leaders` rows."""
        return self._targets(rows).mutual_sums(weights, leaders)

    def product(self, targets: Ints, uses: int = 1) -> Product:
        tiles = cache(lambda: self._targets(targets))

        def multiply(sources: Ints, weights: Floats) -> Floats:
            if self._cache and self._cache.pays(sources, self.work, len(targets), uses):
                return self._cache.sums(sources, weights, self._fill_rows, self.threads)[targets]
            return tiles().sums(self._packed, sources, Terms.of(weights[:, None])).ravel()

        return multiply

    def _targets(self, rows: Ints) -> Targets:
        return Targets(self._formula, self._packed, rows, self.threads)

    @cached_property
    def _every_row(self) -> Targets:
        return self._targets(np.arange(self._size))

    def _fill_rows(self, rows: Ints, out: Array, places: Ints) -> None:
        self._every_row.fill(self._packed, rows, out, places)


class LinearGram(Gram):
    """The linear kernel, whose products go through the weight vector."""

    resolution = 1e-26  # The weight vector gives distances, not their squares, so the exponent doubles.

    def __init__(self, vectors: Vectors, workspace: Workspace) -> None:
        kernel = Kernel("linear")
        # Centre the columns, so that a large offset causes no cancellation error. The coefficients sum to
        # zero, so centring changes only the bias.
        self._origin = typical_row(vectors.dense)
        self._origin[np.all((vectors.dense == 0) | (vectors.dense == 1), axis=0)] = 0
        self._vectors = vectors._replace(dense=vectors.dense - self._origin)
        packed, _ = Packing.choose(self._vectors, kernel).pack(self._vectors)
        self._tiled = TiledGram(kernel, packed, workspace)

    def __len__(self) -> int:
        return len(self._tiled)

    def block(self, rows: Ints) -> Array:
        return self._tiled.block(rows)

    def product(self, targets: Ints, uses: int = 1) -> Product:
        vectors = self._vectors
        return lambda sources, weights: dot_products(
            vectors, targets, weight_vector(vectors, sources, weights)
        )

    def bias_offset(self, coefs: Floats) -> float:
        """Return what must be added to the bias to undo the shift of origin."""
        weights = weight_vector(self._vectors, np.arange(len(coefs)), coefs)
        return -float(np.sum(weights[: len(self._origin)] * self._origin))


class SuppliedGram(Gram):
    """A user's kernel, given as a function from row and column numbers to those entries of the matrix.

    Rows are asked for whole and one at a time. A matrix library rounds according to the shape of the batch,
    so this is what keeps the result independent of what the cache holds.
    """

    work = 500

    def __init__(self, entries: Entries, size: int, workspace: Workspace, *, cache_mb: float) -> None:
        self._entries, self._size = entries, size
        self._cache = RowCache(size, np.dtype(np.float64), cache_mb, workspace)

    def __len__(self) -> int:
        return self._size

    def block(self, rows: Ints) -> Array:
        out = np.zeros((len(rows), padded(len(rows))))
        for start in range(0, len(rows), _BATCH_ROWS):
            part = out[start : start + _BATCH_ROWS, : len(rows)]
            batch = rows[start : start + _BATCH_ROWS]
            part[:] = checked_matrix(self._entries(batch, rows), (len(batch), len(rows)))
        refuse_overflow(out)
        return out

    def product(self, targets: Ints, uses: int = 1) -> Product:
        return lambda sources, weights: self._cache.sums(sources, weights, self._fill_rows)[targets]

    def _fill_rows(self, rows: Ints, out: Array, places: Ints) -> None:
        for row, place in zip(rows, places, strict=True):
            out[place, : self._size] = checked_matrix(self._entries(row[None], slice(None)), (1, self._size))
            out[place, self._size :] = 0
