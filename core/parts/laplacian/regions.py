"""Cutting the rows into regions, by halving them again and again at a median of the learned geometry."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from svmq.core.arrays import Array, Ints, Mask
from svmq.core.parts.laplacian.geometry import Geometry
from svmq.core.records import Finite, Record

_ROWS_THAT_CHOOSE_A_CUT = 1_000
# A cut whose smaller side has the first share is preferred, and one under the second is never made.
_EVEN_SHARE, _LEAST_SHARE = 0.2, 0.05


class Cut(Record):
    """Rows whose position in `column` is up to `threshold` belong to `low`, and the others to `high`."""

    column: Annotated[int, Field(ge=0)]
    threshold: Finite
    low: "Regions"
    high: "Regions"

    def low_bins(self, geometry: Geometry) -> Mask:
        return geometry.positions[self.column] <= self.threshold

    def divide(self, geometry: Geometry, bins: Array, rows: Ints) -> tuple[Ints, Ints]:
        is_low = self.low_bins(geometry).take(bins[self.column].take(rows))
        return np.extract(is_low, rows), np.extract(~is_low, rows)


class Regions(Record):
    """One region or, with a `cut`, those on both its sides. Regions are numbered from the low side on."""

    cut: Cut | None = None

    @classmethod
    def fit(cls, geometry: Geometry, bins: Array, most: float, rows: Ints | None = None) -> Self:
        """Halve the rows until a region has at most `most` of them, or no column divides it."""
        rows = np.arange(bins.shape[1]) if rows is None else rows
        if len(rows) <= most or not (cut := _choose_cut(geometry, bins, rows)):
            return cls()
        low, high = (cls.fit(geometry, bins, most, side) for side in cut.divide(geometry, bins, rows))
        return cls(cut=Cut(column=cut.column, threshold=cut.threshold, low=low, high=high))

    @cached_property
    def count(self) -> int:
        return self.cut.low.count + self.cut.high.count if self.cut else 1

    def columns(self) -> set[int]:
        return {self.cut.column, *self.cut.low.columns(), *self.cut.high.columns()} if self.cut else set()

    def route(self, geometry: Geometry, bins: Array) -> Iterator[tuple[int, Ints]]:
        """Yield each region that holds some of the rows, with those rows in order."""
        waiting: list[tuple[Regions, int, Ints]] = [(self, 0, np.arange(bins.shape[1]))]
        while waiting:
            regions, first, rows = waiting.pop()
            if len(rows) and (cut := regions.cut):
                low, high = cut.divide(geometry, bins, rows)
                waiting += [(cut.high, first + cut.low.count, high), (cut.low, first, low)]
            elif len(rows):
                yield first, rows


def _choose_cut(geometry: Geometry, bins: Array, rows: Ints) -> Cut | None:
    """Find the column whose median removes the most variance of its positions."""
    drawn = np.random.default_rng(0).choice(rows, _ROWS_THAT_CHOOSE_A_CUT)
    rising = np.sort([each.take(its) for each, its in zip(geometry.positions, bins[:, drawn], strict=True)])
    # Equal values stay together, so a column is cut at the step that is nearest to its middle.
    shares = np.arange(1, len(drawn)) / len(drawn)
    evenness = np.where(np.diff(rising) > 0, np.minimum(shares, 1 - shares), 0)
    columns, lasts = np.arange(len(rising)), evenness.argmax(axis=1)
    sums = np.cumsum(rising - rising.mean(axis=1, keepdims=True), axis=1)[columns, lasts]
    removed = sums**2 / (shares[lasts] * (1 - shares[lasts]))
    for least in (_EVEN_SHARE, _LEAST_SHARE):
        if len(able := np.flatnonzero(evenness[columns, lasts] >= least)):
            column = int(able[removed[able].argmax()])
            threshold = rising[column, lasts[column] : lasts[column] + 2].mean()
            return Cut(column=column, threshold=threshold, low=Regions(), high=Regions())
    return None
