"""Exact Shapley values for the linear kernel: a column's term of w.x, less that term's background mean."""

from functools import cached_property

import numpy as np

from svmq.core.arrays import Floats, Ints, sum_by
from svmq.core.data.encoded import Encoded
from svmq.core.parts.kernel.compute.vectors import Vectors
from svmq.core.parts.kernel.expansion import Expansion
from svmq.core.parts.kernel.reasons.background import Background
from svmq.core.parts.kernel.reasons.columns import Columns

# The cost of one cell, about a dozen NumPy passes, in work units (one SIMD lane of one instruction).
_WORK_PER_CELL = 1_000
_USUAL_CONTENDERS = 2_000


class Linear:
    def __init__(self, columns: Columns, expansion: Expansion, background: Background) -> None:
        self._columns, self._biases = columns, expansion.biases
        vectors = Vectors.from_points(expansion.support)
        self._weights = np.array([vectors.combine(coefs) for coefs in expansion.coefs.T])
        # Find where each column's weights begin, in a vector of numbers, indicators and the sparse block.
        edges = columns.number_width + np.cumsum([0, *columns.levels])
        self._places = np.arange(columns.count) + edges[-1] - len(columns.named)
        self._places[columns.numbers] = columns.number_places
        self._places[columns.categories] = edges[:-1]
        self._is_category = np.isin(np.arange(columns.count), columns.categories)
        self._is_flagged = np.isin(np.arange(columns.count), columns.flagged)
        self._means = np.empty((len(self._biases), columns.count))
        for output, means in enumerate(self._means):
            terms = self._terms(np.array(output), background.columns, background.values, background.flags)
            means[:] = sum_by(background.columns, background.shares * terms, columns.count)
        self.work_per_row = _WORK_PER_CELL * min(columns.count, _USUAL_CONTENDERS) + 1

    def base_values(self) -> Floats:
        return np.asarray(self._means.sum(axis=1) + self._biases)

    def contributions(self, encoded: Encoded, outputs: Ints, threads: int) -> Floats:
        return self.of_columns(encoded, outputs, np.arange(self._columns.count))

    def of_columns(self, encoded: Encoded, outputs: Ints, chosen: Ints) -> Floats:
        """Return the contributions of the `chosen` columns: all of them, or those from `contenders`."""
        terms = self._terms(outputs[:, None], chosen, *self._columns.cells(encoded, chosen))
        return np.asarray(terms - self._means[outputs[:, None], chosen])

    def contenders(self, encoded: Encoded, outputs: Ints, count: int) -> Ints:
        """Return a sorted shortlist of columns that includes each row's `count` strongest of either sign.

        A sparse feature that a row lacks contributes a constant, so only the few largest constants compete.
        """
        named, sparse = len(self._columns.named), encoded.sparse
        if sparse is None:
            return np.arange(named)
        depth = count + int(np.diff(sparse.indptr).max(initial=0))
        absent = self._rankings[np.unique(outputs), :, :depth].ravel()
        present = sparse.indices[sparse.indices < self._columns.sparse_width]
        return np.concatenate([np.arange(named), named + np.union1d(absent, present)])

    @cached_property
    def _rankings(self) -> Ints:
        """Sparse features are ranked by rising and by falling mean term, shaped (outputs, 2, features)."""
        means = self._means[:, len(self._columns.named) :]
        orders = [np.argsort(sign * means, kind="stable").astype(np.int32) for sign in (1, -1)]
        return np.stack(orders, axis=1)

    def _terms(self, outputs: Ints, columns: Ints, values: Floats, flags: Floats) -> Floats:
        """Return each cell's term of w.x. The arguments broadcast against each other."""
        places, is_category = self._places[columns], self._is_category[columns]
        codes = np.where(is_category, values, 0).astype(np.int64)
        terms = self._weights[outputs, places + codes] * np.where(is_category, 1, values)
        return np.asarray(terms + self._weights[outputs, places + self._is_flagged[columns]] * flags)
