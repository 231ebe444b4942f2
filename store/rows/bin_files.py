"""Reading the rows of a `--bins` file, which is often an exported scorecard that a spreadsheet has saved."""

import numpy as np

from svmq.core.data.names import MISSING, column_key, name_key
from svmq.core.errors import InputError
from svmq.core.records import Json
from svmq.core.specs.bin_rules import name_number
from svmq.core.specs.exports import ADJUSTMENT, BASE, PREDICTION
from svmq.store.formats.cells import numbers
from svmq.store.formats.cells.cells import MISSING_FIGURES, MISSING_MARKERS, Cells
from svmq.store.formats.writers import without_guard
from svmq.store.rows.remarks import Remarks

_NO_BOUND = {"above": ("-inf", "-infinity", "-\u221e"), "up_to": ("inf", "+inf", "infinity", "\u221e")}
_DASHES = "-\u2013\u2014"


def read_bins(remarks: Remarks, ending: str = "") -> list[Json]:
    """Give a rule for each row that is a bin of one column. In a scorecard, the headers have an `ending`."""
    cells = remarks.cells
    above, up_to = (_bounds(remarks, side + ending, words) for side, words in _NO_BOUND.items())
    # A value such as NA is literal, unless that is how this file writes the bounds that it leaves empty.
    empty = {
        text
        for side, bounds in zip(_NO_BOUND, (above, up_to), strict=True)
        for text, bound in zip(_texts(cells, side + ending), bounds, strict=True)
        if bound is None
    }
    columns, values, groups, seconds, tables = (
        [None if text in empty else text or None for text in _texts(cells, header)]
        for header in (f"column{ending}", f"value{ending}", "group", "column_2", "table")
    )
    # A second column makes a row part of a table of pairs or triples.
    rows = [
        row
        for row, (second, table) in enumerate(zip(seconds, tables, strict=True))
        if not second and name_key(table or "") not in (BASE, ADJUSTMENT, PREDICTION)
    ]
    numeric = {column_key(columns[row] or "") for row in rows if values[row] is None}
    rules = []
    for row in rows:
        column, value, group = columns[row], values[row], groups[row]
        if column and value and column_key(column) in numeric:
            value = _special_value(remarks, row, value, ending)
        rule = {"above": above[row], "up_to": up_to[row], "value": value}
        if column:
            rules.append(
                rule | {"column": column, "group": group if group and group.strip(_DASHES) else None}
            )
        elif any(part is not None for part in rule.values()):
            remarks.rejected.setdefault(row, f'column "column{ending}" is empty')
    if not rules and not remarks.rejected:
        raise InputError(f"{cells.name} has no bins.")
    return rules


def _texts(cells: Cells, header: str) -> list[str]:
    return (
        list(map(without_guard, cells.text(header).to_pylist())) if cells.has(header) else [""] * len(cells)
    )


def _bounds(remarks: Remarks, header: str, no_bound: tuple[str, ...]) -> list[float | None]:
    if not remarks.cells.has(header):
        return [None] * len(remarks.cells)
    values = remarks.read_numbers(header, words=no_bound).values
    return [None if np.isnan(value) else value for value in values.tolist()]


def _special_value(remarks: Remarks, row: int, text: str, ending: str) -> str:
    """Spell a numeric column's special value plainly, as a spreadsheet may write 1,00E+05 or (9)."""
    if name_key(text) in MISSING_MARKERS | MISSING_FIGURES:
        return MISSING
    layout, ways = remarks.cells.layout, numbers.readings(text)
    if len(set(ways.values())) > 1:
        # The edges say more about the decimal mark than the values do, most of which are names.
        headers = [
            remarks.cells.find(h) for h in (f"up_to{ending}", f"value{ending}") if remarks.cells.has(h)
        ]
        marks = [layout.notations[layout.columns.index(header)].decimal for header in headers]
        if mark := next(filter(None, marks), None):
            return name_number(ways[mark])
        remarks.rejected.setdefault(
            row, f'"{text}" can be read with either decimal mark; say which with --decimal . or --decimal ,'
        )
    return next(map(name_number, ways.values()), text)
