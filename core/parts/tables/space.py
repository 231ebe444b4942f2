"""The change of basis between the coefficients that the solver moves and the values in the lookup tables.

A table's features are the products of its axes' features (kernels.py), and each has one coefficient. The
prior is diagonal in the coefficients, while a pass over the rows is quick in the tables.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.compute.lanes import LANES, padded
from svmq.core.parts.tables.kernels import Basis
from svmq.core.parts.tables.loops import Change, change_basis
from svmq.core.parts.tables.tables import MOST_AXES, Scheme


@dataclass(frozen=True)
class Space:
    """A scheme with a basis for each axis. Coefficients are numbered table by table, in C order."""

    scheme: Scheme
    bases: Sequence[Basis]

    @cached_property
    def ranks(self) -> Ints:
        """Count each table's features on each axis, shaped (tables, MOST_AXES). An absent axis counts 1."""
        ranks = np.ones((len(self.scheme.terms), MOST_AXES), np.int64)
        for table, term in enumerate(self.scheme.terms):
            ranks[table, : len(term)] = [self.bases[axis].rank for axis in term]
        return ranks

    @cached_property
    def starts(self) -> Ints:
        return np.append(0, np.cumsum(self.ranks.prod(axis=1)))

    @cached_property
    def orders(self) -> Ints:
        return np.array([len(term) for term in self.scheme.terms], np.int64)

    @cached_property
    def variances(self) -> Floats:
        """These are the coefficients' prior variances, before the learned weights multiply them."""
        return np.concatenate(
            [
                reduce(np.multiply.outer, [self.bases[axis].variances for axis in term], np.ones(())).ravel()
                for term in self.scheme.terms
            ]
        )

    def to_tables(self, coefs: Floats) -> Floats:
        """Return the value in every bin of every table."""
        return self._apply(self._changes[0], coefs, self.scheme.starts[-1])

    def to_features(self, histograms: Floats, squared: bool = False) -> Floats:
        """Compute what `correlate` returns, from amounts that are already summed in each table's bins."""
        return self._apply(self._changes[2 if squared else 1], histograms, self.starts[-1])

    def correlate(self, codes: Array, amounts: Floats, squared: bool = False) -> Floats:
        """Return X.T @ amounts, where X is the rows' feature matrix. With `squared`, use X**2."""
        histograms = np.zeros(self.scheme.starts[-1])
        self.scheme.add_histograms(codes, amounts, histograms)
        return self.to_features(histograms, squared)

    def features(self, chosen: Ints, codes: Array) -> Array:
        """Evaluate the chosen features at each row, in float32 and shaped (chosen, rows)."""
        tables = np.searchsorted(self.starts, chosen, side="right") - 1
        left, out = chosen - self.starts[tables], np.ones((len(chosen), codes.shape[1]), np.float32)
        known: dict[tuple[int, int], Array] = {}
        for row, table, place in zip(out, tables.tolist(), left.tolist(), strict=True):
            for axis in reversed(self.scheme.terms[table]):
                place, index = divmod(place, self.bases[axis].rank)
                if (axis, index) not in known:
                    vectors = self.bases[axis].vectors
                    known[axis, index] = (
                        codes[axis] == index
                        if vectors is None
                        else vectors[:, index].astype(np.float32).take(codes[axis], mode="wrap")
                    )
                row *= known[axis, index]
        return out

    @cached_property
    def _changes(self) -> tuple[Change, Change, Change]:
        """These are the maps for `to_tables`, for `to_features`, and for `to_features` with squares."""
        sizes = np.array([axis.size for axis in self.scheme.axes], np.int64)
        ranks = np.array([basis.rank for basis in self.bases], np.int64)
        used = {axis for term in self.scheme.terms for axis in term}
        vectors = [basis.vectors if axis in used else None for axis, basis in enumerate(self.bases)]
        return (
            _change(ranks, sizes, [None if each is None else each.T for each in vectors]),
            _change(sizes, ranks, vectors),
            _change(sizes, ranks, [None if each is None else each**2 for each in vectors]),
        )

    @cached_property
    def _spare(self) -> Floats:
        return np.empty((2, int(np.diff(self.scheme.starts).max()) + LANES))

    def _apply(self, change: Change, source: Floats, count: int) -> Floats:
        out = np.empty(count)
        change_basis(change, self.scheme.addresses.axes, self.orders, source, self._spare, out)
        return out


def _change(sizes_in: Ints, sizes_out: Ints, matrices: Sequence[Floats | None]) -> Change:
    shapes = [(0, 0) if each is None else (len(each), padded(each.shape[1])) for each in matrices]
    starts = np.cumsum([0, *map(math.prod, shapes)])
    flat = np.zeros(starts[-1])
    for matrix, shape, start in zip(matrices, shapes, starts, strict=False):
        if matrix is not None:
            flat[start : start + math.prod(shape)].reshape(shape)[:, : matrix.shape[1]] = matrix
    return Change(sizes_in, sizes_out, np.where([each is None for each in matrices], -1, starts[:-1]), flat)
