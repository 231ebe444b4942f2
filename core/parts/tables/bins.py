"""Binning: mapping each column's values to small integers. Labels play no part in it.

A number is cut at quantiles, as in histogram gradient boosting. Categories, special values and missing values
have bins of their own.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self, TypeVar, cast

import numpy as np
from pydantic import Field, model_validator

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.compute.threads import map_on_threads
from svmq.core.data.distributions import Distribution
from svmq.core.data.features import CategoryFeature, NumberFeature
from svmq.core.data.table import Categories, Numbers, Table, count_rows, word_positions
from svmq.core.limits import MAX_SPECIAL_VALUES, MAX_WORDS
from svmq.core.parts.tables.round_edges import round_edges
from svmq.core.records import Finite, Record

BINS_OF_A_NUMBER, FEWEST_BINS = 128, 24
# The numeric columns get fewer bins each once the total would pass this, because the cost of a column's
# kernel grows with the square of its bins.
MOST_BINS = 25_600
CODE = np.uint16

T = TypeVar("T")


class ColumnBins(NamedTuple):
    """The number of bins in a column.

    The first `ordered` of the `size` bins are ascending numeric ranges, and the rest have no order.
    """

    size: int
    ordered: int


class Cuts(Record):
    """The bins of one numeric column.

    There is a bin for each edge (up to and including it) and one above them. Then come one for each special
    value, one for each of the feature's `words`, and one for a missing value.
    """

    edges: Annotated[tuple[Finite, ...], Field(max_length=10_000)]
    special: Annotated[tuple[Finite, ...], Field(max_length=MAX_SPECIAL_VALUES)] = ()
    words: Annotated[int, Field(ge=0, le=MAX_WORDS)] = 0

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if list(self.edges) != sorted(set(self.edges)):
            raise ValueError("The edges of a column's cells must rise")
        return self

    @classmethod
    def fit(
        cls,
        values: Floats,
        weights: Floats,
        special: Sequence[float],
        most: int,
        words: int = 0,
        rounded: bool = False,
    ) -> Self:
        """Cut at weighted quantiles into at most `most` ranges. If values are few, each gets a bin."""
        ordinary = ~np.isnan(values) & ~np.isin(values, special)
        if not ordinary.any():
            return cls(edges=(), special=special, words=words)
        spread = Distribution.of(values[ordinary], weights[ordinary])
        lasts = np.arange(len(spread.values) - 1)
        if len(spread.values) > most:
            lasts = np.flatnonzero(np.diff((spread.mixed_ranks() * most).astype(np.int64)))
        edges = _round_between(spread.values[lasts], spread.values[lasts + 1])
        if rounded:
            edges = round_edges(spread, np.array(edges))
        return cls(edges=edges, special=special, words=words)

    def with_edges(self, edges: Iterable[float]) -> Self:
        return type(self)(edges=edges, special=self.special, words=self.words)

    @property
    def shape(self) -> ColumnBins:
        return ColumnBins(len(self.edges) + len(self.special) + self.words + 2, len(self.edges) + 1)

    @cached_property
    def _padded(self) -> Floats:
        return np.append(self.edges, np.full(2 ** len(self.edges).bit_length() - 1 - len(self.edges), np.inf))

    def find(self, values: Floats, out: Array) -> None:
        """Write each value's bin to `out`."""
        # Imported here so that listing or exporting a model does not load Numba.
        from svmq.core.parts.tables.loops import count_below

        count_below(self._padded, np.require(values, np.float64, ["C", "W"]), out)
        for place, code in enumerate(self.special, self.shape.ordered):
            out[values == code] = place
        out[np.isnan(values)] = gap = self.shape.size - 1
        if self.words:
            positions = word_positions(values)
            out[positions >= 0] = gap - self.words + positions[positions >= 0]


def _round_between(lows: Floats, highs: Floats) -> list[float]:
    """Choose a short decimal well inside each interval, so that a slightly rounded value keeps its bin."""
    edges = []
    for low, high in zip(lows.tolist(), highs.tolist(), strict=True):
        middle, reach = low / 2 + high / 2, high / 4 - low / 4
        digits = -int(np.floor(np.log10(reach))) - 1 if reach else 400
        rounded = (round(middle, digits + more) for more in (0, 1)) if abs(middle) < 1e300 else ()
        edge = next((edge for edge in rounded if abs(edge - middle) <= reach), middle)
        edges.append(edge + 0.0 if low <= edge < high else low)
    return edges


