"""What lies in each bin of a lookup table's axis, in terms that a person can look up."""

import math
from typing import NamedTuple

from svmq.core.data.names import MISSING
from svmq.core.parts.tables.tables import Axis
from svmq.core.scorecard.contents import name_categories
from svmq.core.specs.bin_rules import name_number, name_range
from svmq.store.exports.formula import Ranges
from svmq.store.exports.inputs import CategoryInput


class Band(NamedTuple):
    """A part of a `bin`: a range from `above` up to and including `up_to`, or a `value`.

    A gap that `is_filled` has no bin of its own, and counts as the median.
    """

    bin: int
    above: float | None = None
    up_to: float | None = None
    value: str = ""
    is_filled: bool = False

    @property
    def name(self) -> str:
        low = -math.inf if self.above is None else self.above
        return self.value or name_range(low, math.inf if self.up_to is None else self.up_to)


def list_bands(column: Ranges | CategoryInput, axis: Axis) -> list[Band]:
    """List the ranges and then the values."""
    bins = axis.merged.tolist()
    if isinstance(column, CategoryInput):
        named = name_categories(column.feature, bins, column.listed)
        return [Band(bins[code], value=name) for code, name in named.items()]
    cuts = column.cuts
    lasts = [at for at in range(len(cuts.edges)) if bins[at] != bins[at + 1]]
    bounds = [None, *(cuts.edges[at] for at in lasts), None]
    ranges = [
        Band(bins[at], bounds[place], bounds[place + 1]) for place, at in enumerate([*lasts, len(cuts.edges)])
    ]
    labels = (*map(name_number, cuts.special), *column.feature.words)
    special = [Band(bins[at], value=name) for at, name in enumerate(labels, cuts.shape.ordered)]
    gaps = [
        Band(bins[column.gap], value=name, is_filled=not column.feature.flags_missing)
        for name in (*map(name_number, column.input.markers), MISSING)
    ]
    return [*ranges, *special, *gaps]
