"""The background for Shapley values: each column's marginal distribution over the training rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from svmq.core.arrays import Array, Floats, Ints, sum_by
from svmq.core.checked_arrays import require
from svmq.core.data.encoded import Encoded
from svmq.core.data.features import CategoryFeature, Encoder, NumberFeature
from svmq.core.data.table import SparseRows
from svmq.core.parts.kernel.reasons.atoms import Atoms, summarise
from svmq.core.parts.kernel.reasons.columns import Columns

MAX_ATOMS = 512
_SPARSE_ATOMS = 200_000  # A sparse block's features share this many atoms, so that a wide model stays small.
_SHARE_ROUNDING = 1e-6
_ARRAYS = ("background_columns", "background_values", "background_missing", "background_shares")


@dataclass(frozen=True)
class Background:
    """Weighted values (atoms) in order of column, each an encoded number or a code, with a missing flag.

    A sparse feature lists no zeros: they have whatever share its atoms leave over.
    """

    columns: Ints
    values: Floats
    flags: Floats
    shares: Floats

    @classmethod
    def fit(cls, encoder: Encoder, encoded: Encoded, weights: Floats) -> Self:
        """Summarise the encoded training rows."""
        shares = weights / weights.sum()
        if not shares.all():
            encoded, shares = encoded.take(np.flatnonzero(shares)), shares[shares > 0]
        parts = [
            (atoms.columns, atoms.values, flags, atoms.shares)
            for atoms, flags in _summaries(Columns(encoder), encoded, shares)
        ]
        columns, values, flags, shares = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        order = np.argsort(columns, kind="stable")
        return cls(columns[order], values[order], flags[order], shares[order])

    def with_zeros(self, count: int) -> Self:
        """Return the background of `count` columns with the zeros of sparse features listed too."""
        left = 1 - sum_by(self.columns, self.shares, count)
        columns = np.flatnonzero(left > 1e-12)
        places = np.searchsorted(self.columns, columns)
        return type(self)(
            np.insert(self.columns, places, columns),
            np.insert(self.values, places, 0),
            np.insert(self.flags, places, 0),
            np.insert(self.shares, places, left[columns]),
        )

    def of_column(self, column: int) -> Self:
        part = slice(*np.searchsorted(self.columns, [column, column + 1]))
        return type(self)(self.columns[part], self.values[part], self.flags[part], self.shares[part])

    def to_arrays(self) -> dict[str, Array]:
        return dict(zip(_ARRAYS, (self.columns, self.values, self.flags, self.shares), strict=True))

    @classmethod
    def from_arrays(cls, encoder: Encoder, arrays: Mapping[str, Array]) -> Self:
        """Invert `to_arrays`. Raise InputError unless the arrays describe this encoder's columns."""
        for name in _ARRAYS:
            require(name in arrays, f"{name} is missing")
            array = np.asarray(arrays[name])
            finite = array.ndim == 1 and array.dtype.kind in "iuf" and np.isfinite(array).all()
            require(finite, f"{name} is not a list of finite numbers")
            require(len(array) == len(arrays[_ARRAYS[0]]), f"{name} has the wrong length")
        positions, values, flags, shares = (np.array(arrays[name], np.float64) for name in _ARRAYS)
        located = Columns(encoder)
        ordered = _all_below(positions, located.count) and (np.diff(positions) >= 0).all()
        require(ordered, "background_columns does not list the model's columns in order")
        background = cls(positions.astype(np.int64), values, flags, shares)

        listed, group = np.unique(background.columns, return_inverse=True)
        totals, named = sum_by(group, shares), len(located.named)
        complete = (listed < named).sum() == named and (totals[:named] > 1 - _SHARE_ROUNDING).all()
        in_range = (shares >= 0).all() and (totals < 1 + _SHARE_ROUNDING).all()
        require(complete and in_range, "background_shares do not sum to 1 in each column")
        may_be_missing = np.isin(background.columns, located.flagged)
        require(((flags >= 0) & (flags <= may_be_missing)).all(), "background_missing is out of range")
        for column, levels in zip(located.categories, located.levels, strict=True):
            codes = background.of_column(column).values
            require(_all_below(codes, levels), "background_values has a code that is no category's")
        return background


def _summaries(located: Columns, encoded: Encoded, shares: Floats) -> Iterator[tuple[Atoms, Floats]]:
    """Yield atoms with their missing indicators, a column or a block at a time."""
    numbers, codes = iter(encoded.numbers.T), iter(encoded.codes.T)
    for column, feature in enumerate(located.named):
        if isinstance(feature, CategoryFeature):
            totals = sum_by(next(codes), shares)
            seen = np.flatnonzero(totals)
            yield _present(Atoms(np.full(len(seen), column), seen.astype(np.float64), totals[seen]))
        elif feature.flags_missing:
            values, flags = next(numbers), next(numbers)
            gaps = flags > 0
            yield _present(_one_column(column, values[~gaps], shares[~gaps]))
            yield _missing(feature, _one_column(column, flags[gaps], shares[gaps]))
        else:
            yield _present(_one_column(column, next(numbers), shares))
    if encoded.sparse is not None:
        yield _present(_sparse_block(len(located.named), encoded.sparse, shares))


def _present(atoms: Atoms) -> tuple[Atoms, Floats]:
    return atoms, np.zeros(len(atoms.values))


def _missing(feature: NumberFeature, indicators: Atoms) -> tuple[Atoms, Floats]:
    """Return the atoms for a column's missing values.

    An indicator is 1 unless rows are scaled to unit length, which shrinks the filled-in value alike.
    """
    flags = np.minimum(indicators.values, 1)
    return indicators._replace(values=feature.encode(np.array([np.nan])) * flags), flags


def _one_column(column: int, values: Floats, shares: Floats) -> Atoms:
    values = np.ascontiguousarray(values)
    order = np.argsort(values)
    return summarise(np.full(len(values), column), values[order], shares[order], MAX_ATOMS)


def _sparse_block(first_column: int, rows: SparseRows, shares: Floats) -> Atoms:
    order = np.lexsort((rows.values, rows.indices))
    columns = rows.indices[order].astype(np.int64) + first_column
    used = int(np.count_nonzero(np.diff(columns))) + 1
    most = min(MAX_ATOMS, max(2, _SPARSE_ATOMS // used))
    return summarise(columns, rows.values[order], shares[rows.row_of_each_value()[order]], most)


def _all_below(numbers: Floats, limit: int) -> bool:
    """Return whether all are whole numbers from 0 to `limit` - 1."""
    return bool(((numbers == np.round(numbers)) & (numbers >= 0) & (numbers < limit)).all())
