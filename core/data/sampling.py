"""Row sampling: uniform, by weight and by class."""

from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.data.table import Categories, Numbers, Table

# Rows are taken in blocks, so that no temporary array needs 8 bytes for every row of a large file.
_BLOCK_ROWS = 250_000
# With up to this many classes, comparing the rows with each is quicker than np.bincount.
_FEW_CLASSES = 16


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


def sample_by_class(truth: Ints, most: int, seed: int = 0, among: Mask | None = None) -> Sample:
    """Sample about `most` rows, downsampling the largest classes first, as rare ones matter more.

    With `among`, only the rows that it marks are drawn.
    """
    if among is None and len(truth) <= most:
        return Sample.whole(len(truth))
    sizes = count_classes(truth, among=among)
    rising = np.sort(sizes)
    smaller = np.cumsum(rising) - rising
    cap = max(1, int(((most - smaller) // np.arange(len(sizes), 0, -1)).max()))
    chosen = [np.empty(0, np.int64)]
    for label in np.flatnonzero(sizes).tolist():
        ranks, passed = even_sample(sizes[label], cap, seed), 0
        for block in _blocks(len(truth)):
            is_member = truth[block] == label
            members = np.flatnonzero(is_member if among is None else is_member & among[block])
            here = ranks[slice(*np.searchsorted(ranks, [passed, passed + len(members)]))]
            chosen.append(members[here - passed] + block.start)
            passed += len(members)
    rows = np.sort(np.concatenate(chosen), kind="stable")
    return Sample(rows, np.maximum(1, sizes / cap)[truth[rows]])


def count_classes(truth: Ints, classes: int = 1, among: Mask | None = None) -> Ints:
    """Count the rows of each of at least so many `classes`. With `among`, count only those that it marks."""
    counts = np.zeros(max(classes, int(truth.max(initial=0)) + 1), np.int64)
    for block in _blocks(len(truth)):
        if len(counts) > _FEW_CLASSES:
            members = truth[block] if among is None else truth[block][among[block]]
            counts += np.bincount(members, minlength=len(counts))
            continue
        for label in range(len(counts)):
            is_member = truth[block] == label
            counts[label] += np.count_nonzero(is_member if among is None else is_member & among[block])
    return counts


def _blocks(count: int) -> list[slice]:
    return [slice(first, first + _BLOCK_ROWS) for first in range(0, count, _BLOCK_ROWS)]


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
