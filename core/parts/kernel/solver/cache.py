"""The kernel cache: recently used rows of the kernel matrix, kept within a memory budget."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.compute.compiler import compiled
from svmq.core.compute.lanes import LANES, item, load, multiply_add, padded, store
from svmq.core.compute.memory import Workspace
from svmq.core.compute.threads import share_out

Fill: TypeAlias = Callable[[Ints, Array, Ints], None]
"""`fill(rows, out, places)` computes `rows` into `out[places]`."""

_ABSENT = -1
# These are costs per value, in multiply-adds. A virtual host can be slow to provide a page for the first
# time.
_WORK_OF_A_FETCH, _WORK_OF_A_LASTING_PAGE, _WORK_OF_A_FRESH_PAGE = 6, 60, 200
_USES_BEFORE_EVICTION = 2
_ROWS_AT_ONCE = 8  # A CPU's prefetcher follows about this many streams.


class RowCache:
    """Keeps the most recently used rows, each at a *place*: an index into the array of kept values.

    Sums run over the same values in the same order as they do without a cache, so its size changes no result.
    """

    def __init__(self, size: int, dtype: np.dtype[np.generic], cache_mb: float, workspace: Workspace) -> None:
        self.capacity = int(np.clip(cache_mb * 2**20 // (padded(size) * dtype.itemsize), 1, size))
        self._workspace, self._dtype = workspace, dtype
        # The next solver may have more rows.
        self._budget = int(min(cache_mb * 2**20, 2 * size**2 * dtype.itemsize)) if workspace.lasting else 0
        self._place_of_row = np.full(size, _ABSENT)
        self._row_at_place = np.full(self.capacity, _ABSENT)
        self._last_used = np.zeros(self.capacity, np.int64)
        self._clock = 0

    @cached_property
    def _values(self) -> Array:
        shape = self.capacity, padded(len(self._place_of_row))
        return self._workspace.array("rows", shape, self._dtype, reserve=self._budget)

    def pays(self, rows: Ints, work: int, columns: int, uses: int) -> bool:
        """Return whether the cache is cheaper than computing `columns` values of each row at `work` each.

        A missing row is computed whole, at a cost that its `uses` share.
        """
        size, misses = len(self._place_of_row), np.count_nonzero(self._place_of_row[rows] == _ABSENT)
        if self.capacity < size:
            uses = min(uses, _USES_BEFORE_EVICTION)
        filling = work + (_WORK_OF_A_LASTING_PAGE if self._workspace.lasting else _WORK_OF_A_FRESH_PAGE)
        cost = size * (misses * filling / uses + len(rows) * _WORK_OF_A_FETCH)
        return len(rows) <= 16 * self.capacity and bool(cost < columns * len(rows) * work)

    def sums(self, rows: Ints, weights: Floats, fill: Fill, threads: int = 1) -> Floats:
        """Return the sum of the given rows, each times its weight."""
        out = np.zeros(self._values.shape[1])
        for start in range(0, len(rows), self.capacity):
            batch = slice(start, start + self.capacity)
            add_rows(self._values, self._fetch(rows[batch], fill), weights[batch], out, threads)
        return out

    def _fetch(self, rows: Ints, fill: Fill) -> Ints:
        self._clock += 1
        places = self._place_of_row[rows]
        self._last_used[places[places != _ABSENT]] = self._clock
        # Equal rows with different targets share a kernel row, which must not get two places.
        missing = np.unique(rows[places == _ABSENT])
        if len(missing):
            freed = np.flatnonzero(self._row_at_place == _ABSENT)[: len(missing)]
            if len(freed) < len(missing):
                freed = np.argsort(self._last_used, kind="stable")[: len(missing)]
            evicted = self._row_at_place[freed]
            self._place_of_row[evicted[evicted != _ABSENT]] = self._row_at_place[freed] = _ABSENT
            fill(missing, self._values, freed)
            self._place_of_row[missing], self._row_at_place[freed] = freed, missing
            self._last_used[freed] = self._clock
        return self._place_of_row[rows]


def add_rows(values: Array, rows: Ints, weights: Floats, out: Floats, threads: int = 1) -> None:
    """Add `values[rows]`, each times its weight, to `out`, in order and in float64."""

    def run(first: int, last: int) -> None:
        _add_columns(values, rows, weights, first * LANES, last * LANES, out)

    share_out(run, len(out) // LANES, 8 * LANES * len(rows), threads)


@compiled
def _add_columns(values: Array, places: Ints, weights: Floats, first: int, last: int, out: Floats) -> None:
    for start in range(0, len(places), _ROWS_AT_ONCE):
        for column in range(first, last, LANES):
            total = load(out, column)
            for s in range(start, min(start + _ROWS_AT_ONCE, len(places))):
                total = multiply_add(load(values, (item(places, s), column)), item(weights, s), total)
            store(out, column, total)
