"""From the outlines of a training file's shards to its labels, its risky label and its folds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.data.examples import Examples
from svmq.core.data.folds import Folds, make_folds
from svmq.core.data.labels import choose_positive, distinct_labels, find_label, match_labels, refuse_strays
from svmq.core.data.names import column_key
from svmq.core.data.table import Categories
from svmq.core.errors import InputError, UsageError
from svmq.core.evidence.groups import require_group
from svmq.core.evidence.metrics import count_telling
from svmq.core.model.inheritance import Options, Predecessor, Spec, with_options
from svmq.core.specs.jobs import FitSpec
from svmq.core.specs.reading import Layout
from svmq.store.formats.buffers import from_numpy, single_array, strings, to_mask, to_numpy
from svmq.store.formats.cells import dates, numbers
from svmq.store.formats.cells.cells import MISSING_MARKERS, Cells
from svmq.store.rows.segments import choose_groups
from svmq.store.rows.training.shard import BORROWER, LABEL, TIME, WEIGHT, protected_column
from svmq.store.rows.training.survey import Survey


@dataclass(frozen=True)
class Assembly(Generic[Spec]):
    """`examples` has no features, which stay in the shards. `spec` has the options that were `inherited`."""

    spec: Spec
    inherited: Options
    examples: Examples
    folds: Folds
    notes: list[str]
    protected: dict[str, Categories]
    folding: str


def assemble(
    outline: pa.Table, spec: Spec, survey: Survey, predecessor: Predecessor | None, layout: Layout
) -> Assembly[Spec]:
    """Raises InputError for anything that would stop a fit."""
    target, weights = survey.target, to_numpy(single_array(outline[WEIGHT]), np.float64)
    is_libsvm = layout.format == "libsvm"
    classes = _as_cells(outline).labels(LABEL)
    labels, rows = distinct_labels(classes, target), np.flatnonzero(weights > 0)
    truth = match_labels(classes.take(rows), labels)
    counts = np.bincount(truth, minlength=len(labels))
    if not counts.all():
        raise InputError(f'Every row of class "{labels[int(counts.argmin())]}" has a weight of zero.')
    if not spec.labels:
        refuse_strays(labels, counts, target)
    if len(labels) > 2 and (spec.positive is not None or spec.cutoff != 0.5):
        raise InputError(f'--positive and --cutoff need two classes, and "{target}" has {len(labels)}.')
    if len(labels) > 2 and spec.policy_options:
        raise InputError(f'--{spec.policy_options[0]} needs two classes, and "{target}" has {len(labels)}.')
    if len(labels) > 2 and (spec.increasing or spec.decreasing):
        raise InputError(
            f'A direction is about the risky one of two classes, and "{target}" has {len(labels)}.'
        )
    inherited: Options = {}
    if len(labels) == 2:
        shares, positive = (counts / len(truth)).tolist(), spec.positive
        if (
            positive is None
            and predecessor
            and (positive := predecessor.risky(labels, shares, target, is_libsvm))
        ):
            inherited["positive"] = positive
        place = (
            choose_positive(labels, shares, target, is_libsvm)
            if positive is None
            else find_label(positive, labels, "--positive")
        )
        if place == 0:
            truth, labels = 1 - truth, labels[::-1]
    if (
        predecessor
        and {"increasing", "decreasing"} & survey.inherited.keys()
        and predecessor.is_turned_round(labels, target)
    ):
        raise InputError(
            f'The risky label is now "{labels[1]}", which would turn the inherited directions round.'
        )
    inherited |= predecessor.deciding(spec, labels, target) if predecessor else {}
    examples = Examples({}, truth, weights[rows], labels)
    examples.class_weights(spec.class_weight)  # Refuses a label that is not there.
    outline = outline.take(from_numpy(rows)) if len(rows) < len(weights) else outline
    folds, notes = _fold(outline, examples, spec, survey)
    texts = outline.select([protected_column(at) for at in range(len(survey.protected))])
    cells = Cells.of_texts(texts.rename_columns(list(survey.protected)), layout, "The file").with_missing(
        spec.missing
    )
    protected = {name: choose_groups(cells, name) for name in survey.protected}
    _check_references(spec.reference, survey.inherited.get("reference", {}), protected)
    return Assembly(
        with_options(spec, inherited), inherited, examples, folds, notes, protected, _describe(folds, spec)
    )


def _check_references(
    references: Mapping[str, str], inherited: Mapping[str, str], protected: Mapping[str, Categories]
) -> None:
    """An inherited reference may name a group that this file lacks, which costs a note and not the job."""
    groups = {column_key(name): column.names for name, column in protected.items()}
    for column, wanted in references.items():
        if column in inherited:
            continue
        if column_key(column) not in groups:
            raise UsageError(f'--reference names "{column}", so it needs --protected with that column.')
        require_group(column, wanted, groups[column_key(column)])


def _describe(folds: Folds, spec: FitSpec) -> str:
    kept_together = f", each {spec.group or spec.id} in one" if folds.groups is not None else ""
    how = f"forward in {spec.time}" if folds.forward else "at random"
    return f"{len(folds):,} folds {how}{kept_together}"


def _fold(outline: pa.Table, examples: Examples, spec: FitSpec, survey: Survey) -> tuple[Folds, list[str]]:
    groups, notes = None, []
    if spec.group is not None:
        groups = _as_cells(outline).categories(BORROWER, survey.group_names).codes
    elif BORROWER in outline.column_names and (groups := _repeated_ids(outline)) is not None:
        notes.append(f'Some rows share their "{spec.id}", so validation keeps each one\'s rows together.')
    times = to_numpy(single_array(outline[TIME]), np.float64) if spec.time else None
    tested = (
        None if times is None or spec.test_from is None else _tested(times, spec.test_from, examples, survey)
    )
    rows = slice(None) if tested is None else ~tested
    its_groups = None if groups is None else groups[rows]
    its_times = None if times is None else times[rows]
    rng = np.random.default_rng(spec.seed)
    folds, fewer = make_folds(examples.truth[rows], examples.labels, spec.cv, rng, its_groups, its_times)
    return folds if tested is None else folds.with_test(tested, groups), notes + fewer


def _tested(times: Floats, since: str, examples: Examples, survey: Survey) -> Mask:
    if survey.time_is_dated:
        starts = set(dates.readings(since.strip()).values())
    else:
        starts = set(numbers.readings(since.strip()).values())
    if len(starts) != 1:
        example = (
            "a date such as 2018-10-01" if survey.time_is_dated else "a number, as the --time column holds"
        )
        raise UsageError(f'--test-from takes {example}, and not "{since}".')
    tested = times >= starts.pop()
    if not tested.any() or tested.all():
        raise InputError(f"No row is {'before' if tested.any() else 'as late as'} --test-from {since}.")
    if not (counts := np.bincount(examples.truth[~tested], minlength=len(examples.labels))).all():
        raise InputError(f'No row before --test-from {since} is "{examples.labels[int(counts.argmin())]}".')
    if not count_telling(examples.truth[tested]):
        raise InputError(
            f"The rows from --test-from {since} on all have one label, so they can test nothing."
        )
    return tested


def _repeated_ids(outline: pa.Table) -> Ints | None:
    """A code for each id, and one of its own for each row that has none. None if no id repeats."""
    ids = single_array(outline[BORROWER]).dictionary_encode()
    codes = to_numpy(ids.indices, np.int32)
    blank = to_mask(pc.is_in(pc.utf8_lower(ids.dictionary), strings(sorted(MISSING_MARKERS))))
    if len(blank) - blank.sum() == np.count_nonzero(~blank[codes]):
        return None
    return np.where(blank[codes], len(blank) + np.arange(len(codes)), codes)


def _as_cells(outline: pa.Table) -> Cells:
    return Cells(outline, Layout(format="csv", columns=outline.column_names), "The outline")
