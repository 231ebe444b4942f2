"""Names for the array types that cross module boundaries."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]


def sum_by(groups: Ints, values: Array, length: int = 0) -> Floats:
    """Sum the values in each group, giving at least `length` sums."""
    return np.asarray(np.bincount(groups, values, length), np.float64)


def distinct(values: Array) -> Array:
    """Return the distinct values in rising order.

    Asking for the counts makes NumPy sort, which for millions is far quicker than hashing.
    """
    return np.unique(values, return_counts=True)[0]
