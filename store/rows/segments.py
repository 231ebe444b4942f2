"""Reading the column that divides a file into segments."""

from itertools import pairwise

import numpy as np

from svmq.core.data.distributions import Distribution
from svmq.core.data.table import Categories
from svmq.core.errors import InputError
from svmq.core.evidence.segments import FEWEST_ROWS_OF_A_GROUP
from svmq.core.limits import MAX_SEGMENTS
from svmq.store.formats.cells.cells import Cells
from svmq.store.rows.training.columns import markers_that_are_names

MOST_UNBANDED_AMOUNTS, BANDS = 12, 5
MOST_GROUPS = 50
OTHERS = "(others)"


def read_segments(cells: Cells, column: str) -> Categories:
    segments = cells.without_own_markers().categories(column, markers_that_are_names(cells, column))
    refuse_too_many_segments(column, len(segments.names))
    return segments


def refuse_too_many_segments(column: str, count: int) -> None:
    if count > MAX_SEGMENTS:
        raise InputError(
            f'Column "{column}" has over {MAX_SEGMENTS} different values, which is too many for --by.'
        )


def read_groups(cells: Cells, column: str) -> Categories:
    """Of a protected column. Amounts such as ages are cut into bands.

    Anyone with a key may see the groups, so those of only a few rows are put together.
    """
    numbers, bad = cells.numbers(column)
    known = numbers.values[~np.isnan(numbers.values)]
    if bad.sum() > len(known) / 100 or len(np.unique(known)) <= MOST_UNBANDED_AMOUNTS:
        groups = cells.categories(column, markers_that_are_names(cells, column))
    else:
        edges = np.unique(Distribution.of(known, np.ones(len(known))).quantiles(np.arange(1, BANDS) / BANDS))
        names = [
            f"up to {edges[0]:g}",
            *(f"over {a:g} to {b:g}" for a, b in pairwise(edges)),
            f"over {edges[-1]:g}",
        ]
        groups = Categories(
            np.where(np.isnan(numbers.values), -1, np.searchsorted(edges, numbers.values)), tuple(names)
        )
    sizes = np.bincount(groups.codes + 1, minlength=len(groups.names) + 1)[1:]
    kept = [
        at for at in np.argsort(-sizes, kind="stable")[:MOST_GROUPS] if sizes[at] >= FEWEST_ROWS_OF_A_GROUP
    ]
    codes = np.r_[np.full(len(sizes), len(kept)), -1]
    codes[kept] = np.arange(len(kept))
    return Categories(codes[groups.codes], (*(groups.names[at] for at in kept), OTHERS))
