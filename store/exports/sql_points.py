"""A scorecard's whole points as SQL that a validator can read against the printed card."""

import json
from collections import defaultdict

import numpy as np

from svmq.core.arrays import Floats
from svmq.store.exports.bands import list_bands
from svmq.store.exports.formula import Formula


def whole_points(formula: Formula) -> tuple[int, Floats]:
    """Give the base points, and the points of each of the tables' values."""
    at_zero, per_margin = formula.points_of_margins()
    tables = formula.tables
    return round(at_zero + per_margin * tables.bias), np.rint(per_margin * tables.values)


def points_of_a_column(formula: Formula, axis: int, points: Floats) -> str:
    """Write a line for each bin of a column's own table, with its points and what it holds."""
    its = formula.tables.scheme.axes[axis]
    column, names = formula.cut[its.column], defaultdict(list)
    for band in list_bands(column, its):
        names[band.bin].append(band.name)
    lines = [
        f"WHEN {bin} THEN {int(points[bin]):4} {_comment('; '.join(names[bin]))}" for bin in sorted(names)
    ]
    return "\n        ".join([f"CASE a{axis} {_comment(column.feature.name)}", *lines]) + "\n      END"


def _comment(text: str) -> str:
    """Escape a user's text as JSON does. With no asterisk left, it can neither end nor begin a comment."""
    escaped = json.dumps(text, ensure_ascii=False)[1:-1].replace("*", "\\u002a")
    return f"/* {escaped} */"
