"""Reading the column that divides a file into segments."""

from collections.abc import Sequence

import numpy as np

from svmq.core.data.distributions import Distribution
from svmq.core.data.labels import match_labels
from svmq.core.data.names import name_key
from svmq.core.data.table import Categories
from svmq.core.errors import InputError
from svmq.core.evidence.groups import OTHERS, band_of, name_bands, proper_groups
from svmq.core.evidence.segments import FEWEST_ROWS_OF_A_GROUP
from svmq.core.limits import MAX_SEGMENTS
from svmq.store.formats.cells.cells import Cells
from svmq.store.rows.training.columns import markers_that_are_names

MOST_UNBANDED_AMOUNTS, BANDS = 12, 5
MOST_GROUPS = 50


def read_segments(cells: Cells, column: str) -> Categories:
    segments = cells.categories(column, markers_that_are_names(cells, column))
    refuse_too_many_segments(column, len(segments.names))
    return segments


def refuse_too_many_segments(column: str, count: int) -> None:
    if count > MAX_SEGMENTS:
        raise InputError(
            f'Column "{column}" has over {MAX_SEGMENTS} different values, which is too many for --by.'
        )


def choose_groups(cells: Cells, column: str) -> Categories:
    """Divide a protected column into groups. Amounts such as ages are cut into bands.

    Anyone with a key may see the groups, so those of only a few rows are put together.
    """
    numbers, bad = cells.numbers(column)
    known = numbers.values[~np.isnan(numbers.values)]
    if bad.sum() > len(known) / 100 or len(np.unique(known)) <= MOST_UNBANDED_AMOUNTS:
        groups = cells.categories(column, markers_that_are_names(cells, column))
    else:
        edges = Distribution.of(known, np.ones(len(known))).quantiles(np.arange(1, BANDS) / BANDS)
        groups = read_groups(cells, column, name_bands(edges.tolist()))
    sizes = np.bincount(groups.codes + 1, minlength=len(groups.names) + 1)[1:]
    kept = [
        at
        for at in np.argsort(-sizes, kind="stable")[:MOST_GROUPS]
        if sizes[at] >= FEWEST_ROWS_OF_A_GROUP and groups.names[at] != OTHERS
    ]
    codes = np.r_[np.full(len(sizes), len(kept)), -1]
    codes[kept] = np.arange(len(kept))
    return Categories(codes[groups.codes], (*(groups.names[at] for at in kept), OTHERS))


def read_groups(cells: Cells, column: str, chosen: Sequence[str]) -> Categories:
    """Put each row into one of the groups that were chosen earlier, or else among the others."""
    names = proper_groups(chosen)
    bands = [band for name in names if (band := band_of(name))]
    if 0 < len(bands) == len(names) and not np.isnan(values := cells.numbers(column)[0].values).all():
        codes = np.where(np.isnan(values), -1, len(names))
        for at, (low, high) in enumerate(bands):
            codes[(low < values) & (values <= high)] = at
    else:
        found = cells.categories(column, set(map(name_key, names)))
        places = match_labels(found, names)
        codes = np.where((places < 0) & (found.codes >= 0), len(names), places)
    return Categories(codes, (*names, OTHERS))
