"""Lookup tables: a margin is the bias plus, from each table, the value in the row's bin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from svmq.core.arrays import Array, Floats, Ints, sum_by
from svmq.core.parts.tables.bins import CODE
from svmq.core.parts.tables.crossings import Crossing

if TYPE_CHECKING:
    from svmq.core.parts.tables.loops import Addresses

MOST_AXES = 3
# Values are whole multiples of this, so their sums are exact, in any order and in any database.
GRID = 2.0**-24
Term: TypeAlias = tuple[int, ...]
"""A term lists the axes of one table, as positions in the scheme's axes."""


@dataclass(frozen=True)
class Axis:
    """One dimension of a lookup table. The column's bin b lies in the axis's bin `merged[b]`."""

    column: int
    merged: Ints

    @cached_property
    def size(self) -> int:
        return int(self.merged.max()) + 1

    @property
    def is_own(self) -> bool:
        return np.array_equal(self.merged, np.arange(len(self.merged)))


@dataclass(frozen=True)
class Scheme:
    """The layout of a set of tables, without their values.

    All the tables' bins are numbered end to end, each table's in C order, so one flat array holds the values.

    A row has a *code* for each axis, which is its bin there, and then one for each of the `crossings`. A term
    that has a crossing is a flat table, which that one code indexes.
    """

    axes: Sequence[Axis]
    terms: Sequence[Term]
    crossings: Mapping[Term, Crossing] = field(default_factory=dict)

    @cached_property
    def indices(self) -> list[Term]:
        """List, for each table, the positions of the codes that index it."""
        flat = {term: (at,) for at, term in enumerate(self.crossings, len(self.axes))}
        return [flat.get(term, term) for term in self.terms]

    @cached_property
    def code_sizes(self) -> list[int]:
        return [axis.size for axis in self.axes] + [each.size for each in self.crossings.values()]

    def shape(self, table: int) -> tuple[int, ...]:
        return tuple(self.code_sizes[at] for at in self.indices[table])

    def columns(self, table: int) -> tuple[int, ...]:
        return tuple(self.axes[axis].column for axis in self.terms[table])

    @cached_property
    def grid(self) -> Ints:
        """This is the `indices` as an array shaped (tables, MOST_AXES), with -1 for an absent axis."""
        padded = [(*term, -1, -1, -1)[:MOST_AXES] for term in self.indices]
        return np.array(padded, np.int64).reshape(-1, MOST_AXES)

    @cached_property
    def sizes(self) -> Ints:
        """Count each table's bins on each axis, shaped like `grid`. An absent axis counts 1."""
        return np.array([*self.code_sizes, 1])[self.grid]

    @cached_property
    def starts(self) -> Ints:
        return np.append(0, np.cumsum(self.sizes.prod(axis=1)))

    def table(self, values: Floats, table: int) -> Floats:
        """Return one table as a view of the flat array of values."""
        return values[self.starts[table] : self.starts[table + 1]].reshape(self.shape(table))

    def shares(self, background: Sequence[Floats]) -> list[Floats]:
        """Sum the shares of each column's bins into the shares of each axis's bins."""
        return [sum_by(axis.merged, background[axis.column]) for axis in self.axes]

    def variances(self, values: Floats, shares: Sequence[Floats]) -> Floats:
        """Return each table's variance if its columns were independent, given the axes' `shares`.

        The columns of a crossing are seldom independent, so its bins count equally instead.
        """
        variances = np.empty(len(self.terms))
        shares = [*shares, *(np.full(each.size, 1 / each.size) for each in self.crossings.values())]
        for at, term in enumerate(self.indices):
            moments = np.stack([table := self.table(values, at), table * table])
            for axis in reversed(term):
                moments = moments @ shares[axis]
            variances[at] = max(0.0, moments[1] - moments[0] ** 2)
        return variances

    def by_column(self, amounts: Floats) -> Floats:
        """Sum, for each column, the amounts of the tables that use it."""
        columns = np.array([self.axes[axis].column for term in self.terms for axis in term])
        return sum_by(columns, np.repeat(amounts, [len(term) for term in self.terms]))

    def without_unused_axes(self) -> tuple["Scheme", list[int]]:
        """Return the scheme without its unused axes and crossings, and the old positions of its axes."""
        used = sorted({axis for term in self.terms for axis in term})
        place = {axis: at for at, axis in enumerate(used)}
        terms = [tuple(place[axis] for axis in term) for term in self.terms]
        renamed = zip(self.terms, terms, strict=True)
        crossings = {new: self.crossings[old] for old, new in renamed if old in self.crossings}
        return Scheme([self.axes[axis] for axis in used], terms, crossings), used

    def codes(self, bins: Array) -> Array:
        """Map the rows' bins in each column to their codes, shaped (codes, rows)."""
        from svmq.core.parts.tables.loops import look_up

        codes = self.new_codes(bins.shape[1], bins.dtype)
        for column, merged, out in zip(*self.recoding, codes, strict=False):
            look_up(merged, np.require(bins[column], requirements=["C", "W"]), out)
        return self.crossed(codes)

    def new_codes(self, rows: int, of_bins: np.dtype[Any]) -> Array:
        """Make room for codes, in the type of the columns' bins unless a crossing needs a wider one."""
        return np.empty((len(self.code_sizes), rows), CODE if self.crossings else of_bins)

    def crossed(self, codes: Array) -> Array:
        """Fill in the codes of the crossings from those of the axes, in place."""
        for (term, crossing), out in zip(self.crossings.items(), codes[len(self.axes) :], strict=True):
            crossing.find(codes, term, out)
        return codes

    @cached_property
    def recoding(self) -> tuple[Ints, Array]:
        """These are each axis's column, and its `merged` as one row of a matrix."""
        maps = np.zeros((len(self.axes), max(len(axis.merged) for axis in self.axes)), CODE)
        for axis, row in zip(self.axes, maps, strict=True):
            row[: len(axis.merged)] = axis.merged
        return np.array([axis.column for axis in self.axes], np.int64), maps

    @cached_property
    def addresses(self) -> "Addresses":
        # Imported here so that listing or exporting a model does not load Numba.
        from svmq.core.parts.tables.loops import Addresses

        strides = self.sizes.prod(axis=1, keepdims=True) // self.sizes.cumprod(axis=1) * (self.grid >= 0)
        orders, starts = (self.grid >= 0).sum(axis=1), self.starts[:-1].astype(np.uint32)
        return Addresses(np.maximum(self.grid, 0), orders, strides.astype(np.uint32), starts)

    def add_lookups(self, codes: Array, values: Floats, out: Floats) -> None:
        from svmq.core.parts.tables import loops

        loops.add_lookups(self.addresses, codes, 0, values, loops.new_places(), out)


@dataclass(frozen=True)
class Tables:
    """The fitted lookup tables and the bias of one output."""

    scheme: Scheme
    values: Floats
    bias: float

    @property
    def sum_exactly(self) -> bool:
        """Every margin is exact in float64 if the values lie on the grid and are small enough."""
        values = np.append(self.values, self.bias)
        reach = np.maximum.reduceat(np.abs(values), self.scheme.starts).sum()
        return bool(reach < GRID * 2**52) and np.array_equal(values, on_the_grid(values))

    def margins(self, bins: Array) -> Floats:
        out = np.full(bins.shape[1], self.bias)
        self.scheme.add_lookups(self.scheme.codes(bins), self.values, out)
        return out


def on_the_grid(values: Floats) -> Floats:
    return np.asarray(np.rint(values / GRID) * GRID + 0.0)
