"""Mapping between the user's columns, which reasons name, and the coordinates of encoded rows."""

from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints, sum_by
from svmq.core.data.encoded import Encoded
from svmq.core.data.features import CategoryFeature, Encoder, NumberFeature, SparseFeature
from svmq.core.data.table import SparseRows


class ByColumn(NamedTuple):
    """Two (rows, columns) arrays: each cell's encoded number or category code, and its missing indicator."""

    values: Floats
    flags: Floats


class Columns:
    """The named columns in the encoder's order, then one for each feature of the sparse block.

    An unscaled sparse block may have feature indices beyond its training width. With `sees_new_features`,
    they are combined into one last column that holds their L1 or L2 `norm`.
    """

    def __init__(self, encoder: Encoder, *, sees_new_features: bool = False, norm: int = 2) -> None:
        self.named = [feature for feature in encoder.features if not isinstance(feature, SparseFeature)]
        self.block = next((each for each in encoder.features if isinstance(each, SparseFeature)), None)
        self.sparse_width = self.block.width if self.block else 0
        self._has_overflow = sees_new_features and self.block is not None and self.block.factors is None
        self._norm = norm
        self.count = len(self.named) + self.sparse_width + self._has_overflow

        numbers = {j: each for j, each in enumerate(self.named) if isinstance(each, NumberFeature)}
        categories = {j: each for j, each in enumerate(self.named) if isinstance(each, CategoryFeature)}
        self.levels = tuple(feature.unseen_code + 1 for feature in categories.values())
        # These are positions among the columns, and then the matching places in `Encoded.numbers`.
        self.categories = np.array([*categories], np.int64)
        self.numbers = np.array([*numbers], np.int64)
        flagged = np.array([feature.flags_missing for feature in numbers.values()], np.bool_)
        self.flagged = self.numbers[flagged]
        self.number_places = np.cumsum(1 + flagged) - (1 + flagged)
        self.flag_places = self.number_places[flagged] + 1
        self.number_width = len(self.numbers) + len(self.flagged)

    def names(self) -> tuple[str, ...]:
        overflow = [f"{self.sparse_width}+"] if self._has_overflow else []
        return (*(feature.name for feature in self.named), *map(str, range(self.sparse_width)), *overflow)

    def cells(self, encoded: Encoded, chosen: Ints | None = None) -> ByColumn:
        """Arrange encoded rows by column.

        `chosen` lists the column positions to return, sorted. It must include every named column and every
        sparse feature that has a value.
        """
        shape = (len(encoded), self.count if chosen is None else len(chosen))
        values, flags = np.zeros(shape), np.zeros(shape)
        values[:, self.numbers] = encoded.numbers[:, self.number_places]
        flags[:, self.flagged] = encoded.numbers[:, self.flag_places]
        values[:, self.categories] = encoded.codes
        if (sparse := encoded.sparse) is not None:
            rows, known = sparse.row_of_each_value(), sparse.indices < self.sparse_width
            positions = sparse.indices[known] + len(self.named)
            places = positions if chosen is None else np.searchsorted(chosen, positions)
            values[rows[known], places] = sparse.values[known]
            if self._has_overflow:
                powers = sum_by(rows[~known], np.abs(sparse.values[~known]) ** self._norm, len(encoded))
                values[:, -1] = powers if self._norm == 1 else np.sqrt(powers)
        return ByColumn(values, flags)

    def encoded(self, cells: ByColumn) -> Encoded:
        """Invert `cells`."""
        numbers = np.empty((len(cells.values), self.number_width))
        numbers[:, self.number_places] = cells.values[:, self.numbers]
        numbers[:, self.flag_places] = cells.flags[:, self.flagged]
        sparse = None
        if self.block is not None:
            block = cells.values[:, len(self.named) :]
            rows, indices = np.nonzero(block)
            indptr = np.searchsorted(rows, np.arange(len(block) + 1))
            sparse = SparseRows(indptr, indices.astype(np.int32), block[rows, indices], block.shape[1])
        return Encoded(numbers, cells.values[:, self.categories].astype(np.int32), self.levels, sparse)
