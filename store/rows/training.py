"""From the cells of a labelled file to the examples and folds that a job trains on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.examples import Examples
from svmq.core.data.folds import Folds, make_folds
from svmq.core.data.labels import (
    choose_positive,
    distinct_labels,
    find_label,
    label_key,
    match_labels,
    quote_some,
    refuse_if_it_may_mean_repaid,
    refuse_strays,
)
from svmq.core.data.table import Categories, take_rows
from svmq.core.errors import InputError, UsageError
from svmq.core.model.inheritance import Options, Predecessor, Spec, with_options
from svmq.core.specs.jobs import FitSpec
from svmq.core.specs.results import Rejection
from svmq.store.formats.cells.cells import MISSING_MARKERS, Cells
from svmq.store.rows.columns import read_categories, read_feature_columns
from svmq.store.rows.remarks import Remarks
from svmq.store.rows.sparse import LABEL_COLUMN


@dataclass(frozen=True)
class TrainingRows(Generic[Spec]):
    """`spec` is what was asked for, with all that it `inherited`."""

    spec: Spec
    inherited: Options
    target: str
    examples: Examples
    folds: Folds
    rejected: int
    rejections: list[Rejection]
    notes: list[str]


def read_training_rows(cells: Cells, spec: Spec, predecessor: Predecessor | None) -> TrainingRows[Spec]:
    """Raises InputError for anything that would stop a fit, before any task exists."""
    if spec.target is None and cells.layout.format != "libsvm":
        raise UsageError(f"Name the column of {cells.name} to predict with --target.")
    roles = (spec.target, spec.id, spec.weight, spec.group, spec.time)
    cells.require([*roles, *spec.ignore, *spec.categorical, *spec.numeric])
    target = cells.find(spec.target or LABEL_COLUMN)
    inherited = predecessor.reading(spec, target, cells.has) if predecessor else {}
    spec = with_options(spec, inherited)
    remarks = Remarks(cells.with_missing(spec.missing))
    classes = _read_labels(remarks, target, spec.labels)
    features = read_feature_columns(remarks, spec, target)
    weights = read_weights(remarks, spec.weight)
    groups, group_notes = _read_groups(remarks, spec)
    times = _read_times(remarks, spec.time)
    _refuse_too_many_rejections(remarks, spec.max_rejects)

    accepted = remarks.accepted()
    labels = distinct_labels(classes.take(np.flatnonzero(accepted)), target)
    rows = np.flatnonzero(accepted & (weights > 0))
    truth = match_labels(classes.take(rows), labels)
    counts = np.bincount(truth, minlength=len(labels))
    if not counts.all():
        raise InputError(f'Every row of class "{labels[int(counts.argmin())]}" has a weight of zero.')
    if not spec.labels:
        refuse_strays(labels, counts, target)
    examples = Examples(take_rows(features.table, rows), truth, weights[rows], labels)
    if len(labels) > 2 and (spec.positive is not None or spec.cutoff != 0.5):
        raise InputError(f'--positive and --cutoff need two classes, and "{target}" has {len(labels)}.')
    deciding: Options = {}
    if len(labels) == 2:
        positive, deciding = _find_positive(
            examples, spec, predecessor, target, cells.layout.format == "libsvm"
        )
        if positive == 0:
            examples = replace(examples, truth=1 - truth, labels=labels[::-1])
    deciding |= predecessor.deciding(spec, examples.labels) if predecessor else {}
    examples.class_weights(spec.class_weight)  # Refuses a label that is not there.
    folds, fold_notes = make_folds(
        examples.truth,
        examples.labels,
        spec.cv,
        np.random.default_rng(spec.seed),
        None if groups is None else groups[rows],
        None if times is None else times[rows],
    )
    notes = [*cells.layout.notes, *features.notes, *group_notes, *fold_notes]
    notes += _unmet_inheritance(spec, predecessor, cells) if predecessor else []
    if features.markers:
        notes.append("The codes .a to .z, as SAS and Stata write them, were read as missing values.")
    return TrainingRows(
        with_options(spec, deciding | {"missing": features.markers}),
        inherited | deciding,
        target,
        examples,
        folds,
        len(remarks.rejected),
        remarks.first_rejections(),
        notes,
    )


def _read_labels(remarks: Remarks, target: str, named: Sequence[str]) -> Categories:
    classes = remarks.cells.labels(target)
    remarks.reject(classes.codes < 0, f'column "{target}": the label is missing')
    if named:
        others = match_labels(classes, named) < 0
        remarks.reject_cells(others, target, f"is none of the labels ({quote_some(named)})")
    else:  # A wrong target is the likeliest mistake, so it is refused first.
        distinct_labels(classes.take(np.flatnonzero(remarks.accepted())), target)
    return classes


def _find_positive(
    examples: Examples, spec: FitSpec, predecessor: Predecessor | None, target: str, is_libsvm: bool
) -> tuple[int, Options]:
    """The risky label's position, and the option if it was inherited."""
    labels = examples.labels
    if spec.positive is not None:
        return find_label(spec.positive, labels, "--positive"), {}
    shares = (np.bincount(examples.truth, examples.weights) / examples.weights.sum()).tolist()
    earlier = predecessor.positive if predecessor else None
    if predecessor and earlier and label_key(earlier) in map(label_key, labels):
        place = find_label(earlier, labels, "--positive")
        if not predecessor.has_target(target):  # The same 1 may mean the opposite in another column.
            refuse_if_it_may_mean_repaid(labels[place], shares[place], target)
        return place, {"positive": labels[place]}
    return choose_positive(labels, shares, target, is_libsvm), {}


def _unmet_inheritance(spec: FitSpec, predecessor: Predecessor, cells: Cells) -> list[str]:
    notes = [
        f'{predecessor.ref} had the {role} column "{name}", which this file lacks.'
        for role, name in (("id", predecessor.id), ("weight", predecessor.weight))
        if name and getattr(spec, role) is None and not cells.has(name)
    ]
    if not spec.cv and predecessor.cutoff != spec.cutoff:
        notes.append(f"The cut-off of {predecessor.ref} needs probabilities, and --cv 0 gives none.")
    return notes


def read_weights(remarks: Remarks, column: str | None) -> Floats:
    if column is None:
        return np.ones(len(remarks.cells))
    weights = remarks.cells.without_own_markers().numbers(column)[0].values
    remarks.reject_cells(~(weights >= 0), column, "is not a weight of zero or more")
    return weights


def _read_groups(remarks: Remarks, spec: FitSpec) -> tuple[Ints | None, list[str]]:
    """Rows that share an id are one borrower's, unless --group or --time says how to validate."""
    cells = remarks.cells.without_own_markers()
    if spec.group is not None:
        codes = read_categories(cells, spec.group).codes
        remarks.reject(codes < 0, f'column "{spec.group}": the group is missing')
        return codes, []
    if spec.id is None or spec.time is not None or not spec.cv:
        return None, []
    ids, codes = cells.spellings(spec.id)
    if len(ids) == len(codes):
        return None, []
    blank = np.array([text.lower() in MISSING_MARKERS for text in ids])[codes]
    codes = np.where(blank, len(ids) + np.arange(len(codes)), codes)
    if len(np.unique(codes)) == len(codes):
        return None, []
    return codes, [f'Some rows share their "{spec.id}", so validation keeps each one\'s rows together.']


def _read_times(remarks: Remarks, column: str | None) -> Floats | None:
    if column is None:
        return None
    times, _ = remarks.cells.without_own_markers().times(column)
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
