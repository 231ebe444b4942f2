"""An additive model as a scorecard, with a row for each entry of each lookup table: its bounds and points."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from svmq.core.arrays import Floats, Ints
from svmq.core.parts.tables.tables import MOST_AXES
from svmq.core.specs.exports import ADJUSTMENT, BASE, PREDICTION
from svmq.store.exports.bands import Band, list_bands
from svmq.store.exports.formula import Formula
from svmq.store.formats.buffers import from_numpy, strings
from svmq.store.formats.writers import render

OTHER_COMBINATION = "(any other combination)"
_INVERSE_LINKS = {
    "identity": "(the total margin)",
    "logit": "(1 / (1 + exp(-the total margin)))",
    "log": "(exp(the total margin))",
}
_DECIMALS = 6
_ANALYSIS = ("rows", "bad_rate", "woe", "iv")

Cells: TypeAlias = dict[str, Floats]
"""The numeric cells of some rows, by header. NaN is an empty cell."""


class _Figure(NamedTuple):
    """A column of the card, whose total for a row is `offset + factor * margin`."""

    offset: float
    factor: float
    decimals: int

    def of(self, margins: Floats, offset: float = 0.0) -> Floats:
        return np.asarray((offset + self.factor * margins).round(self.decimals) + 0.0)


class _Section(NamedTuple):
    """The rows of one table. Each axis has its column's name, its bands, and each row's place among those."""

    table: str
    axes: list[tuple[str, list[Band], Ints]]
    cells: Cells


def as_scorecard(formula: Formula) -> bytes:
    figures = _figures(formula)
    headers = [*figures]
    if formula.card.characteristics or formula.merges_bins:
        headers += ["group", *(_ANALYSIS if formula.card.characteristics else ())]
    return b"".join(render((_rows(each, headers) for each in _sections(formula, figures)), "csv"))


def _sections(formula: Formula, figures: dict[str, _Figure]) -> Iterator[_Section]:
    tables, scheme = formula.tables, formula.tables.scheme
    yield _Section(
        BASE, [], {name: each.of(np.array([tables.bias]), each.offset) for name, each in figures.items()}
    )
    for table, term in enumerate(scheme.terms):
        axes = [formula.cut[scheme.axes[axis].column].feature.name for axis in term]
        bands = [list_bands(formula.cut[scheme.axes[axis].column], scheme.axes[axis]) for axis in term]
        values = scheme.table(tables.values, table)
        if crossing := scheme.crossings.get(term):
            # An own axis has a band for each bin, in order. The table's last row takes the added band.
            bands = [[*each, Band(len(each), value=OTHER_COMBINATION)] for each in bands]
            places = np.column_stack([crossing.combinations, crossing.shape])
        else:
            values = values[np.ix_(*([band.bin for band in each] for each in bands))].ravel()
            places = np.indices([len(each) for each in bands]).reshape(len(bands), -1)
        cells = {name: each.of(values) for name, each in figures.items()}
        cells |= _analysis(formula, axes[0], bands[0]) if table < len(formula.cut) else {}
        yield _Section(str(table + 1), list(zip(axes, bands, places, strict=True)), cells)
    yield from _last_rows(formula)


def _figures(formula: Formula) -> dict[str, _Figure]:
    policy = formula.card.policy
    if link := policy.link:
        return {"margin": _Figure(link.margin_offset, link.margin_unit, link.margin_decimals + 1)}
    base, per_margin = formula.points_of_margins() if policy.calibration else (np.nan, np.nan)
    return {
        "margin": _Figure(0.0, 1.0, _DECIMALS + 2),
        "points": _Figure(base, per_margin, 0 if policy.whole_points else _DECIMALS),
    }


def _last_rows(formula: Formula) -> Iterator[_Section]:
    """Say what is done with the total margin: the bends of a calibration, or a regression's link."""
    policy, first, nothing = formula.card.policy, np.zeros(1, np.int64), {"margin": np.zeros(1)}
    if link := policy.link:
        limits = Band(0, link.lowest, link.highest)
        yield _Section(PREDICTION, [(_INVERSE_LINKS[link.name], [limits], first)], nothing)
    for margin, more in formula.log_odds()[2] if policy.calibration else ():
        side = "(each unit of the total margin)", [Band(0, above=margin)], first
        points = np.array([formula.points()[1] * more]).round(_DECIMALS) + 0.0
        yield _Section(ADJUSTMENT, [side], nothing | {"points": points})


def _analysis(formula: Formula, column: str, bands: list[Band]) -> Cells:
    """Give a column's groups and its bins' figures. Only a bin's first row has those, so they add up."""
    bins = np.array([-1 if band.is_filled else band.bin for band in bands])
    is_shared = (bins >= 0) & (np.bincount(bins + 1)[bins + 1] > 1)
    cells = {"group": np.where(is_shared, bins + 1, np.nan)}
    if its := [each for each in formula.card.characteristics if each.column == column]:
        numbers, firsts = np.unique(bins, return_index=True)
        is_first = np.isin(np.arange(len(bins)), firsts[numbers >= 0])
        for name in _ANALYSIS:
            figures = np.array([getattr(each, name) for each in its], float).round(_DECIMALS) + 0.0
            cells[name] = np.where(is_first, figures[bins], np.nan)
    return cells


def _rows(section: _Section, headers: list[str]) -> pa.Table:
    firsts = np.zeros(len(section.cells["margin"]), np.int64)
    axes = [*section.axes, *[("", [Band(0)], firsts)] * (MOST_AXES - len(section.axes))]
    columns = {"table": strings([section.table]).take(from_numpy(firsts))}
    for number, (name, bands, its) in enumerate(axes, 1):
        columns[f"column_{number}"] = strings([name]).take(from_numpy(firsts))
        for field in ("above", "up_to", "value"):
            texts = ["" if (cell := getattr(band, field)) is None else str(cell) for band in bands]
            columns[f"{field}_{number}"] = strings(texts).take(from_numpy(its))
    columns |= {name: from_numpy(section.cells.get(name, np.full(len(firsts), np.nan))) for name in headers}
    return pa.Table.from_arrays(list(columns.values()), names=list(columns))
