"""From the cells of a labelled file to the examples and folds that a job trains on."""

from dataclasses import dataclass, replace

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.errors import InputError, UsageError
from svmq.core.labels import choose_positive, distinct_labels, match_labels
from svmq.core.specs import FitSpec
from svmq.core.table import take_rows
from svmq.core.training.examples import Examples
from svmq.core.training.folds import Folds, make_folds
from svmq.store.formats.cells import Cells
from svmq.store.rows.columns import read_feature_columns
from svmq.store.rows.remarks import Rejection, Remarks
from svmq.store.rows.sparse import LABEL_COLUMN


@dataclass(frozen=True)
class TrainingRows:
    target: str
    examples: Examples
    folds: Folds
    rejected: int
    rejections: list[Rejection]
    notes: list[str]


def read_training_rows(cells: Cells, spec: FitSpec, earlier_positive: str | None) -> TrainingRows:
    """Raises InputError for anything that would stop a fit, before any task exists."""
    if spec.target is None and cells.layout.format != "libsvm":
        raise UsageError(f"Name the column of {cells.name} to predict with --target.")
    target = cells.find(spec.target or LABEL_COLUMN)
    remarks = Remarks(cells)
    classes = cells.categories(target, dash_is_a_name=True)
    distinct_labels(
        classes.take(np.flatnonzero(remarks.accepted())), target
    )  # The likeliest mistake comes first.
    remarks.reject(classes.codes < 0, f'column "{target}": the label is missing')
    table, notes = read_feature_columns(remarks, spec, target)
    weights = read_weights(remarks, spec.weight)
    groups = _read_groups(remarks, spec.group)
    times = _read_times(remarks, spec.time)
    _refuse_too_many_rejections(remarks, spec.max_rejects)

    accepted = remarks.accepted()
    labels = distinct_labels(classes.take(np.flatnonzero(accepted)), target)
    rows = np.flatnonzero(accepted & (weights > 0))
    truth = match_labels(classes.take(rows), labels)
    counts = np.bincount(truth, minlength=len(labels))
    if not counts.all():
        raise InputError(f'Every row of class "{labels[int(counts.argmin())]}" has a weight of zero.')
    examples = Examples(take_rows(table, rows), truth, weights[rows], labels)
    if len(labels) > 2 and (spec.positive is not None or spec.cutoff != 0.5):
        raise InputError(f'--positive and --cutoff need two classes, and "{target}" has {len(labels)}.')
    if len(labels) == 2 and choose_positive(labels, counts, spec.positive, earlier_positive) == 0:
        examples = replace(examples, truth=1 - truth, labels=labels[::-1])
    examples.class_weights(spec.class_weight)  # Refuses a label that is not there.
    folds, fold_notes = make_folds(
        examples.truth,
        examples.labels,
        spec.cv,
        np.random.default_rng(spec.seed),
        None if groups is None else groups[rows],
        None if times is None else times[rows],
    )
    notes = [*cells.layout.notes, *notes, *fold_notes]
    return TrainingRows(target, examples, folds, len(remarks.rejected), remarks.first_rejections(), notes)


def read_weights(remarks: Remarks, column: str | None) -> Floats:
    if column is None:
        return np.ones(len(remarks.cells))
    weights = remarks.read_numbers(column).values
    remarks.reject_cells(~(weights >= 0), column, "is not a weight of zero or more")
    return weights


def _read_groups(remarks: Remarks, column: str | None) -> Ints | None:
    if column is None:
        return None
    codes = remarks.cells.categories(column).codes
    remarks.reject(codes < 0, f'column "{column}": the group is missing')
    return codes


def _read_times(remarks: Remarks, column: str | None) -> Floats | None:
    if column is None:
        return None
    times, _ = remarks.cells.times(column)
    remarks.reject_cells(np.isnan(times), column, "is not a date or a number")
    return times


def _refuse_too_many_rejections(remarks: Remarks, max_rejects: float) -> None:
    count, total = len(remarks.rejected), len(remarks.cells)
    if count > max_rejects * total or count == total:
        first = remarks.first_rejections()[0]
        raise InputError(
            f"{remarks.cells.name}, row {first.row}, {first.cause.rstrip('.')}; {count:,} of {total:,} rows "
            f"cannot be used, more than --max-rejects allows ({max_rejects:.4g}): mend them, "
            "or see --missing and --categorical."
        )
