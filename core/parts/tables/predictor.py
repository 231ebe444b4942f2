"""The fitted additive model, which scores and explains rows, and the record that stores it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from svmq.core.arrays import Array, Floats, Ints, Mask
from svmq.core.checked_arrays import MOST_WHOLE, checked_floats, checked_shares, require
from svmq.core.data.features import Feature
from svmq.core.data.table import Table
from svmq.core.model.predictor import PredictorRecord
from svmq.core.parts.tables.bins import CODE, Binner, ColumnBins
from svmq.core.parts.tables.crossings import Crossing
from svmq.core.parts.tables.monotonic import Steps
from svmq.core.parts.tables.reasons import TableReasons
from svmq.core.parts.tables.tables import MOST_AXES, Axis, Scheme, Tables, on_the_grid
from svmq.core.records import Record
from svmq.core.strongest import strongest_of_all

Place = Annotated[int, Field(ge=0, le=MOST_WHOLE)]

_WORK_PER_COLUMN = 200
_WORK_PER_TABLE = 15
_WORK_PER_CROSSING = 60


class AxisLayout(Record):
    """A stored axis. If `merged` is None, the axis has the column's own bins."""

    column: Place
    merged: tuple[Annotated[int, Field(ge=0, lt=np.iinfo(CODE).max)], ...] | None = None


class CrossingLayout(Record):
    """A stored crossing, with its term and the keys of the combinations that it lists."""

    term: Annotated[tuple[Place, ...], Field(min_length=2, max_length=MOST_AXES)]
    keys: Annotated[
        tuple[Annotated[int, Field(ge=0)], ...], Field(min_length=1, max_length=np.iinfo(CODE).max - 1)
    ]

    def crossing(self, axes: Sequence[Axis], shapes: Sequence[ColumnBins]) -> Crossing:
        its, keys = [axes[at] for at in self.term], list(self.keys)
        shape = tuple(axis.size for axis in its)
        require(
            all(axis.is_own and not shapes[axis.column].ordered for axis in its),
            "a crossing is not of categories",
        )
        require(keys == sorted(set(keys)), "a crossing's keys do not rise")
        require(keys[-1] < math.prod(shape), "a crossing has no such combination")
        return Crossing(shape, np.array(keys, np.int64))


class TablesLayout(Record):
    """The stored axes, terms and crossings of one output. The first tables are the columns' own, in order."""

    axes: tuple[AxisLayout, ...]
    terms: tuple[Annotated[tuple[Place, ...], Field(min_length=1, max_length=MOST_AXES)], ...]
    crossings: tuple[CrossingLayout, ...] = ()

    @classmethod
    def of(cls, scheme: Scheme) -> Self:
        axes = [
            AxisLayout(column=axis.column, merged=None if axis.is_own else axis.merged.tolist())
            for axis in scheme.axes
        ]
        crossings = [
            CrossingLayout(term=term, keys=its.keys.tolist()) for term, its in scheme.crossings.items()
        ]
        return cls(axes=axes, terms=scheme.terms, crossings=crossings)

    def scheme(self, shapes: Sequence[ColumnBins]) -> Scheme:
        """Build the scheme, and raise InputError if the layout does not fit the columns."""
        axes = []
        for axis in self.axes:
            require(axis.column < len(shapes), "an axis has no column")
            merged = np.arange(shapes[axis.column].size) if axis.merged is None else np.array(axis.merged)
            require(len(merged) == shapes[axis.column].size, "an axis does not fit its column's cells")
            axes.append(Axis(axis.column, merged))
        require(all(axis < len(axes) for term in self.terms for axis in term), "a table has no such axis")
        require({each.term for each in self.crossings} <= set(self.terms), "a crossing has no table")
        crossings = {each.term: each.crossing(axes, shapes) for each in self.crossings}
        scheme, tables = Scheme(axes, self.terms, crossings), range(len(self.terms))
        columns, own = [scheme.columns(at) for at in tables], [(column,) for column in range(len(shapes))]
        require(columns[: len(own)] == own, "a column lacks its own table")
        require(all(axes[term[0]].is_own for term in self.terms[: len(own)]), "an own table has merged cells")
        require(all(len(set(each)) == len(each) for each in columns), "a table holds a column twice")
        require(sum(math.prod(scheme.shape(at)) for at in tables) <= MOST_WHOLE, "its tables are too large")
        return scheme


