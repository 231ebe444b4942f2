"""Row sampling: uniform, by weight and by class."""

from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.table import Categories, Numbers, Table


class Sample(NamedTuple):
    """The chosen rows in rising order, and how many rows each one stands for."""

    rows: Ints
    factors: Floats

    @classmethod
    def whole(cls, count: int) -> "Sample":
        return cls(np.arange(count), np.ones(count))


def even_sample(count: int, most: int, seed: int = 0) -> Ints:
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))


def draw_by_weight(weights: Floats, most: int) -> Ints:
    """Sample rows in proportion to their weights, so the sample can be used unweighted. Rows may repeat."""
    if weights.min() == weights.max():
        return even_sample(len(weights), most)
    order = np.random.default_rng(0).permutation(len(weights))
    running, count = np.cumsum(weights[order]), min(most, 4 * len(weights))
    return np.sort(order[np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1])])


def sample_by_class(truth: Ints, most: int, seed: int = 0) -> Sample:
    """Sample about `most` rows, downsampling the largest classes first, as rare ones matter more."""
    if len(truth) <= most:
        return Sample.whole(len(truth))
    sizes = np.bincount(truth)
    rising = np.sort(sizes)
    smaller = np.cumsum(rising) - rising
    cap = max(1, int(((most - smaller) // np.arange(len(sizes), 0, -1)).max()))
    chosen = [
        np.flatnonzero(truth == label)[even_sample(size, cap, seed)] for label, size in enumerate(sizes)
    ]
    rows = np.sort(np.concatenate(chosen))
    return Sample(rows, np.maximum(1, sizes / cap)[truth[rows]])


def witnesses(table: Table) -> Ints:
    """Find a few rows that cover every category, and each numeric column's minimum, maximum and a NaN."""
    found: list[Ints] = [np.empty(0, np.int64)]
    for column in table.values():
        if isinstance(column, Categories):
            holders = np.full(len(column.names) + 1, -1)
            holders[column.codes] = np.arange(len(column.codes))
            found.append(holders[holders >= 0])
        elif isinstance(column, Numbers) and len(values := column.values):
            least = values.argmin()  # NumPy's argmin gives the first NaN, if there is one.
            found.append(np.array([least, values.argmax()]))
            if np.isnan(values[least]) and not np.isnan(values).all():
                found.append(np.array([np.nanargmin(values), np.nanargmax(values)]))
    return np.unique(np.concatenate(found))
