"""Estimated Shapley values for any kernel.

A *walk* starts at a row drawn from the background and takes on the explained row's cells one column at a
time, in a random order. The change in margin at each step goes to that step's column, and a Shapley value
is the mean of this over all walks. The changes add up, so the estimates sum to the margin less the mean
margin of the starts. All rows share the same walks, so an estimate depends on its row and the seed alone.
"""

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.distributions import positions_of
from svmq.core.data.encoded import Encoded
from svmq.core.parts.kernel.expansion import Expansion
from svmq.core.parts.kernel.reasons.background import Background
from svmq.core.parts.kernel.reasons.columns import ByColumn, Columns

WALKS = 64
_CELLS_AT_ONCE = 1_000_000


class Sampled:
    def __init__(self, columns: Columns, expansion: Expansion, background: Background, seed: int) -> None:
        self._columns, self._expansion = columns, expansion
        rng = np.random.default_rng(seed)
        background = background.with_zeros(columns.count)
        self._starts = ByColumn(np.empty((WALKS, columns.count)), np.empty((WALKS, columns.count)))
        for k in range(columns.count):
            # Latin hypercube sampling covers the column far more evenly than independent draws would.
            atoms, levels = background.of_column(k), (rng.permutation(WALKS) + 0.5) / WALKS
            drawn = positions_of(levels, np.cumsum(atoms.shares))
            self._starts.values[:, k], self._starts.flags[:, k] = atoms.values[drawn], atoms.flags[drawn]
        # Antithetic sampling: each order is also reversed, so either of two columns is first equally often.
        turns = np.argsort(rng.random((WALKS // 2, columns.count)), axis=1)
        self._turns = np.vstack([turns, columns.count - 1 - turns])
        self._start_margins = expansion.margins(columns.encoded(self._starts))
        # A step is free where the row agrees with the start, as it mostly does in a sparse block.
        filled = np.count_nonzero(self._starts.values[:, len(columns.named) :])
        steps = WALKS * len(columns.named) + 2 * int(filled) + 1
        self.work_per_row = steps * (expansion.work_per_row + 200 * columns.count)

    def base_values(self) -> Floats:
        return np.asarray(self._start_margins.mean(axis=0))

    def contributions(self, encoded: Encoded, outputs: Ints, threads: int) -> Floats:
        values, flags = self._columns.cells(encoded)
        out = np.empty(values.shape)
        for row, output in enumerate(outputs.tolist()):
            out[row] = self._estimate(ByColumn(values[row], flags[row]), output, threads)
        return out

    def _estimate(self, row: ByColumn, output: int, threads: int) -> Floats:
        walks, columns = np.nonzero((row.values != self._starts.values) | (row.flags != self._starts.flags))
        order = np.lexsort((self._turns[walks, columns], walks))
        walks, columns = walks[order], columns[order]
        after = np.empty(len(walks))
        size = max(1, _CELLS_AT_ONCE // max(1, self._columns.count))
        for first in range(0, len(walks), size):
            walk, column = walks[first : first + size], columns[first : first + size]
            taken = self._turns[walk] <= self._turns[walk, column][:, None]
            mixed = ByColumn(
                *(np.where(taken, own, drawn[walk]) for own, drawn in zip(row, self._starts, strict=True))
            )
            after[first : first + size] = self._expansion.margins(self._columns.encoded(mixed), threads)[
                :, output
            ]
        begins = np.diff(walks, prepend=-1) > 0
        before = np.where(begins, self._start_margins[walks, output], np.roll(after, 1))
        return np.bincount(columns, after - before, self._columns.count) / WALKS
