"""Typed columns: what a user's file becomes once its cells are read."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.data.names import name_key

# This name stands for all the categories that are too rare to be levels. No real category is empty.
POOLED = ""
# A quiet NaN whose payload no arithmetic produces. Its low byte holds an index into `Numbers.words`.
_FIRST_WORD = np.uint64(0x7FF8_7376_6D71_0000)


class Levels(NamedTuple):
    """One column's categories or special words, and every spelling of them that was seen in training."""

    names: tuple[str, ...]
    spellings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Numbers:
    """A numeric column. NaN is a missing value or one of the `words`; every other value is finite.

    A word, such as `never`, is stored as a NaN whose payload is its index in `words`, like a tagged missing
    value in Stata. Code that ignores words therefore sees them as missing, and never as numbers.
    """

    values: Floats
    words: tuple[str, ...] = ()
    spellings: tuple[str, ...] = ()

    def take(self, rows: Ints) -> Self:
        return type(self)(self.values[rows], self.words, self.spellings)

    def without(self, special: Sequence[float]) -> Self:
        """Replace these special values with NaN."""
        return replace(self, values=np.where(np.isin(self.values, special), np.nan, self.values))

    def gaps(self) -> Mask:
        """Find the rows that hold neither a number nor a word."""
        gaps = np.isnan(self.values)
        return gaps & (word_positions(self.values) < 0) if self.words else gaps


def word_values(positions: Ints) -> Floats:
    return (_FIRST_WORD + positions.astype(np.uint64)).view(np.float64)


def word_positions(values: Floats) -> Ints:
    """Give the position of each row's word, or -1 where it has none."""
    offsets = np.ascontiguousarray(values, np.float64).view(np.uint64) - _FIRST_WORD
    return np.where(offsets <= 0xFF, offsets.astype(np.int64), -1)


@dataclass(frozen=True)
class Categories:
    """A column of names. Row i holds `names[codes[i]]`, or is missing where the code is -1."""

    codes: Ints
    names: tuple[str, ...]
    spellings: tuple[str, ...] = ()
    _lookups: dict[int, tuple[object, Ints]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def take(self, rows: Ints) -> Self:
        taken = type(self)(self.codes[rows], self.names, self.spellings)
        object.__setattr__(taken, "_lookups", self._lookups)
        return taken

    def recoded(self, reader: object, look_up: Callable[[tuple[str, ...]], Ints]) -> Ints:
        """Give each row the reader's code for its name. `look_up` gives each name's, and then a gap's.

        A column can have thousands of names, and is read many times, whole and in parts. So the answer is
        remembered for each reader, here and in every selection of these rows.
        """
        known = self._lookups.get(id(reader))
        if known is None or known[0] is not reader:
            known = self._lookups[id(reader)] = reader, look_up(self.names)
        return known[1][self.codes]


@dataclass(frozen=True)
class SparseRows:
    """Mostly-zero numbers in CSR form: int64 `indptr`, and int32 `indices` that rise within each row."""

    indptr: Ints
    indices: Ints
    values: Floats
    width: int

    @classmethod
    def stacked(cls, pieces: Sequence[Self]) -> Self:
        indptr = np.cumsum(
            np.concatenate([[0], *(np.diff(piece.indptr) for piece in pieces)]), dtype=np.int64
        )
        indices, values = (
            np.concatenate([p.indices for p in pieces]),
            np.concatenate([p.values for p in pieces]),
        )
        return cls(indptr, indices, values, pieces[0].width)

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def take(self, rows: Ints) -> Self:
        starts = self.indptr[rows]
        counts = self.indptr[rows + 1] - starts
        indptr = np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)
        picked = np.repeat(starts - indptr[:-1], counts) + np.arange(indptr[-1])
        return type(self)(indptr, self.indices[picked], self.values[picked], self.width)

    def row_of_each_value(self) -> Ints:
        return np.repeat(np.arange(len(self)), np.diff(self.indptr))

    def to_dense(self) -> Floats:
        dense = np.zeros((len(self), self.width))
        dense[self.row_of_each_value(), self.indices] = self.values
        return dense


Column: TypeAlias = Numbers | Categories | SparseRows
Table: TypeAlias = dict[str, Column]


def count_rows(table: Table) -> int:
    column = next(iter(table.values()))
    if isinstance(column, SparseRows):
        return len(column)
    return len(column.codes if isinstance(column, Categories) else column.values)


def find_gaps(column: Column) -> Mask:
    if isinstance(column, SparseRows):
        return np.zeros(len(column), bool)
    return column.gaps() if isinstance(column, Numbers) else column.codes < 0


def take_rows(table: Table, rows: Ints) -> Table:
    return {name: column.take(rows) for name, column in table.items()}


def commonest_spellings(counts: Iterable[tuple[str, int]]) -> dict[str, str]:
    """Map each key, in sorted order, to its commonest spelling. `counts` may repeat a spelling."""
    totals: dict[str, int] = {}
    for spelling, count in counts:
        totals[spelling] = totals.get(spelling, 0) + count
    commonest: dict[str, str] = {}
    for key, _, spelling in sorted((name_key(text), -count, text) for text, count in totals.items()):
        commonest.setdefault(key, spelling)
    return commonest


def stack_tables(pieces: Sequence[Table], levels: Mapping[str, Levels]) -> Table:
    """Concatenate the tables' rows, emptying the input dicts. Categories not in `levels` are pooled."""
    table: Table = {}
    for name in list(pieces[0]):
        columns, its = [piece.pop(name) for piece in pieces], levels.get(name, Levels(()))
        if sparse := [column for column in columns if isinstance(column, SparseRows)]:
            table[name] = SparseRows.stacked(sparse)
        elif categories := [column for column in columns if isinstance(column, Categories)]:
            table[name] = _stack_categories(categories, its)
        else:
            values = [column.values for column in columns if isinstance(column, Numbers)]
            table[name] = Numbers(np.concatenate(values) if len(values) > 1 else values[0], *its)
    return table


def _stack_categories(columns: Sequence[Categories], levels: Levels) -> Categories:
    names = (*levels.names, POOLED)

    def recoded(column: Categories) -> Ints:
        if column.names == names:
            return column.codes
        code_of = {name_key(name): code for code, name in enumerate(names)}
        codes = [code_of.get(name_key(text), len(names) - 1) for text in column.names]
        return np.array([*codes, -1], np.int32)[column.codes]

    return Categories(np.concatenate([recoded(column) for column in columns]), names, levels.spellings)
