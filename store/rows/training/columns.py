"""Deciding what each column of a training file is: a number, a category, or no feature at all."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from svmq.core.arrays import Floats, Mask
from svmq.core.compute.threads import map_on_threads
from svmq.core.data import column_signs as signs
from svmq.core.data.labels import quote_some
from svmq.core.data.levels import choose_levels
from svmq.core.data.names import name_key
from svmq.core.data.sampling import even_sample
from svmq.core.data.table import Categories
from svmq.core.errors import InputError
from svmq.core.specs.jobs import FitSpec
from svmq.core.training.survey import FeatureColumn
from svmq.store.formats.buffers import from_numpy
from svmq.store.formats.cells.cells import LETTERED_GAPS, LETTERED_MARKER, MISSING_MARKERS, Cells
from svmq.store.rows import sparse
from svmq.store.rows.training.words import recurring_words

# A column is numeric, even if most cells are words, if it has this many distinct numbers per distinct word.
NUMBERS_PER_WORD = 5

# A date that is written as a bare number has eight digits.
_NEVER_A_DATE = r"^-?(\d{1,7}|\d*\.\d+)$"
_FEW_ROWS, _FEWEST_AMOUNTS = 200, 20
_SAVED_INDEX = "it is a saved index (name it with --id, or keep it with --numeric or --categorical)"


@dataclass
class ChosenColumns:
    """Holds the features, a note on each automatic choice, and any missing-value markers that were found."""

    features: dict[str, FeatureColumn] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    markers: list[str] = field(default_factory=list)


def choose_columns(cells: Cells, spec: FitSpec, target: str, threads: int = 1) -> ChosenColumns:
    roles = (target, spec.id, spec.weight, spec.group, spec.time, spec.benchmark)
    taken = {cells.find(name) for name in (*roles, *spec.ignore, *spec.protected) if name is not None}
    if spec.only:
        taken |= set(cells.layout.columns) - set(map(cells.find, spec.only))
    categorical = {cells.find(name) for name in spec.categorical}
    numeric = {cells.find(name) for name in (*spec.numeric, *spec.amounts)}
    few = cells.take(even_sample(len(cells), _FEW_ROWS))

    def choose(name: str) -> ChosenColumns | InputError:
        try:
            return _choose_column(cells, few, name, name in categorical, name in numeric)
        except InputError as error:  # The first faulty column is reported, whichever thread ends first.
            return error

    chosen = ChosenColumns()
    for its in map_on_threads(choose, [name for name in cells.layout.columns if name not in taken], threads):
        if isinstance(its, InputError):
            raise its
        chosen.features |= its.features
        chosen.notes += its.notes
        chosen.markers = its.markers or chosen.markers
    if not chosen.features:
        raise InputError(" ".join([f"{cells.name} has no column to learn from.", *chosen.notes[:3]]))
    return chosen


def _choose_column(
    cells: Cells, few: Cells, name: str, is_categorical: bool, is_numeric: bool
) -> ChosenColumns:
    chosen = ChosenColumns()
    if cells.is_sparse(name):
        full = sparse.dense_indices(cells.sparse(name))
        chosen.features[name] = FeatureColumn(kind="sparse", indices=full and (full.start, full.stop))
    elif is_categorical:
        chosen.features[name] = FeatureColumn(kind="category", names=_levels_like_markers(cells, name))
    elif is_numeric:
        known, bad = _read_numbers(cells, name, chosen)
        if bad.any() and not len(known):
            raise InputError(
                f'Column "{name}" holds words, and only amounts can take --increasing, --decreasing, '
                "--special, --numeric or ranges in --bins."
            )
        chosen.features[name] = _as_numbers(cells, name, bad, chosen)
    elif isinstance(column := _infer(cells, few, name, chosen), str):
        chosen.notes.append(f'Column "{name}" was left out: {column}.')
    else:
        chosen.features[name] = column
    return chosen


def markers_that_are_names(cells: Cells, name: str) -> tuple[str, ...]:
    return tuple(sorted(signs.markers_that_are_codes(cells.spellings(name)[0], MISSING_MARKERS)))


def _levels_like_markers(cells: Cells, name: str) -> tuple[str, ...]:
    """Find the missing-value markers, such as NA for Namibia, that are real categories in this column.

    Only those common enough to get their own bin count: a model could not tell a rarer one from missing.
    """
    if not (markers := markers_that_are_names(cells, name)):
        return ()
    spellings, picks = cells.spellings(name)
    levels = choose_levels(zip(spellings, np.bincount(picks).tolist(), strict=True))
    return tuple(sorted(set(markers).intersection(map(name_key, levels.names))))


def _infer(cells: Cells, few: Cells, name: str, chosen: ChosenColumns) -> FeatureColumn | str:
    """Say how to read the column, or give the reason for leaving it out."""
    if name in cells.layout.index_columns:
        return _SAVED_INDEX
    if _holds_dates(cells, few, name):
        return "it holds dates (--time validates forward in time)"
    if name in cells.layout.category_columns:
        return _infer_categories(cells, name)
    known, bad = _read_numbers(cells, name, chosen)
    if len(known) == 0 and not bad.any():
        return "it is empty"
    if signs.is_saved_index(name, known):
        return _SAVED_INDEX
    # Words in a numeric column are special values or bad cells, and do not make the column categorical.
    mostly_words = len(known) < np.count_nonzero(bad)
    if mostly_words and len(np.unique(known)) < NUMBERS_PER_WORD * (len(_texts(cells, name, bad)) + 1):
        return _infer_categories(cells, name)
    if signs.are_whole(known):
        if signs.is_id(name, known) or signs.is_running_number(known):
            return "it looks like an id (name it with --id or --group, or keep it with --numeric)"
        if signs.is_code(name, known, pc.match_substring_regex(cells.text(name), r"^0\d+$").true_count):
            return _as_codes(cells, name, chosen)
    return _as_numbers(cells, name, bad, chosen)


def _as_numbers(cells: Cells, name: str, bad: Mask, chosen: ChosenColumns) -> FeatureColumn:
    if words := recurring_words(cells, name, bad):
        chosen.notes.append(
            f'Column "{name}" has words among its numbers, which were read as special values: '
            f"{quote_some(words, len(words))}. If one means that the value is missing, say so with --missing."
        )
    return FeatureColumn(kind="number", words=words)


def _holds_dates(cells: Cells, few: Cells, name: str) -> bool:
    """Look for dates or periods. A `few` of the rows rule out most columns, which saves checking them all."""
    texts = few.text(name)
    filled = [text for text in texts.to_pylist() if text]
    amounts = pc.match_substring_regex(texts, _NEVER_A_DATE).true_count
    if amounts <= max(_FEWEST_AMOUNTS, 0.8 * len(filled)) and cells.looks_like_dates(name):
        return True
    may_be_periods = not filled or signs.are_periods(filled)
    return may_be_periods and signs.are_periods(cells.text(name).unique().to_pylist())


def _read_numbers(cells: Cells, name: str, chosen: ChosenColumns) -> tuple[Floats, Mask]:
    """Give the numbers that the column holds, and which of its cells are words."""
    numbers, bad = cells.numbers(name)
    if bad.any() and not LETTERED_GAPS.isdisjoint(map(str.lower, _texts(cells, name, bad))):
        numbers, others = cells.with_missing([LETTERED_MARKER]).numbers(name)
        if others.sum() < np.count_nonzero(~np.isnan(numbers.values)):
            chosen.markers[:], bad = [LETTERED_MARKER], others
    return numbers.values[~np.isnan(numbers.values)], bad


def _texts(cells: Cells, name: str, rows: Mask) -> list[str]:
    return list(cells.text(name).filter(from_numpy(rows)).unique().to_pylist())


def _as_codes(cells: Cells, name: str, chosen: ChosenColumns) -> FeatureColumn | str:
    if _are_ids(cells.categories(name)):
        return "it holds too many different codes to learn from (if they are amounts, keep it with --numeric)"
    chosen.notes.append(f'Column "{name}" was read as codes: if they are amounts, say so with --numeric.')
    return FeatureColumn(kind="codes")


def _infer_categories(cells: Cells, name: str) -> FeatureColumn | str:
    names = _levels_like_markers(cells, name)
    categories = cells.categories(name, names)
    if not categories.names:
        return "it is empty"
    if _are_ids(categories):
        return "nearly every row has its own value (name it with --id, or keep it with --categorical)"
    if signs.names_a_customer(name) and len(categories.names) > signs.MOST_GROUPS:
        return "it looks like an id (name it with --id or --group, or keep it with --categorical)"
    numbered = all(text.lstrip("+-").replace(".", "", 1).isdecimal() for text in categories.names)
    return FeatureColumn(kind="codes" if numbered else "category", names=names)


def _are_ids(column: Categories) -> bool:
    filled = np.count_nonzero(column.codes >= 0)
    unique = len(column.names) >= signs.UNIQUE_SHARE_OF_AN_ID * filled
    return bool(filled >= signs.FEWEST_ROWS_FOR_AN_ID and unique)