class Binner(Record):
    """Maps every column of a data table to its bins.

    A column's *plain* bins are those of its `cuts`, or a category's codes. If the column has `groups`, its
    plain bin b is merged into the bin `groups[name][b]`. A number's ranges keep their positions.

    Of the categories that share a bin with unseen ones, a card names only those that are `listed`.
    """

    features: Annotated[
        tuple[Annotated[NumberFeature | CategoryFeature, Field(discriminator="kind")], ...],
        Field(min_length=1),
    ]
    cuts: dict[str, Cuts]
    groups: dict[str, tuple[int, ...]] = Field(default_factory=dict, exclude_if=lambda groups: not groups)
    listed: dict[str, tuple[str, ...]] = Field(default_factory=dict, exclude_if=lambda listed: not listed)

    @model_validator(mode="after")
    def _check_cuts(self) -> Self:
        words = {each.name: len(each.words) for each in self.features if isinstance(each, NumberFeature)}
        if words != {name: cuts.words for name, cuts in self.cuts.items()}:
            raise ValueError("Every number, and nothing else, needs its cuts")
        if max(shape.size for shape in self.plain_shapes.values()) > np.iinfo(CODE).max:
            raise ValueError("A column has too many cells")
        for name, merged in self.groups.items():
            size, ordered = self.plain_shapes.get(name, (-1, 0))
            numbered = set(merged) == set(range(len(set(merged))))
            if len(merged) != size or merged[:ordered] != tuple(range(ordered)) or not numbered:
                raise ValueError("A column's groups do not fit its bins")
        return self

    @classmethod
    def fit(
        cls,
        table: Table,
        weights: Floats,
        special: Mapping[str, Sequence[float]],
        most: int = BINS_OF_A_NUMBER,
        threads: int = 1,
        rounded: bool = False,
    ) -> Self:
        most = min(most, max(FEWEST_BINS, MOST_BINS // len(table)))

        def fit_column(name: str) -> tuple[NumberFeature | CategoryFeature, Cuts | None]:
            if isinstance(column := table[name], Categories):
                return CategoryFeature.fit(name, column), None
            assert isinstance(column, Numbers)
            cuts = Cuts.fit(column.values, weights, special.get(name, ()), most, len(column.words), rounded)
            feature = NumberFeature.fit(name, column.without(cuts.special), weights, "none")
            moves, has_gaps = bool(cuts.edges or cuts.special or column.words), bool(column.gaps().any())
            return feature.model_copy(update={"factor": float(moves), "flags_missing": has_gaps}), cuts

        fitted = map_on_threads(fit_column, list(table), threads)
        cuts = {feature.name: cuts for feature, cuts in fitted if cuts is not None}
        return cls(features=[feature for feature, _ in fitted], cuts=cuts)

    @cached_property
    def plain_shapes(self) -> dict[str, ColumnBins]:
        return {
            each.name: ColumnBins(each.unseen_code + 1, 0)
            if isinstance(each, CategoryFeature)
            else self.cuts[each.name].shape
            for each in self.features
        }

    @cached_property
    def shapes(self) -> tuple[ColumnBins, ...]:
        return tuple(
            shape._replace(size=max(self.groups[name]) + 1) if name in self.groups else shape
            for name, shape in self.plain_shapes.items()
        )

    def merged(self, name: str) -> Ints:
        """Give the bin that each of a column's plain bins lies in."""
        return np.array(self.groups.get(name) or range(self.plain_shapes[name].size))

    def changed(self, **fields: Any) -> Self:
        """Return a copy with other fields. Unlike `model_copy`, it is checked, and has no stale cache."""
        return type(self)(**{name: getattr(self, name) for name in type(self).model_fields} | fields)

    def keeping(self, names: Collection[str]) -> Self:
        """Return a binner of those columns alone."""
        return type(self)(
            features=[each for each in self.features if each.name in names],
            cuts={name: cuts for name, cuts in self.cuts.items() if name in names},
            groups={name: merged for name, merged in self.groups.items() if name in names},
            listed={name: its for name, its in self.listed.items() if name in names},
        )

    def by_place(self, named: Mapping[str, T]) -> dict[int, T]:
        """Key a mapping by column position instead of column name."""
        return {at: named[each.name] for at, each in enumerate(self.features) if each.name in named}

    def recoding_to(self, coarser: Self) -> list[tuple[int, Ints]]:
        """For each of a coarser binner's columns, give its position here, and the coarse bin of each bin.

        Each of its bins must be a union of bins here.
        """
        places, found = {each.name: at for at, each in enumerate(self.features)}, list[tuple[int, Ints]]()
        for name in coarser.plain_shapes:
            plain, recoded = (
                np.arange(self.plain_shapes[name].size),
                np.empty(self.shapes[places[name]].size, np.int64),
            )
            if cuts := coarser.cuts.get(name):
                ranges = np.searchsorted(cuts.edges, [*self.cuts[name].edges, np.inf])
                plain = np.r_[ranges, np.arange(cuts.shape.ordered, cuts.shape.size)]
            recoded[self.merged(name)] = coarser.merged(name)[plain]
            found.append((places[name], recoded))
        return found

    def bins(self, table: Table) -> Array:
        """Return each row's bin in each column, shaped (columns, rows)."""
        bins = np.empty((len(self.features), count_rows(table)), CODE)
        for column, out in enumerate(bins):
            self._find(column, table, out)
        return bins

    def bins_of(self, column: int, table: Table) -> Array:
        self._find(column, table, out := np.empty(count_rows(table), CODE))
        return out

    def _find(self, column: int, table: Table, out: Array) -> None:
        if isinstance(feature := self.features[column], CategoryFeature):
            out[:] = feature.encode(cast(Categories, table[feature.name]))
        else:
            numbers = cast(Numbers, table[feature.name])
            values = numbers.values
            # If training saw no missing value in this column, one counts as the median.
            if not feature.flags_missing and (gaps := numbers.gaps()).any():
                values = np.where(gaps, feature.fill, values)
            self.cuts[feature.name].find(values, out)
        if feature.name in self.groups:
            out[:] = self.merged(feature.name).take(out)
