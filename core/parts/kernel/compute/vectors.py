"""Encoded rows as plain vectors, for arithmetic that does not care which columns were categories."""

from typing import NamedTuple, Self

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.encoded import Encoded


class Vectors(NamedTuple):
    """A dense block, then a CSR block of the indicators and the sparse columns, in C order throughout.

    `columns` count from the start of the whole vector, and all are below `width`.
    """

    dense: Floats
    starts: Ints
    columns: Ints
    values: Floats
    width: int

    @classmethod
    def from_points(cls, encoded: Encoded) -> Self:
        dense = np.require(encoded.numbers, np.float64, ["C", "W"])
        edges = dense.shape[1] + np.cumsum([0, *encoded.levels])
        # A code outside its levels sets no indicator.
        known = (encoded.codes >= 0) & (encoded.codes < np.diff(edges))
        starts = np.concatenate([[0], np.cumsum(known.sum(axis=1))])
        columns = (encoded.codes + edges[:-1])[known]
        values = np.ones(len(columns))
        width = int(edges[-1])
        if (sparse := encoded.sparse) is not None:
            shifted = sparse.indices + np.int32(width)
            if len(columns):
                row_starts = np.repeat(sparse.indptr[:-1], np.diff(starts))
                columns = np.insert(shifted, row_starts, columns)
                values = np.insert(sparse.values, row_starts, 1.0)
            else:
                columns, values = shifted, sparse.values
            starts = starts + sparse.indptr
            width += sparse.width
        values = np.require(values, np.float64, ["C", "W"])
        return cls(dense, starts.astype(np.int64), columns.astype(np.int32, copy=False), values, width)

    @property
    def size(self) -> int:
        return len(self.dense)

    def followed_by(self, other: Self) -> Self:
        return type(self)(
            np.concatenate([self.dense, other.dense]),
            np.concatenate([self.starts, other.starts[1:] + self.starts[-1]]),
            np.concatenate([self.columns, other.columns]),
            np.concatenate([self.values, other.values]),
            max(self.width, other.width),
        )

    def combine(self, weights: Floats) -> Floats:
        """Return the sum of the vectors, each times its weight."""
        scaled = self.values * np.repeat(weights, np.diff(self.starts))
        total = np.bincount(self.columns, scaled, self.width).astype(np.float64)
        total[: self.dense.shape[1]] = np.einsum("i,ij->j", weights, self.dense)
        return total


def typical_row(dense: Floats) -> Floats:
    """Return a centre that outliers do not move: the median of an even sample of the rows."""
    if len(dense) == 0:
        return np.zeros(dense.shape[1])
    sample = np.sort(dense[:: len(dense) // 256 + 1], axis=0)
    return np.array(sample[len(sample) // 2])
