"""An additive model as a scorecard: a row for each cell of each table, with its bounds and its points."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from svmq.core.arrays import Floats
from svmq.core.evidence.groups import MISSING
from svmq.core.parts.tables.tables import MOST_AXES, Axis
from svmq.store.exports.formula import Formula, Ranges
from svmq.store.exports.inputs import CategoryInput
from svmq.store.formats.buffers import from_numpy, strings
from svmq.store.formats.writers import render

OTHER = "(any other)"
BASE, ADJUSTMENT = "base", "adjustment"
_DECIMALS = 6


class _Band(NamedTuple):
    """One line along a table's side: a range from `above` up to and including `up_to`, or else a `value`."""

    cell: int
    above: str = ""
    up_to: str = ""
    value: str = ""


def as_scorecard(formula: Formula) -> bytes:
    return b"".join(render(_parts(formula), "csv"))


def _parts(formula: Formula) -> Iterator[pa.Table]:
    tables, scheme = formula.tables, formula.tables.scheme
    base = per_margin = per_unit = np.nan
    bends: list[tuple[float, float]] = []
    if formula.card.policy.calibration is not None:
        (offset, slope, bends), (at_zero, per_unit) = formula.log_odds(), formula.points()
        base, per_margin = at_zero + per_unit * offset, per_unit * slope
    yield _rows(BASE, [], np.array([tables.bias]), np.array([base + per_margin * tables.bias]))
    for table, term in enumerate(scheme.terms):
        sides = [formula.cut[scheme.axes[axis].column].feature.name for axis in term]
        bands = [_bands(formula.cut[scheme.axes[axis].column], scheme.axes[axis]) for axis in term]
        values = scheme.table(tables.values, table)[np.ix_(*([band.cell for band in each] for each in bands))]
        yield _rows(
            str(table + 1), list(zip(sides, bands, strict=True)), values.ravel(), per_margin * values.ravel()
        )
    for margin, more in bends:
        side = ("(each unit of the total margin)", [_Band(0, above=repr(margin))])
        yield _rows(ADJUSTMENT, [side], np.zeros(1), np.array([per_unit * more]))


def _bands(column: Ranges | CategoryInput, axis: Axis) -> list[_Band]:
    cells = axis.merged.tolist()
    if isinstance(column, CategoryInput):
        feature = column.feature
        rest = _Band(cells[feature.unseen_code], value=OTHER)
        named = [
            _Band(cell, value=name)
            for cell, name in zip(cells, feature.names, strict=False)
            if cell != rest.cell
        ]
        return [*named, _Band(cells[feature.missing_code], value=MISSING), rest]
    cuts = column.cuts
    lasts = [at for at in range(len(cuts.edges)) if cells[at] != cells[at + 1]]
    bounds = ["", *(repr(cuts.edges[at]) for at in lasts), ""]
    ranges = [
        _Band(cells[at], *bounds[place : place + 2]) for place, at in enumerate([*lasts, len(cuts.edges)])
    ]
    labels = (*(f"{code:.15g}" for code in cuts.special), *column.feature.words)
    special = [_Band(cells[at], value=name) for at, name in enumerate(labels, cuts.shape.ordered)]
    markers = column.input.markers
    gaps = [_Band(cells[column.gap], value=name) for name in (*(f"{each:.15g}" for each in markers), MISSING)]
    return [*ranges, *special, *gaps]


def _rows(table: str, sides: list[tuple[str, list[_Band]]], margins: Floats, points: Floats) -> pa.Table:
    sides = [*sides, *[("", [_Band(0)])] * (MOST_AXES - len(sides))]
    places = np.indices([len(bands) for _, bands in sides]).reshape(MOST_AXES, -1)
    columns = {"table": strings([table]).take(from_numpy(0 * places[0]))}
    for number, ((name, bands), its) in enumerate(zip(sides, places, strict=True), 1):
        columns[f"column_{number}"] = strings([name]).take(from_numpy(0 * its))
        for part in _Band._fields[1:]:
            columns[f"{part}_{number}"] = strings([getattr(band, part) for band in bands]).take(
                from_numpy(its)
            )
    columns |= {
        "margin": from_numpy(margins.round(_DECIMALS + 2) + 0.0),
        "points": from_numpy(points.round(_DECIMALS) + 0.0),
    }
    return pa.Table.from_arrays(list(columns.values()), names=list(columns))
