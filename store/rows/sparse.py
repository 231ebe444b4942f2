"""LIBSVM text whose features are nearly all present, treated as ordinary columns named by their index."""

from collections.abc import Sequence

import numpy as np

from svmq.core.data.table import Numbers, SparseRows, Table
from svmq.core.specs.reading import MAX_COLUMNS

LABEL_COLUMN = "label"
FEATURES_COLUMN = "features"
DENSE_SHARE = 0.5


def dense_indices(rows: SparseRows) -> range | None:
    """Give the indices to treat as ordinary columns, or None if the rows are to stay sparse."""
    indices = range(0 if (rows.indices == 0).any() else 1, rows.width)
    full = 0 < len(indices) <= MAX_COLUMNS and len(rows.values) >= DENSE_SHARE * len(rows) * len(indices)
    return indices if full else None


def as_columns(rows: SparseRows, indices: range) -> Table:
    dense = np.zeros((indices.stop, len(rows)))
    kept = rows.indices < indices.stop
    dense[rows.indices[kept], rows.row_of_each_value()[kept]] = rows.values[kept]
    return {str(index): Numbers(dense[index]) for index in indices}


def numbered_range(names: Sequence[str]) -> range | None:
    """Give the indices that these names spell, or None unless `as_columns` could have made the names."""
    first = 0 if names[0] == "0" else 1
    indices = range(first, first + len(names))
    return indices if list(names) == [str(index) for index in indices] else None
