"""A bin of very few rows gets no points of its own, which would be chance and would show their outcomes."""

from dataclasses import replace

import numpy as np

from svmq.core.data.levels import FEWEST_ROWS_OF_A_LEVEL
from svmq.core.parts.tables.fitted_rows import FittedRows
from svmq.core.parts.tables.tables import Tables


def without_tiny_bins(tables: Tables, rows: FittedRows) -> Tables:
    """Give such bins the average, which is zero. Ranges are left alone, as they must keep their shape."""
    unweighted, values = replace(rows, weights=np.broadcast_to(1.0, len(rows.used))), tables.values.copy()
    for column, (shape, shares) in enumerate(zip(rows.shapes, unweighted.background, strict=True)):
        is_tiny = np.rint(shares * np.count_nonzero(rows.used)) < FEWEST_ROWS_OF_A_LEVEL
        tables.scheme.table(values, column)[shape.ordered :][is_tiny[shape.ordered :]] = 0
    return replace(tables, values=values)
