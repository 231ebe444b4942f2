"""An additive model as a scorecard, with a row for each entry of each lookup table: its bounds and points."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from svmq.core.arrays import Floats, Ints
from svmq.core.evidence.groups import MISSING
from svmq.core.parts.tables.tables import MOST_AXES, Axis
from svmq.store.exports.formula import Formula, Ranges
from svmq.store.exports.inputs import CategoryInput
from svmq.store.formats.buffers import from_numpy, strings
from svmq.store.formats.writers import render

OTHER, OTHER_COMBINATION = "(any other)", "(any other combination)"
BASE, ADJUSTMENT = "base", "adjustment"
_DECIMALS = 6


class _Band(NamedTuple):
    """One bin of a lookup table's axis: a range from `above` up to and including `up_to`, or a `value`."""

    bin: int
    above: str = ""
    up_to: str = ""
    value: str = ""


def as_scorecard(formula: Formula) -> bytes:
    return b"".join(render(_sections(formula), "csv"))


def _sections(formula: Formula) -> Iterator[pa.Table]:
    tables, scheme = formula.tables, formula.tables.scheme
    base = per_margin = per_unit = np.nan
    bends: list[tuple[float, float]] = []
    if formula.card.policy.calibration is not None:
        (offset, slope, bends), (at_zero, per_unit) = formula.log_odds(), formula.points()
        base, per_margin = at_zero + per_unit * offset, per_unit * slope
    yield _rows(BASE, [], np.array([tables.bias]), np.array([base + per_margin * tables.bias]))
    for table, term in enumerate(scheme.terms):
        axes = [formula.cut[scheme.axes[axis].column].feature.name for axis in term]
        bands = [_bands(formula.cut[scheme.axes[axis].column], scheme.axes[axis]) for axis in term]
        values = scheme.table(tables.values, table)
        if crossing := scheme.crossings.get(term):
            # An own axis has a band for each bin, in order. The table's last row takes the added band.
            bands = [[*each, _Band(len(each), value=OTHER_COMBINATION)] for each in bands]
            places = np.column_stack([crossing.combinations, crossing.shape])
        else:
            values = values[np.ix_(*([band.bin for band in each] for each in bands))].ravel()
            places = np.indices([len(each) for each in bands]).reshape(len(bands), -1)
        yield _rows(str(table + 1), list(zip(axes, bands, places, strict=True)), values, per_margin * values)
    for margin, more in bends:
        margin_axis = (
            "(each unit of the total margin)",
            [_Band(0, above=repr(margin))],
            np.zeros(1, np.int64),
        )
        yield _rows(ADJUSTMENT, [margin_axis], np.zeros(1), np.array([per_unit * more]))


def _bands(column: Ranges | CategoryInput, axis: Axis) -> list[_Band]:
    bins = axis.merged.tolist()
    if isinstance(column, CategoryInput):
        feature = column.feature
        rest = _Band(bins[feature.unseen_code], value=OTHER)
        named = [
            _Band(number, value=name)
            for number, name in zip(bins, feature.names, strict=False)
            if number != rest.bin
        ]
        return [*named, _Band(bins[feature.missing_code], value=MISSING), rest]
    cuts = column.cuts
    lasts = [at for at in range(len(cuts.edges)) if bins[at] != bins[at + 1]]
    bounds = ["", *(repr(cuts.edges[at]) for at in lasts), ""]
    ranges = [
        _Band(bins[at], *bounds[place : place + 2]) for place, at in enumerate([*lasts, len(cuts.edges)])
    ]
    labels = (*(f"{code:.15g}" for code in cuts.special), *column.feature.words)
    special = [_Band(bins[at], value=name) for at, name in enumerate(labels, cuts.shape.ordered)]
    markers = column.input.markers
    gaps = [_Band(bins[column.gap], value=name) for name in (*(f"{each:.15g}" for each in markers), MISSING)]
    return [*ranges, *special, *gaps]


def _rows(table: str, axes: list[tuple[str, list[_Band], Ints]], margins: Floats, points: Floats) -> pa.Table:
    """Write one table. Each axis has its column's name, its bands, and each row's position among those."""
    firsts = np.zeros(len(margins), np.int64)
    axes = [*axes, *[("", [_Band(0)], firsts)] * (MOST_AXES - len(axes))]
    columns = {"table": strings([table]).take(from_numpy(firsts))}
    for number, (name, bands, its) in enumerate(axes, 1):
        columns[f"column_{number}"] = strings([name]).take(from_numpy(firsts))
        for field in _Band._fields[1:]:
            columns[f"{field}_{number}"] = strings([getattr(band, field) for band in bands]).take(
                from_numpy(its)
            )
    columns |= {
        "margin": from_numpy(margins.round(_DECIMALS + 2) + 0.0),
        "points": from_numpy(points.round(_DECIMALS) + 0.0),
    }
    return pa.Table.from_arrays(list(columns.values()), names=list(columns))
