"""Reading one shard of a training file, as its survey has settled."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from svmq.core.arrays import Floats
from svmq.core.data.labels import match_labels, quote_some
from svmq.core.data.table import Categories, Table, take_rows
from svmq.core.specs.jobs import FitSpec
from svmq.store.formats.buffers import from_numpy
from svmq.store.rows import sparse
from svmq.store.rows.remarks import Remarks
from svmq.store.rows.training.columns import refuse_too_many_categories
from svmq.store.rows.training.survey import Survey

LABEL, WEIGHT, TIME, BORROWER = "label", "weight", "time", "borrower"


@dataclass(frozen=True)
class TrainingShard:
    """`outline` has the few columns that labels and folds are made from, for every row that was accepted.

    `features` has those of the `kept` rows whose weight is above zero.
    """

    features: Table
    kept: int
    outline: pa.Table

    def category_counts(self) -> dict[str, list[tuple[str, int]]]:
        return {
            name: list(
                zip(
                    column.names,
                    np.bincount(column.codes + 1, minlength=len(column.names) + 1)[1:].tolist(),
                    strict=True,
                )
            )
            for name, column in self.features.items()
            if isinstance(column, Categories)
        }


def read_shard(remarks: Remarks, spec: FitSpec, survey: Survey) -> TrainingShard:
    """The rows that cannot be used are rejected in `remarks`, whose cells must have the spec's markers."""
    plain = remarks.cells.without_own_markers()
    _reject_bad_labels(remarks, survey.target, spec.labels)
    features = _read_features(remarks, survey)
    weights = read_weights(remarks, spec.weight)
    outline = {LABEL: plain.text(survey.target), WEIGHT: from_numpy(weights)}
    if spec.group is not None:
        lacking = plain.categories(spec.group, survey.group_names).codes < 0
        remarks.reject(lacking, f'column "{spec.group}": the group is missing')
    if column := borrower_column(spec):
        outline[BORROWER] = plain.text(column)
    if spec.time is not None:
        times, _ = plain.times(spec.time, survey.time_is_dated)
        remarks.reject_cells(np.isnan(times), spec.time, "is not a date or a number")
        outline[TIME] = from_numpy(times)
    outline |= {protected_column(at): plain.text(name) for at, name in enumerate(survey.protected)}
    accepted = remarks.accepted()
    kept = np.flatnonzero(accepted & (weights > 0))
    return TrainingShard(
        take_rows(features, kept),
        len(kept),
        pa.Table.from_arrays(list(outline.values()), names=list(outline)).filter(from_numpy(accepted)),
    )


def protected_column(place: int) -> str:
    return f"protected {place}"


def borrower_column(spec: FitSpec) -> str | None:
    """Rows that share an id are one borrower's, unless --group or --time says how to validate."""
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
            table[name] = remarks.read_numbers(name)
        elif column.indices is not None:
            table |= sparse.as_columns(cells.sparse(name), range(*column.indices))
        elif column.kind == "sparse":
            table[name] = cells.sparse(name)
        else:
            table[name] = categories = cells.categories(name, column.names)
            refuse_too_many_categories(name, len(categories.names), whole=len(cells) == cells.layout.rows)
    return table