class TablesRecord(PredictorRecord):
    """The stored form of the predictor.

    `monotonic` maps a constrained column to 1 (increasing) or -1 (decreasing).
    """

    kind: Literal["additive"] = "additive"
    binner: Binner
    monotonic: dict[str, Literal[1, -1]]
    layouts: Annotated[tuple[TablesLayout, ...], Field(min_length=1)]

    def with_arrays(self, arrays: Mapping[str, Array]) -> "TablesPredictor":
        """Build the predictor. Raise InputError if the arrays are unsafe to index or break a constraint."""
        shapes, outputs = self.binner.shapes, []
        for at, bias in enumerate(checked_floats(arrays, "table_biases", len(self.layouts)).tolist()):
            scheme = self.layouts[at].scheme(shapes)
            outputs.append(Tables(scheme, checked_floats(arrays, f"tables_{at}", scheme.starts[-1]), bias))
        require(all(tables.sum_exactly for tables in outputs), "its tables' values cannot be summed exactly")
        background = checked_shares(arrays, "cell_shares", [shape.size for shape in shapes])
        predictor = TablesPredictor(self.binner, outputs, background, self.monotonic)
        crossed = any(layout.crossings for layout in self.layouts)
        require(not (crossed and self.binner.groups), "it has both crossings and merged bins")
        require(self.monotonic.keys() <= self.binner.cuts.keys(), "a direction is not a number's")
        require(predictor.is_monotonic(), "its tables do not obey its directions")
        return predictor


@dataclass(frozen=True)
class TablesPredictor:
    """Scores a row by binning it and summing one value from each lookup table.

    `tables` has an entry for each output, and `background` has each bin's share of the training rows, by
    column. core/model/predictor.py says what the methods mean.
    """

    binner: Binner
    tables: Sequence[Tables]
    background: Sequence[Floats]
    monotonic: Mapping[str, int]
    _reasons: dict[int, TableReasons] = field(default_factory=dict, init=False)

    @classmethod
    def joined(cls, predictors: Sequence[Self]) -> Self:
        """Join predictors that were fitted on the same rows, each for some of the classes."""
        return replace(predictors[0], tables=[tables for each in predictors for tables in each.tables])

    def scaled(self, factor: float, offsets: Sequence[float] = ()) -> Self:
        """Multiply the margins by `factor` and add `offsets`.

        The results are rounded to multiples of `GRID`, which may break a monotonic constraint.
        """
        biases = on_the_grid(factor * np.array([each.bias for each in self.tables]) + (offsets or 0.0))
        scaled = [
            Tables(each.scheme, on_the_grid(factor * each.values), bias)
            for each, bias in zip(self.tables, biases.tolist(), strict=True)
        ]
        return replace(self, tables=scaled)

    def is_monotonic(self) -> bool:
        """Return whether the monotonic constraints hold for every possible input (see monotonic.py)."""
        signs = self.binner.by_place(self.monotonic)
        for tables in self.tables if signs else ():
            steps = Steps.of(tables.scheme, self.binner.shapes, signs)
            if (steps.worst(steps.measure(tables.values)) < 0).any():
                return False
        return True

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.binner.features

    @property
    def outputs(self) -> int:
        return len(self.tables)

    @property
    def work_per_row(self) -> int:
        tables = sum(len(each.scheme.terms) for each in self.tables)
        crossings = sum(len(each.scheme.crossings) for each in self.tables)
        return (
            _WORK_PER_COLUMN * len(self.features) + _WORK_PER_TABLE * tables + _WORK_PER_CROSSING * crossings
        )

    @property
    def runs_a_plugin(self) -> bool:
        return False

    def margins(self, table: Table, threads: int = 1) -> Floats:
        bins = self.binner.bins(table)
        return np.column_stack([tables.margins(bins) for tables in self.tables])

    @property
    def reason_names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @property
    def reasons_are_exact(self) -> bool:
        return True

    @property
    def work_per_explained_row(self) -> int:
        return 3 * self.work_per_row

    def contributions(self, table: Table, outputs: Ints, threads: int = 1) -> Floats:
        bins = self.binner.bins(table)
        out = np.empty(bins.shape[::-1])
        for output in np.unique(outputs).tolist():
            if output not in self._reasons:
                self._reasons[output] = TableReasons(self.tables[output], self.background)
            rows = np.flatnonzero(outputs == output)
            out[rows] = self._reasons[output].contributions(bins.take(rows, axis=1))
        return out

    def top_contributions(
        self, table: Table, outputs: Ints, signs: Array, count: int, threads: int = 1
    ) -> tuple[Ints, Floats]:
        return strongest_of_all(self, table, outputs, signs, count, threads)

    def at_best(self, table: Table) -> dict[int, Mask]:
        return {
            at: self.binner.bins_of(at, table) == (0 if sign > 0 else self.binner.shapes[at].ordered - 1)
            for at, sign in self.binner.by_place(self.monotonic).items()
        }

    def count_kept_rows(self, table: Table) -> int:
        return 0

    def record(self) -> TablesRecord:
        layouts = [TablesLayout.of(tables.scheme) for tables in self.tables]
        return TablesRecord(binner=self.binner, monotonic=self.monotonic, layouts=layouts)

    def arrays(self) -> dict[str, Array]:
        return {
            "table_biases": np.array([tables.bias for tables in self.tables]),
            "cell_shares": np.concatenate(self.background),
            **{f"tables_{at}": tables.values for at, tables in enumerate(self.tables)},
        }
