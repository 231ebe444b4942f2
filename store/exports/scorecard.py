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
BASE, ADJUSTMENT, PREDICTION = "base", "adjustment", "prediction"
_INVERSE_LINKS = {
    "identity": "(the total margin)",
    "logit": "(1 / (1 + exp(-the total margin)))",
    "log": "(exp(the total margin))",
}
_DECIMALS = 6


class _Band(NamedTuple):
    """One bin of a lookup table's axis: a range from `above` up to and including `up_to`, or a `value`."""

    bin: int
    above: str = ""
    up_to: str = ""
    value: str = ""


class _Figure(NamedTuple):
    """A column of the card, whose total for a row is `offset + factor * margin`."""

    offset: float
    factor: float
    decimals: int

    def of(self, margins: Floats, offset: float = 0.0) -> Floats:
        return np.asarray((offset + self.factor * margins).round(self.decimals) + 0.0)


def as_scorecard(formula: Formula) -> bytes:
    return b"".join(render(_sections(formula), "csv"))


def _sections(formula: Formula) -> Iterator[pa.Table]:
    tables, scheme = formula.tables, formula.tables.scheme
    figures = _figures(formula)
    yield _rows(
        BASE, [], {name: each.of(np.array([tables.bias]), each.offset) for name, each in figures.items()}
    )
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
        sides = list(zip(axes, bands, places, strict=True))
        yield _rows(str(table + 1), sides, {name: each.of(values) for name, each in figures.items()})
    yield from _last_rows(formula)


def _figures(formula: Formula) -> dict[str, _Figure]:
    if link := formula.card.policy.link:
        return {"margin": _Figure(link.margin_offset, link.margin_unit, link.margin_decimals + 1)}
    base = per_margin = np.nan
    if formula.card.policy.calibration is not None:
        (offset, slope, _), (at_zero, per_unit) = formula.log_odds(), formula.points()
        base, per_margin = at_zero + per_unit * offset, per_unit * slope
    return {"margin": _Figure(0.0, 1.0, _DECIMALS + 2), "points": _Figure(base, per_margin, _DECIMALS)}


def _last_rows(formula: Formula) -> Iterator[pa.Table]:
    """Say what is done with the total margin: the bends of a calibration, or a regression's link."""
    policy, first, nothing = formula.card.policy, np.zeros(1, np.int64), {"margin": np.zeros(1)}
    if link := policy.link:
        limits = ("" if limit is None else repr(limit) for limit in (link.lowest, link.highest))
        yield _rows(PREDICTION, [(_INVERSE_LINKS[link.name], [_Band(0, *limits)], first)], nothing)
    for margin, more in formula.log_odds()[2] if policy.calibration else ():
        side = "(each unit of the total margin)", [_Band(0, above=repr(margin))], first
        points = np.array([formula.points()[1] * more]).round(_DECIMALS) + 0.0
        yield _rows(ADJUSTMENT, [side], nothing | {"points": points})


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


def _rows(table: str, axes: list[tuple[str, list[_Band], Ints]], figures: dict[str, Floats]) -> pa.Table:
    """Write one table. Each axis has its column's name, its bands, and each row's position among those."""
    firsts = np.zeros(len(figures["margin"]), np.int64)
    axes = [*axes, *[("", [_Band(0)], firsts)] * (MOST_AXES - len(axes))]
    columns = {"table": strings([table]).take(from_numpy(firsts))}
    for number, (name, bands, its) in enumerate(axes, 1):
        columns[f"column_{number}"] = strings([name]).take(from_numpy(firsts))
        for field in _Band._fields[1:]:
            columns[f"{field}_{number}"] = strings([getattr(band, field) for band in bands]).take(
                from_numpy(its)
            )
    columns |= {name: from_numpy(values) for name, values in figures.items()}
    return pa.Table.from_arrays(list(columns.values()), names=list(columns))
