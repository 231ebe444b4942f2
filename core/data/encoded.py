"""Rows as numeric vectors, after preprocessing and ready for a kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.table import SparseRows


@dataclass(frozen=True)
class Encoded:
    """A set of n vectors, each the concatenation of three blocks, any of which may be empty.

    `numbers` is (n, d). `codes` is (n, m) int32: column k is a one-hot encoding of `levels[k]` categories,
    stored as the index of the 1, so comparing two rows takes one comparison however many categories exist.
    """

    numbers: Floats
    codes: Ints
    levels: tuple[int, ...] = ()
    sparse: SparseRows | None = None

    @classmethod
    def from_dense(cls, numbers: Floats) -> Self:
        return cls(np.asarray(numbers, np.float64), np.empty((len(numbers), 0), np.int32))

    @classmethod
    def from_sparse(cls, rows: SparseRows) -> Self:
        return cls(np.empty((len(rows), 0)), np.empty((len(rows), 0), np.int32), (), rows)

    @classmethod
    def stacked(cls, pieces: Sequence[Self]) -> Self:
        blocks = [piece.sparse for piece in pieces if piece.sparse is not None]
        numbers, codes = (
            np.vstack([piece.numbers for piece in pieces]),
            np.vstack([piece.codes for piece in pieces]),
        )
        return cls(numbers, codes, pieces[0].levels, SparseRows.stacked(blocks) if blocks else None)

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Ints) -> Self:
        sparse = None if self.sparse is None else self.sparse.take(rows)
        return type(self)(self.numbers[rows], self.codes[rows], self.levels, sparse)

    def to_dense(self) -> Floats:
        """Return the vectors as one matrix: numbers, then indicators, then the sparse block."""
        indicators = [self.codes[:, [k]] == np.arange(count) for k, count in enumerate(self.levels)]
        sparse = [] if self.sparse is None else [self.sparse.to_dense()]
        return np.hstack([self.numbers, *indicators, *sparse], dtype=np.float64)
