"""Reading one shard of a training file, with the column types that the survey chose."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.data.counts import spread_counts
from svmq.core.data.labels import match_labels, quote_some
from svmq.core.data.table import Categories, Column, Numbers, Table, take_rows, word_positions
from svmq.core.specs.jobs import FitSpec
from svmq.core.training.survey import Survey
from svmq.store.formats.buffers import from_numpy
from svmq.store.formats.cells import dates
from svmq.store.formats.cells.cells import Cells
from svmq.store.rows import sparse
from svmq.store.rows.remarks import Remarks

LABEL, WEIGHT, TIME, BORROWER, COPY = "label", "weight", "time", "borrower", "copy"


@dataclass(frozen=True)
class TrainingShard:
    """The parsed rows of one shard of a training file.

    `outline` has the few columns that labels and folds are made from, for every accepted row. `features` has
    the features of the accepted rows whose weight is above zero, and `kept` is their number.
    `spelling_counts` counts each spelling of a category or special word among the kept rows. If the weights
    count loans, an aggregated row is repeated once for each loan in all three.
    """

    features: Table
    kept: int
    outline: pa.Table
    spelling_counts: dict[str, list[tuple[str, int]]]


def read_shard(remarks: Remarks, spec: FitSpec, survey: Survey) -> TrainingShard:
    """Parse `remarks.cells`, and record unusable rows in `remarks`.

    The caller must already have applied the spec's missing-value markers to the cells.
    """
    plain = remarks.cells.without_own_markers()
    _reject_bad_labels(remarks, survey.target, spec.labels)
    features = _read_features(remarks, survey)
    weights = read_weights(remarks, spec.weight)
    outline = {LABEL: plain.text(survey.target)}
    if spec.group is not None:
        lacking = plain.categories(spec.group, survey.group_names).codes < 0
        remarks.reject(lacking, f'column "{spec.group}": the group is missing')
    # An aggregated row's id is not a borrower's id, so it must not keep the row's loans in one fold.
    if column := spec.group if survey.counted else borrower_column(spec):
        outline[BORROWER] = plain.text(column)
    if spec.time is not None:
        # If --test-from has no time zone, compare it with each row's date as written, ignoring zones.
        as_written = spec.test_from is not None and not dates.names_its_zone(spec.test_from)
        times, _ = plain.times(spec.time, survey.time_is_dated, as_written)
        remarks.reject_cells(np.isnan(times), spec.time, "is not a date or a number")
        outline[TIME] = from_numpy(times)
    outline |= {protected_column(at): plain.text(name) for at, name in enumerate(survey.protected)}
    accepted, weights = spread_counts(
        np.flatnonzero(remarks.accepted()), weights, survey.counted.per_row if survey.counted else None
    )
    kept = accepted[weights[accepted] > 0]
    outline[WEIGHT] = from_numpy(weights)
    table = pa.Table.from_arrays(list(outline.values()), names=list(outline)).take(from_numpy(accepted))
    if survey.counted:
        table = table.append_column(COPY, from_numpy(np.diff(accepted, prepend=-1) == 0))
    spelling_counts = {
        name: _count_spellings(plain, name, kept[named[kept]])
        for name, column in features.items()
        if (named := _named_rows(column)) is not None
    }
    return TrainingShard(take_rows(features, kept), len(kept), table, spelling_counts)


def _named_rows(column: Column) -> Mask | None:
    """Find the rows that hold a category or a word, if the column has any."""
    if isinstance(column, Categories):
        return column.codes >= 0
    return word_positions(column.values) >= 0 if isinstance(column, Numbers) and column.words else None


def _count_spellings(cells: Cells, name: str, rows: Ints) -> list[tuple[str, int]]:
    spellings, picks = cells.spellings(name)
    counts = np.bincount(picks[rows])
    return [(spellings[at], int(counts[at])) for at in np.flatnonzero(counts).tolist()]


def protected_column(place: int) -> str:
    return f"protected {place}"


def borrower_column(spec: FitSpec) -> str | None:
    """Name the column whose rows stay in one fold: --group, or else the id unless --time is given."""
    return spec.group or (spec.id if spec.cv and spec.time is None else None)


def read_weights(remarks: Remarks, column: str | None) -> Floats:
    if column is None:
        return np.ones(len(remarks.cells))
    weights = remarks.cells.without_own_markers().numbers(column)[0].values
    remarks.reject_cells(~(weights >= 0), column, "is not a weight of zero or more")
    return weights


def _reject_bad_labels(remarks: Remarks, target: str, named: tuple[str, ...]) -> None:
    classes = remarks.cells.labels(target)
    remarks.reject(classes.codes < 0, f'column "{target}": the label is missing')
    if named:
        others = match_labels(classes, named) < 0
        remarks.reject_cells(others, target, f"is none of the labels ({quote_some(named)})")


def _read_features(remarks: Remarks, survey: Survey) -> Table:
    cells = remarks.cells
    table: Table = {}
    for name, column in survey.features.items():
        if column.kind == "number":
            table[name] = remarks.read_numbers(name, words=column.words)
        elif column.indices is not None:
            table |= sparse.as_columns(cells.sparse(name), range(*column.indices))
        elif column.kind == "sparse":
            table[name] = cells.sparse(name)
        else:
            table[name] = cells.categories(name, column.names)
    return table
