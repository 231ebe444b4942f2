"""Crossings: tables on two or three categories that list only the combinations which really occur.

Two columns of a thousand levels have a million combinations, of which a file may hold a few hundred often
enough to learn from. Each of those has a bin, and all the others share the last.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from svmq.core.arrays import Array, Ints
from svmq.core.data.levels import FEWEST_ROWS_OF_A_LEVEL

# The hash table has at least this many slots for each key, so that a search seldom needs a second probe.
_SLOTS_PER_KEY = 8


@dataclass(frozen=True)
class Crossing:
    """The listed combinations of some columns' bins.

    `shape` counts each column's bins, and the ascending `keys` number the combinations in C order.
    """

    shape: tuple[int, ...]
    keys: Ints

    @classmethod
    def fit(cls, shape: tuple[int, ...], bins: Sequence[Array]) -> Self:
        """List the combinations with as many rows as a level needs, so that none singles out a customer."""
        keys = bins[0].astype(np.int64)
        for size, its in zip(shape[1:], bins[1:], strict=True):
            keys *= size
            keys += its
        keys.sort()
        later = keys[FEWEST_ROWS_OF_A_LEVEL - 1 :]
        common = later[later == keys[: len(later)]]
        return cls(shape, common[np.diff(common, prepend=-1) > 0])

    @property
    def size(self) -> int:
        return len(self.keys) + 1

    @property
    def combinations(self) -> tuple[Ints, ...]:
        """Give, for each column, its bin in every listed combination."""
        return np.unravel_index(self.keys, self.shape)

    def find(self, codes: Array, term: Sequence[int], out: Array) -> None:
        """Write each row's bin to `out`. The columns' own bins are the rows of `codes` that `term` names."""
        # Imported here so that listing or exporting a model does not load Numba.
        from svmq.core.parts.tables.crossing_loops import find_combinations

        find_combinations(*self._hash_table, np.array(self.shape), np.array(term), codes, out)

    @cached_property
    def _hash_table(self) -> tuple[Ints, Array]:
        from svmq.core.parts.tables.crossing_loops import fill_slots

        keys = np.append(self.keys, -1)
        slots = np.full(2 ** (_SLOTS_PER_KEY * self.size).bit_length(), len(self.keys), np.uint32)
        fill_slots(keys, slots)
        return keys, slots
