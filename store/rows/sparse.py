"""LIBSVM text whose features are nearly all present, treated as ordinary columns named 1, 2, 3..."""

import numpy as np

from svmq.core.reading import MAX_COLUMNS
from svmq.core.table import Numbers, SparseRows

LABEL_COLUMN = "label"
FEATURES_COLUMN = "features"
DENSE_SHARE = 0.5


def is_mostly_filled(rows: SparseRows) -> bool:
    return 0 < rows.width <= MAX_COLUMNS and len(rows.values) >= DENSE_SHARE * len(rows) * rows.width


def as_columns(rows: SparseRows, width: int) -> dict[str, Numbers]:
    """The first `width` features."""
    dense = np.zeros((width, len(rows)))
    kept = rows.indices < width
    dense[rows.indices[kept], rows.row_of_each_value()[kept]] = rows.values[kept]
    return {str(index + 1): Numbers(column) for index, column in enumerate(dense)}
