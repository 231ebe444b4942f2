"""A kernel expansion: support vectors, their coefficients, and a bias for each output."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from svmq.core.arrays import Array, Floats, Ints, sum_by
from svmq.core.checked_arrays import MOST_WHOLE, checked_floats, checked_whole, require
from svmq.core.data.encoded import Encoded
from svmq.core.data.table import SparseRows
from svmq.core.errors import InputError
from svmq.core.parts.kernel.compute.vectors import Vectors, typical_row
from svmq.core.parts.kernel.kernels import Kernel
from svmq.core.parts.kernel.solver.solution import Solution

if TYPE_CHECKING:
    from svmq.core.parts.kernel.compute.kernel_sums import Scorer


@dataclass(frozen=True)
class Expansion:
    """Output k is sum_i coefs[i, k] K(support[i], x) + biases[k].

    With the linear kernel, `support` holds one weight vector per output, with a weight per one-hot level.
    """

    kernel: Kernel
    support: Encoded
    coefs: Floats
    biases: Floats

    @classmethod
    def from_solutions(cls, encoded: Encoded, kernel: Kernel, solutions: Sequence[Solution]) -> Self:
        """Build an expansion with one output for each solution, over the union of their support vectors."""
        coefs = np.column_stack([solution.coefs for solution in solutions])
        biases = np.array([solution.bias for solution in solutions])
        rows = support_rows(solutions)
        support, coefs = encoded.take(rows), coefs[rows]
        if kernel.name == "linear":
            support, coefs = _weight_vectors(support, coefs), np.eye(len(biases))
        return cls(kernel, support, coefs, biases)

    @classmethod
    def joined(cls, pieces: Sequence[Self], support_rows: Sequence[Ints]) -> Self:
        """Join the outputs of several expansions.

        `support_rows[i]` holds the training row indices of the support vectors in `pieces[i]`.
        """
        kernel, biases = pieces[0].kernel, np.concatenate([piece.biases for piece in pieces])
        stacked = Encoded.stacked([piece.support for piece in pieces])
        if kernel.name == "linear":
            return cls(kernel, stacked, np.eye(len(biases)), biases)
        rows, firsts = np.unique(np.concatenate(support_rows), return_index=True)
        blocks = [np.zeros((len(rows), len(piece.biases))) for piece in pieces]
        for block, piece, its_rows in zip(blocks, pieces, support_rows, strict=True):
            block[np.searchsorted(rows, its_rows)] = piece.coefs
        return cls(kernel, stacked.take(firsts), np.hstack(blocks), biases)

    def without_copies(self) -> Self:
        """Merge equal support vectors into one, which has the sum of their coefficients."""
        # Imported here so that listing or exporting a model does not load Numba.
        from svmq.core.parts.kernel.solver.duplicates import first_copies

        rows, places = np.unique(first_copies(Vectors.from_points(self.support)), return_inverse=True)
        coefs = np.column_stack([sum_by(places, each) for each in self.coefs.T])
        return replace(self, support=self.support.take(rows), coefs=coefs)

    def margins(self, encoded: Encoded, threads: int = 1) -> Floats:
        """Return the margins, shaped (rows, outputs). They are within 1e-4 of a float64 computation.

        A margin that overflows is not finite.
        """
        if _fixed_width(encoded) != _fixed_width(self.support):
            raise InputError(
                f"The model takes {_fixed_width(self.support)} features, not {_fixed_width(encoded)}."
            )
        return self._scorer(encoded, threads) + self.biases

    @property
    def work_per_row(self) -> int:
        """Scoring one row costs roughly this many multiply-adds."""
        support = self.support
        sparse = 0 if support.sparse is None else len(support.sparse.values)
        if self.kernel.name == "linear":
            return support.numbers.size + 100 * len(self.biases)
        work = support.numbers.size + support.codes.size + 3 * sparse + 10 * len(support)
        slowness = 1 if self.kernel.is_built_in else 20
        return slowness * (work + int(np.count_nonzero(self.coefs))) + 1

    @cached_property
    def _scorer(self) -> "Scorer":
        # Imported here so that listing or exporting a model does not load Numba.
        from svmq.core.parts.kernel.compute.kernel_sums import make_scorer

        return make_scorer(self.kernel, self.support, self.coefs)

    def __getstate__(self) -> dict[str, object]:
        """Do not pickle the cached scorer, since its packed support vectors may not suit another CPU."""
        return {name: value for name, value in vars(self).items() if name != "_scorer"}

    def to_arrays(self) -> dict[str, Array]:
        arrays: dict[str, Array] = {
            "coefs": self.coefs,
            "biases": self.biases,
            "support_numbers": self.support.numbers,
            "support_codes": self.support.codes,
            "support_levels": np.array(self.support.levels, np.int64),
        }
        if (sparse := self.support.sparse) is not None:
            arrays["support_sparse_indptr"] = sparse.indptr
            arrays["support_sparse_indices"] = sparse.indices
            arrays["support_sparse_values"] = sparse.values
            arrays["support_sparse_width"] = np.array([sparse.width], np.int64)
        return arrays

    @classmethod
    def from_arrays(cls, kernel: Kernel, arrays: Mapping[str, Array]) -> Self:
        """Invert `to_arrays`. Raise InputError for bad values, shapes or indices, as Numba checks none."""
        require(math.isfinite(kernel.gamma) and kernel.gamma >= 0, "gamma is negative or not finite")
        biases = checked_floats(arrays, "biases", None)
        require(len(biases) > 0, "biases is empty")
        coefs = checked_floats(arrays, "coefs", None, len(biases))
        numbers = checked_floats(arrays, "support_numbers", len(coefs), None)
        levels = checked_whole(arrays, "support_levels", None)
        codes = checked_whole(arrays, "support_codes", len(coefs), len(levels), least=-1)
        require(bool((codes < levels).all()), "support_codes has a code beyond its column's levels")
        sparse = _sparse_rows(arrays, len(coefs)) if "support_sparse_indptr" in arrays else None
        support = Encoded(numbers, codes.astype(np.int32), tuple(levels.tolist()), sparse)
        require(_fixed_width(support) + (sparse.width if sparse else 0) <= MOST_WHOLE, "it is too wide")
        return cls(kernel, support, coefs, biases)


def support_rows(solutions: Sequence[Solution]) -> Ints:
    return np.flatnonzero(np.any([solution.coefs != 0 for solution in solutions], axis=0))


def _fixed_width(encoded: Encoded) -> int:
    return int(encoded.numbers.shape[1]) + sum(encoded.levels)


def _weight_vectors(support: Encoded, coefs: Floats) -> Encoded:
    vectors = Vectors.from_points(support)
    # Coefficients sum to zero, so centring changes nothing but the rounding that an offset would cause.
    vectors = vectors._replace(dense=vectors.dense - typical_row(vectors.dense))
    weights = np.array([vectors.combine(column) for column in coefs.T])
    numbers, rest = np.hsplit(weights, [_fixed_width(support)])
    sparse = None
    if support.sparse is not None:
        outputs, columns = np.nonzero(rest)
        indptr = np.searchsorted(outputs, np.arange(len(rest) + 1))
        sparse = SparseRows(indptr, columns.astype(np.int32), rest[outputs, columns], support.sparse.width)
    return Encoded(numbers.copy(), np.empty((len(weights), 0), np.int32), (), sparse)


def _sparse_rows(arrays: Mapping[str, Array], size: int) -> SparseRows:
    values = checked_floats(arrays, "support_sparse_values", None)
    indices = checked_whole(arrays, "support_sparse_indices", len(values))
    indptr = checked_whole(arrays, "support_sparse_indptr", size + 1)
    width = int(checked_whole(arrays, "support_sparse_width", 1)[0])
    covers = indptr[0] == 0 and indptr[-1] == len(values) and (np.diff(indptr) >= 0).all()
    require(bool(covers), "support_sparse_indptr does not rise from 0 to the number of values")
    rows = SparseRows(indptr, indices.astype(np.int32), values, width)
    ordered = (indices < width).all() and (np.diff(rows.row_of_each_value() * width + indices) > 0).all()
    require(bool(ordered), "support_sparse_indices do not rise within each row and stay within the width")
    return rows
