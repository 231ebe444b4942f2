"""Typed columns: what a user's file becomes once its cells are read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.names import name_key


@dataclass(frozen=True)
class Numbers:
    """A numeric column. NaN is a missing value; every other value is finite."""

    values: Floats

    def take(self, rows: Ints) -> Self:
        return type(self)(self.values[rows])


@dataclass(frozen=True)
class Categories:
    """A column of names. Row i holds `names[codes[i]]`, or is missing where the code is -1."""

    codes: Ints
    names: tuple[str, ...]

    def take(self, rows: Ints) -> Self:
        return type(self)(self.codes[rows], self.names)


@dataclass(frozen=True)
class SparseRows:
    """Mostly-zero numbers in CSR form: int64 `indptr`, and int32 `indices` that rise within each row."""

    indptr: Ints
    indices: Ints
    values: Floats
    width: int

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        indptr = np.cumsum(np.concatenate([[0], *(np.diff(part.indptr) for part in parts)]), dtype=np.int64)
        indices, values = (
            np.concatenate([p.indices for p in parts]),
            np.concatenate([p.values for p in parts]),
        )
        return cls(indptr, indices, values, parts[0].width)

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


def take_rows(table: Table, rows: Ints) -> Table:
    return {name: column.take(rows) for name, column in table.items()}


def commonest_spellings(counts: Iterable[tuple[str, int]]) -> dict[str, str]:
    """By key, in the keys' order. A spelling may be counted in several pieces."""
    totals: dict[str, int] = {}
    for spelling, count in counts:
        totals[spelling] = totals.get(spelling, 0) + count
    commonest: dict[str, str] = {}
    for key, _, spelling in sorted((name_key(text), -count, text) for text, count in totals.items()):
        commonest.setdefault(key, spelling)
    return commonest


def stack_tables(parts: Sequence[Table], names: Mapping[str, Sequence[str]]) -> Table:
    """The parts end to end, which empties them. `names` has all the categories of each such column."""
    table: Table = {}
    for name in list(parts[0]):
        columns = [part.pop(name) for part in parts]
        if sparse := [column for column in columns if isinstance(column, SparseRows)]:
            table[name] = SparseRows.stacked(sparse)
        elif name in names:
            code_of = {name_key(spelling): code for code, spelling in enumerate(names[name])}
            codes = [
                np.array([*(code_of[name_key(text)] for text in column.names), -1], np.int32)[column.codes]
                for column in columns
                if isinstance(column, Categories)
            ]
            table[name] = Categories(np.concatenate(codes), tuple(names[name]))
        else:
            values = [column.values for column in columns if isinstance(column, Numbers)]
            table[name] = Numbers(np.concatenate(values) if len(values) > 1 else values[0])
    return table
