"""Deciding what each column of a training file is: a number, a category, or no feature at all."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from svmq.core.arrays import Mask
from svmq.core.data import column_signs as signs
from svmq.core.data.table import Categories, Numbers, Table
from svmq.core.errors import InputError
from svmq.core.limits import MAX_CATEGORIES
from svmq.core.specs.jobs import FitSpec
from svmq.store.formats.buffers import from_numpy
from svmq.store.formats.cells.cells import LETTERED_GAPS, LETTERED_MARKER, MISSING_MARKERS, Cells
from svmq.store.rows import sparse
from svmq.store.rows.remarks import Remarks

# So many different numbers for each different word make a column of amounts, however common the words are.
NUMBERS_PER_WORD = 5


@dataclass
class FeatureColumns:
    """The features, a note on each choice that was made unasked, and the markers of a gap that were found."""

    table: Table = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    markers: list[str] = field(default_factory=list)


def read_feature_columns(remarks: Remarks, spec: FitSpec, target: str) -> FeatureColumns:
    cells, found = remarks.cells, FeatureColumns()
    named = (target, spec.id, spec.weight, spec.group, spec.time, *spec.ignore)
    taken = {cells.find(name) for name in named if name is not None}
    categorical = {cells.find(name) for name in spec.categorical}
    numeric = {cells.find(name) for name in spec.numeric}
    for name in cells.layout.columns:
        if name in taken:
            continue
        if cells.is_sparse(name):
            found.table |= sparse.to_features(cells.sparse(name))
        elif name in categorical:
            found.table[name] = _within_limit(read_categories(cells, name), name)
        elif name in numeric:
            found.table[name], bad = _read_numbers(cells, name, found)
            remarks.reject_cells(bad, name, "is not a number")
        elif isinstance(column := _infer(remarks, name, found), str):
            found.notes.append(f'Column "{name}" was left out: {column}.')
        else:
            found.table[name] = column
    if not found.table:
        raise InputError(" ".join([f"{cells.name} has no column to learn from.", *found.notes[:3]]))
    return found


def read_categories(cells: Cells, name: str) -> Categories:
    return cells.categories(name, signs.markers_that_are_codes(cells.spellings(name)[0], MISSING_MARKERS))


def _infer(remarks: Remarks, name: str, found: FeatureColumns) -> Numbers | Categories | str:
    """The column, or the reason for leaving it out."""
    cells = remarks.cells
    saved_index = "it is a saved index (name it with --id, or keep it with --numeric or --categorical)"
    if name in cells.layout.index_columns:
        return saved_index
    if cells.looks_like_dates(name) or signs.are_periods(cells.text(name).unique().to_pylist()):
        return "it holds dates (--time validates forward in time)"
    if name in cells.layout.category_columns:
        return _infer_categories(cells, name)
    numbers, bad = _read_numbers(cells, name, found)
    known = numbers.values[~np.isnan(numbers.values)]
    if len(known) == 0 and not bad.any():
        return "it is empty"
    if signs.is_saved_index(name, known):
        return saved_index
    # Words among amounts are mistakes in those rows, or markers of a gap, and never make them categories.
    mostly_words = len(known) < np.count_nonzero(bad)
    if mostly_words and len(np.unique(known)) < NUMBERS_PER_WORD * (len(_texts(cells, name, bad)) + 1):
        return _infer_categories(cells, name)
    if signs.are_whole(known):
        if signs.is_id(name, known) or signs.is_running_number(known):
            return "it looks like an id (name it with --id or --group, or keep it with --numeric)"
        if signs.is_code(name, known, pc.match_substring_regex(cells.text(name), r"^0\d+$").true_count):
            return _as_codes(cells, name, found)
    remarks.reject_cells(bad, name, "is not a number")
    return numbers


def _read_numbers(cells: Cells, name: str, found: FeatureColumns) -> tuple[Numbers, Mask]:
    numbers, bad = cells.numbers(name)
    if not bad.any() or LETTERED_GAPS.isdisjoint(map(str.lower, _texts(cells, name, bad))):
        return numbers, bad
    found.markers[:] = [LETTERED_MARKER]
    return cells.with_missing(found.markers).numbers(name)


def _texts(cells: Cells, name: str, rows: Mask) -> list[str]:
    return list(cells.text(name).filter(from_numpy(rows)).unique().to_pylist())


def _as_codes(cells: Cells, name: str, found: FeatureColumns) -> Categories | str:
    codes = read_categories(cells, name)
    if len(codes.names) > MAX_CATEGORIES or _are_ids(codes):
        return "it holds too many different codes to learn from (if they are amounts, keep it with --numeric)"
    found.notes.append(f'Column "{name}" was read as codes: if they are amounts, say so with --numeric.')
    return codes


def _infer_categories(cells: Cells, name: str) -> Categories | str:
    categories = read_categories(cells, name)
    if not categories.names:
        return "it is empty"
    if _are_ids(categories):
        return "nearly every row has its own value (name it with --id, or keep it with --categorical)"
    return _within_limit(categories, name)


def _are_ids(column: Categories) -> bool:
    filled = np.count_nonzero(column.codes >= 0)
    return bool(
        filled >= signs.FEWEST_ROWS_FOR_AN_ID and len(column.names) >= signs.UNIQUE_SHARE_OF_AN_ID * filled
    )


def _within_limit(column: Categories, name: str) -> Categories:
    if len(column.names) > MAX_CATEGORIES:
        raise InputError(
            f'Column "{name}" has {len(column.names):,} categories, and the limit is {MAX_CATEGORIES:,}: '
            "leave it out with --ignore, or name it with --id or --group."
        )
    return column
