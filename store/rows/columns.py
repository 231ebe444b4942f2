"""Deciding what each column of a training file is: a number, a category, or no feature at all."""

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.errors import InputError
from svmq.core.limits import MAX_CATEGORIES
from svmq.core.specs import FitSpec
from svmq.core.table import Categories, Numbers, Table
from svmq.store.rows import sparse
from svmq.store.rows.remarks import Remarks

FEWEST_ROWS_FOR_AN_ID = 10
UNIQUE_SHARE_OF_AN_ID = 0.9


def read_feature_columns(remarks: Remarks, spec: FitSpec, target: str) -> tuple[Table, list[str]]:
    """The features, and a note for each column that is left out unasked."""
    cells = remarks.cells
    named = (target, spec.id, spec.weight, spec.group, spec.time, *spec.ignore)
    taken = {cells.find(name) for name in named if name is not None}
    categorical = {cells.find(name) for name in spec.categorical}
    numeric = {cells.find(name) for name in spec.numeric}
    table: Table = {}
    notes = []
    for name in cells.layout.columns:
        if name in taken:
            continue
        if cells.is_sparse(name):
            table |= sparse.to_features(cells.sparse(name))
        elif name in categorical:
            table[name] = _within_limit(cells.categories(name), name)
        elif name in numeric:
            table[name] = remarks.read_numbers(name)
        elif isinstance(column := _infer(remarks, name), str):
            notes.append(f'Column "{name}" was left out: {column}.')
        else:
            table[name] = column
    if not table:
        raise InputError(" ".join([f"{cells.name} has no column to learn from.", *notes[:3]]))
    return table, notes


def _infer(remarks: Remarks, name: str) -> Numbers | Categories | str:
    """The column, or the reason for leaving it out."""
    cells = remarks.cells
    if cells.looks_like_dates(name):
        return "it holds dates (--time validates forward in time)"
    numbers, bad = cells.numbers(name)
    known = numbers.values[~np.isnan(numbers.values)]
    if len(known) == 0 and not bad.any():
        return "it is empty"
    # A few words among numbers are mistakes in those rows. They never make the column categorical.
    if len(known) >= np.count_nonzero(bad):
        if _is_running_number(known):
            return "it looks like a running number (name it with --id, or keep it with --numeric)"
        remarks.reject_cells(bad, name, "is not a number")
        return numbers
    categories = cells.categories(name)
    filled = np.count_nonzero(categories.codes >= 0)
    if filled >= FEWEST_ROWS_FOR_AN_ID and len(categories.names) >= UNIQUE_SHARE_OF_AN_ID * filled:
        return "nearly every row has its own value (name it with --id, or keep it with --categorical)"
    return _within_limit(categories, name)


def _is_running_number(values: Floats) -> bool:
    """Whole numbers that hardly ever repeat, in a range so tight that measured values often would."""
    count = len(values)
    if count < FEWEST_ROWS_FOR_AN_ID or (values != np.floor(values)).any():
        return False
    distinct = np.unique(values)
    gap = float(np.median(np.diff(distinct))) if len(distinct) > 1 else 0.0
    if len(distinct) == count and distinct[-1] - distinct[0] == count - 1:
        return True
    # By the birthday problem, values scattered this closely would repeat about count / (2 gap) times.
    repeats = count - len(distinct)
    return 0 < gap < count / 30 and repeats <= count / gap / 100


def _within_limit(column: Categories, name: str) -> Categories:
    if len(column.names) > MAX_CATEGORIES:
        raise InputError(
            f'Column "{name}" has {len(column.names):,} categories, and the limit is {MAX_CATEGORIES:,}: '
            "leave it out with --ignore, or name it with --id or --group."
        )
    return column
