"""Merging duplicate rows: equal rows with one target act as one variable whose bound is the sum of theirs."""

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.compute.compiler import compiled, inlined
from svmq.core.parts.kernel.compute.vectors import Vectors
from svmq.core.parts.kernel.solver.dual import Dual
from svmq.core.specs.loss import Loss

_EMPTY = -1
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def first_copies(vectors: Vectors) -> Ints:
    """Return, for each row, the first row that equals it. Hashes only suggest a match; the values decide."""
    firsts = np.empty(vectors.size, np.int64)
    _find_firsts(vectors, np.full(2 * vectors.size + 1, _EMPTY), firsts)
    return firsts


class MergedRows:
    """The dual problem over the distinct rows with a bound above zero, and maps between it and the rows."""

    def __init__(
        self, firsts: Ints, targets: Floats, bounds: Floats, loss: Loss, epsilon: float | None
    ) -> None:
        self._bounds = bounds
        self._rows = np.flatnonzero(bounds > 0)
        # The variables are in order of their rows, and then of their targets.
        levels = np.unique(targets[self._rows])
        keys = firsts[self._rows] * len(levels) + np.searchsorted(levels, targets[self._rows])
        distinct, self._variables = np.unique(keys, return_inverse=True)
        rows, places = np.divmod(distinct, len(levels))
        self.dual = Dual.of(rows, levels[places], self.merge(bounds), loss, epsilon)

    def merge(self, values: Floats) -> Floats:
        """Sum the rows' values for each variable."""
        return np.asarray(np.bincount(self._variables, values[self._rows]), np.float64)

    def split(self, coefs: Floats) -> Floats:
        """Share each variable's coefficient among its rows.

        The squared loss shares in proportion to the bounds. Under the hinge any split is optimal, so rows
        are filled in turn, which makes the fewest support vectors.
        """
        sizes, bounds = np.abs(coefs), self._bounds[self._rows]
        totals = self.dual.bounds[self._variables]
        shares = np.empty(len(bounds))
        _fill_in_turn(sizes.copy(), self._variables, bounds, shares)
        if self.dual.loss == "hinge":
            shares = np.where(sizes[self._variables] == totals, bounds, shares)
        else:
            soft = np.isfinite(totals)
            shares[soft] = sizes[self._variables[soft]] * (bounds[soft] / totals[soft])
        out = np.zeros(len(self._bounds))
        out[self._rows] = np.where(shares > 0, np.copysign(shares, coefs[self._variables]), 0.0)
        return out


@inlined
def _mix(code: np.uint64, value: float) -> np.uint64:
    code = (code ^ np.float64(value + 0.0).view(np.uint64)) * _MIXER  # Adding zero makes -0.0 into 0.0.
    return code ^ (code >> np.uint64(32))


@inlined
def _are_equal(vectors: Vectors, a: int, b: int) -> bool:
    for column in range(vectors.dense.shape[1]):
        if vectors.dense[a, column] != vectors.dense[b, column]:
            return False
    shift = vectors.starts[b] - vectors.starts[a]
    if vectors.starts[b + 1] - vectors.starts[a + 1] != shift:
        return False
    for k in range(vectors.starts[a], vectors.starts[a + 1]):
        if vectors.columns[k] != vectors.columns[k + shift] or vectors.values[k] != vectors.values[k + shift]:
            return False
    return True


@compiled
def _find_firsts(vectors: Vectors, table: Ints, firsts: Ints) -> None:
    """Fill `firsts`, using `table`, an empty hash table of row numbers with room to spare."""
    for row in range(len(firsts)):
        code = _MIXER
        for column in range(vectors.dense.shape[1]):
            code = _mix(code, vectors.dense[row, column])
        for entry in range(vectors.starts[row], vectors.starts[row + 1]):
            code = _mix(code + np.uint64(vectors.columns[entry]), vectors.values[entry])
        bucket = int(np.int64(code % np.uint64(len(table))))
        while table[bucket] != _EMPTY and not _are_equal(vectors, table[bucket], row):
            bucket = (bucket + 1) % len(table)
        if table[bucket] == _EMPTY:
            table[bucket] = row
        firsts[row] = table[bucket]


@compiled
def _fill_in_turn(remaining: Floats, variables: Ints, bounds: Floats, shares: Floats) -> None:
    for row, variable in enumerate(variables):
        shares[row] = min(remaining[variable], bounds[row])
        remaining[variable] -= shares[row]
