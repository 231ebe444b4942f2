"""The change of basis between the coefficients that the solver moves and the values in the lookup tables.

A table's features are the products of its axes' features (kernels.py), and each has one coefficient. The
prior is diagonal in the coefficients, while a pass over the rows is quick in the tables.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.compute.lanes import LANES, padded
from svmq.core.parts.tables.kernels import Basis
from svmq.core.parts.tables.loops import Change, change_basis, multiply_features
from svmq.core.parts.tables.tables import Scheme


@dataclass(frozen=True)
class Space:
    """A scheme with a basis for each code. Coefficients are numbered table by table, in C order."""

    scheme: Scheme
    bases: Sequence[Basis]

    @cached_property
    def ranks(self) -> Ints:
        """Count each table's features on each axis, shaped (tables, MOST_AXES). An absent axis counts 1."""
        return np.append(self._ranks_of_axes, 1)[self.scheme.grid]

    @cached_property
    def starts(self) -> Ints:
        return np.append(0, np.cumsum(self.ranks.prod(axis=1)))

    @cached_property
    def variances(self) -> Floats:
        """These are the coefficients' prior variances, before the learned weights multiply them.

        A table's are the outer product of its axes', so they are what the number 1 becomes under this change.
        """
        ranks = self._ranks_of_axes
        change = _change(np.ones_like(ranks), ranks, [basis.variances[None] for basis in self.bases])
        return self._apply(change, np.ones(len(self.ranks)), self.starts[-1])

    def to_tables(self, coefs: Floats) -> Floats:
        """Return the value in every bin of every table."""
        return self._apply(self._to_tables, coefs, self.scheme.starts[-1])

    def to_features(self, histograms: Floats, squared: bool = False, tables: slice = slice(None)) -> Floats:
        """Return X.T @ amounts, given the amounts' sum in each bin of the `tables`.

        X is the rows' feature matrix, or with `squared` its elementwise square.
        """
        first, last, _ = tables.indices(len(self.ranks))
        change = self._to_squares if squared else self._to_features
        return self._apply(change, histograms, self.starts[last] - self.starts[first], tables)

    def features(self, chosen: Ints, codes: Array, scales: Array) -> Array:
        """Evaluate the chosen features at each row, times its scale, in float32 and shaped (chosen, rows)."""
        tables = np.searchsorted(self.starts, chosen, side="right") - 1
        ranks = self.ranks[tables]
        strides = ranks.prod(axis=1, keepdims=True) // ranks.cumprod(axis=1)
        indices = (chosen - self.starts[tables])[:, None] // strides % ranks
        indices[self.scheme.grid[tables] < 0] = -1
        out = np.empty((len(chosen), codes.shape[1]), np.float32)
        multiply_features(self._to_tables, self.scheme.addresses.axes[tables], indices, codes, scales, out)
        return out

    @cached_property
    def _ranks_of_axes(self) -> Ints:
        return np.array([basis.rank for basis in self.bases], np.int64)

    @cached_property
    def _vectors(self) -> list[Floats | None]:
        used = set(self.scheme.grid.ravel().tolist())
        return [basis.vectors if axis in used else None for axis, basis in enumerate(self.bases)]

    @cached_property
    def _to_features(self) -> Change:
        sizes = np.array(self.scheme.code_sizes, np.int64)
        return _change(sizes, self._ranks_of_axes, self._vectors)

    @cached_property
    def _to_squares(self) -> Change:
        return self._to_features._replace(matrices=self._to_features.matrices**2)

    @cached_property
    def _to_tables(self) -> Change:
        turned = [None if each is None else each.T for each in self._vectors]
        return _change(self._ranks_of_axes, self._to_features.sizes_in, turned)

    @cached_property
    def _largest_table(self) -> int:
        return int(np.diff(self.scheme.starts).max())

    def _apply(self, change: Change, source: Floats, count: int, tables: slice = slice(None)) -> Floats:
        where, out, spare = self.scheme.addresses, np.empty(count), np.empty((2, self._largest_table + LANES))
        change_basis(change, where.axes[tables], where.orders[tables], source, spare, out)
        return out


def _change(sizes_in: Ints, sizes_out: Ints, matrices: Sequence[Floats | None]) -> Change:
    shapes = [(0, 0) if each is None else (len(each), padded(each.shape[1])) for each in matrices]
    starts = np.cumsum([0, *map(math.prod, shapes)])
    flat = np.zeros(starts[-1])
    for matrix, shape, start in zip(matrices, shapes, starts.tolist(), strict=False):
        if matrix is not None:
            flat[start : start + math.prod(shape)].reshape(shape)[:, : matrix.shape[1]] = matrix
    return Change(sizes_in, sizes_out, np.where([each is None for each in matrices], -1, starts[:-1]), flat)
