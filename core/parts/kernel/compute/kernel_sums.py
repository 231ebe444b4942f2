"""Scoring new rows with a kernel expansion. A row's result depends only on that row and the model."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.compute.formula import Formula
from svmq.core.data.encoded import Encoded
from svmq.core.parts.kernel.compute.linear import dot_products
from svmq.core.parts.kernel.compute.packing import Packed, Packing
from svmq.core.parts.kernel.compute.tiles import Targets, Terms
from svmq.core.parts.kernel.compute.vectors import Vectors
from svmq.core.parts.kernel.kernels import Kernel, KernelFunction, checked_matrix
from svmq.core.parts.kernel.solver.duplicates import first_copies

Scorer: TypeAlias = Callable[[Encoded, int], Floats]
"""A scorer maps n encoded rows and a number of threads to the (n, k) margins, without their biases."""

_ACCURACY = 1e-4
_PROBED_ROWS = 64
_LEAST_SOURCES_FOR_FLOAT32 = 64  # With fewer, packing a row takes longer than scoring it.


def make_scorer(kernel: Kernel, support: Encoded, coefs: Floats) -> Scorer:
    if kernel.name == "linear":
        vectors = Vectors.from_points(support)
        return partial(_score_linear, [vectors.combine(column) for column in coefs.T])
    if kernel.is_built_in:
        return _TiledScorer(kernel, Vectors.from_points(support), coefs)
    return partial(_score_plug_in, kernel.load_plug_in(), support.to_dense(), coefs)


def _score_linear(weights: list[Floats], encoded: Encoded, _threads: int) -> Floats:
    vectors, rows = Vectors.from_points(encoded), np.arange(len(encoded))
    return np.column_stack([dot_products(vectors, rows, output) for output in weights])


def _score_plug_in(
    function: KernelFunction, support: Floats, coefs: Floats, encoded: Encoded, _: int
) -> Floats:
    """Score one row at a time, because a matrix library rounds according to the shape of the batch."""
    out = np.zeros((len(encoded), coefs.shape[1]))
    for index in range(len(encoded) if len(support) else 0):
        row = encoded.take(np.array([index])).to_dense()
        extra = row.shape[1] - support.shape[1]
        if extra < 0:
            row = np.pad(row, [(0, 0), (0, -extra)])
        with np.errstate(all="ignore"):
            values = function(row, np.pad(support, [(0, 0), (0, extra)]) if extra > 0 else support)
            out[index] = (checked_matrix(values, (1, len(support))).T * coefs).sum(axis=0)
    return out


class _TiledScorer:
    """Scores each row in the cheapest way that is accurate for it.

    Rows use float32 where that is accurate enough, and float64 otherwise. A row with a value other than 0 or
    1 in a bit-packed column is scored with a layout that packs no bits.
    """

    def __init__(self, kernel: Kernel, support: Vectors, coefs: Floats) -> None:
        self._kernel, self._support = kernel, support
        self._sources, copies = np.unique(first_copies(support), return_inverse=True)
        coefs = np.column_stack([np.bincount(copies, output) for output in coefs.T])
        self._terms = Terms.of(coefs)
        self._layout = Packing.choose(support, kernel)
        self._double, _ = self._layout.pack(support)
        self._single = self._double.astype(np.float32)
        self._tolerable_rounding = self._find_tolerable_rounding(coefs)

    def __call__(self, encoded: Encoded, threads: int) -> Floats:
        vectors = Vectors.from_points(encoded)
        packed, fits = self._layout.pack(vectors)
        quick = fits & (packed.float32_rounding() < self._tolerable_rounding)
        out = np.empty((len(encoded), self._terms.outputs))
        if len(rows := np.flatnonzero(quick)):
            out[rows] = self._sums(packed.astype(np.float32), rows, self._single, threads)
        if len(rows := np.flatnonzero(fits & ~quick)):
            out[rows] = self._sums(packed, rows, self._double, threads)
        if len(rows := np.flatnonzero(~fits)):
            packing, support = self._without_bits
            out[rows] = self._sums(packing.pack(vectors)[0], rows, support, threads)
        return out

    def _sums(self, packed: Packed, rows: Ints, support: Packed, threads: int = 1) -> Floats:
        targets = Targets(Formula.of(self._kernel), packed, rows, threads)
        return targets.sums(support, self._sources, self._terms).T

    def _find_tolerable_rounding(self, coefs: Floats) -> float:
        """Return how much rounding in each kernel value keeps a margin accurate, or 0 to rule out float32.

        Independent errors add in quadrature. Those of nearly equal rows are not independent, so the estimate
        is also put to the test on a sample of the support vectors.
        """
        worth_it = (
            self._kernel.is_radial and np.count_nonzero(coefs.any(axis=1)) >= _LEAST_SOURCES_FOR_FLOAT32
        )
        if not worth_it or not np.isfinite(self._single.numbers).all():
            return 0.0
        tolerable = _ACCURACY / float(np.linalg.norm(coefs, axis=0).max())
        rows = np.flatnonzero(self._double.float32_rounding() < tolerable)
        rows = rows[:: len(rows) // _PROBED_ROWS + 1]
        errors = self._sums(self._single, rows, self._single) - self._sums(self._double, rows, self._double)
        return tolerable if len(rows) and np.abs(errors).max() < _ACCURACY / 4 else 0.0

    @cached_property
    def _without_bits(self) -> tuple[Packing, Packed]:
        packing = Packing.choose(self._support, self._kernel, use_bits=False)
        return packing, packing.pack(self._support)[0]
