"""Choosing some rows to stand for many."""

from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.table import Categories, Numbers, Table


class Sample(NamedTuple):
    """The chosen rows, rising, and how many rows each one stands for."""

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
    """Rows that all count alike. A heavy one may come more than once."""
    if weights.min() == weights.max():
        return even_sample(len(weights), most)
    order = np.random.default_rng(0).permutation(len(weights))
    running, count = np.cumsum(weights[order]), min(most, 4 * len(weights))
    return np.sort(order[np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1])])


def sample_by_class(truth: Ints, most: int, seed: int = 0) -> Sample:
    """The commonest classes are thinned first, since a row of a rare one tells more."""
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
    """A few rows that between them hold every category, and each number's least, greatest and gap."""
    found: list[Ints] = [np.empty(0, np.int64)]
    for column in table.values():
        if isinstance(column, Categories):
            holders = np.full(len(column.names) + 1, -1)
            holders[column.codes] = np.arange(len(column.codes))
            found.append(holders[holders >= 0])
        elif isinstance(column, Numbers) and len(values := column.values):
            least = values.argmin()  # The first gap, if there is one.
            found.append(np.array([least, values.argmax()]))
            if np.isnan(values[least]) and not np.isnan(values).all():
                found.append(np.array([np.nanargmin(values), np.nanargmax(values)]))
    return np.unique(np.concatenate(found))
