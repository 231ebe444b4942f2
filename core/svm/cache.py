"""Rows of the kernel matrix, kept within a memory budget."""

from collections.abc import Callable

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.svm.compiler import compiled
from svmq.core.svm.lanes import LANES, item, load, multiply_add, padded, store
from svmq.core.svm.threads import share_out
from svmq.core.svm.tiles import aligned

_ABSENT = -1
_ROWS_AT_ONCE = 8  # As many streams as a prefetcher follows.


class RowCache:
    """Keeps the most recently used rows. `fill(rows, out, slots)` computes `rows` into `out[slots]`.

    Sums run over the same values in the same order as they do without a cache, so its size changes no result.
    """

    def __init__(
        self,
        size: int,
        dtype: np.dtype[np.generic],
        cache_mb: float,
        fill: Callable[[Ints, Array, Ints], None],
    ) -> None:
        self._fill = fill
        self.capacity = int(np.clip(cache_mb * 2**20 // (padded(size) * dtype.itemsize), 1, size))
        # The system lends the pages only as rows are written.
        self._values = aligned((self.capacity, padded(size)), dtype)
        self._slot_of_row = np.full(size, _ABSENT)
        self._row_in_slot = np.full(self.capacity, _ABSENT)
        self._last_used = np.zeros(self.capacity, np.int64)
        self._clock = 0

    def misses(self, rows: Ints) -> int:
        return int(np.count_nonzero(self._slot_of_row[rows] == _ABSENT))

    def sums(self, rows: Ints, weights: Floats, threads: int = 1) -> Floats:
        """The sum of the given rows, which are distinct, each times its weight."""
        out = np.zeros(self._values.shape[1])
        for start in range(0, len(rows), self.capacity):
            batch = slice(start, start + self.capacity)
            add_rows(self._values, self._fetch(rows[batch]), weights[batch], out, threads)
        return out

    def _fetch(self, rows: Ints) -> Ints:
        self._clock += 1
        slots = self._slot_of_row[rows]
        self._last_used[slots[slots != _ABSENT]] = self._clock
        missing = rows[slots == _ABSENT]
        if len(missing):
            freed = np.argsort(self._last_used, kind="stable")[: len(missing)]
            evicted = self._row_in_slot[freed]
            self._slot_of_row[evicted[evicted != _ABSENT]] = self._row_in_slot[freed] = _ABSENT
            self._fill(missing, self._values, freed)
            self._slot_of_row[missing], self._row_in_slot[freed] = freed, missing
            self._last_used[freed] = self._clock
        return self._slot_of_row[rows]


def add_rows(values: Array, rows: Ints, weights: Floats, out: Floats, threads: int = 1) -> None:
    """Add `values[rows]`, each times its weight, to `out`, in order and in float64."""

    def run(first: int, last: int) -> None:
        _add_columns(values, rows, weights, first * LANES, last * LANES, out)

    share_out(run, len(out) // LANES, 8 * LANES * len(rows), threads)


@compiled
def _add_columns(values: Array, slots: Ints, weights: Floats, first: int, last: int, out: Floats) -> None:
    for start in range(0, len(slots), _ROWS_AT_ONCE):
        for column in range(first, last, LANES):
            total = load(out, column)
            for s in range(start, min(start + _ROWS_AT_ONCE, len(slots))):
                total = multiply_add(load(values, (item(slots, s), column)), item(weights, s), total)
            store(out, column, total)
