"""Deciding from a sample of rows how to read a training file, so that all its shards are read alike."""

import numpy as np

from svmq.core.data.labels import class_spellings
from svmq.core.data.levels import FEWEST_ROWS_OF_A_LEVEL
from svmq.core.errors import InputError, UsageError
from svmq.core.model.approved import inherit_approved
from svmq.core.model.inheritance import Predecessor, with_options
from svmq.core.scorecard.options import (
    refuse_other_roles,
    special_in_bins,
    split_columns,
    with_kinds_of_bins,
)
from svmq.core.specs.bin_rules import rules_by_column
from svmq.core.specs.jobs import FitSpec
from svmq.core.training.survey import Counted, Survey, naming_inheritance
from svmq.store.formats.cells.cells import Cells
from svmq.store.rows.benchmarks import find_benchmark
from svmq.store.rows.counted import find_counts
from svmq.store.rows.remarks import Remarks
from svmq.store.rows.sparse import LABEL_COLUMN
from svmq.store.rows.training.columns import ChosenColumns, choose_columns, markers_that_are_names


def check_start(cells: Cells, spec: FitSpec) -> str:
    """Refuse what the header and a few rows already show to be wrong, and give the target's column."""
    if spec.target is None and cells.layout.format != "libsvm":
        raise UsageError(f"Name the column of {cells.name} to predict with --target.")
    roles = (spec.target, spec.id, spec.weight, spec.group, spec.time, spec.benchmark)
    cells.require([*roles, *spec.ignore, *spec.categorical, *spec.numeric, *spec.amounts, *spec.protected])
    spec = _with_columns_split(spec, cells)
    cells.require([*spec.only, *rules_by_column(spec.bins)])
    target = cells.find(spec.target or LABEL_COLUMN)
    if spec.task == "regression":
        read, bad = cells.numbers(target)
        if bad.any() and np.isnan(read.values).all():
            raise InputError(f'The target "{target}" holds words, and --task regression predicts a number.')
    elif not spec.labels:
        class_spellings(cells.labels(target).take(Remarks(cells).accepted().nonzero()[0]), target)
    return target


def survey_sample(cells: Cells, spec: FitSpec, predecessor: Predecessor | None, threads: int = 1) -> Survey:
    target = check_start(cells, with_options(spec, predecessor.forming(spec)) if predecessor else spec)
    spec = _with_columns_split(spec, cells)
    inherited = predecessor.reading(spec, target, cells.has) if predecessor else {}
    spec = with_options(spec, inherited)
    special = special_in_bins(spec)
    approved = inherit_approved(predecessor, spec, target, cells.has)
    spec, inherited = (
        with_options(spec, approved.options | {"special": special}),
        inherited | approved.options,
    )
    with naming_inheritance(predecessor, inherited):
        refuse_other_roles(spec, target)
        chosen = choose_columns(cells.with_missing(spec.missing), with_kinds_of_bins(spec), target, threads)
        benchmark = find_benchmark(
            cells.with_missing(spec.missing), spec.benchmark, target, spec.special, spec.task == "regression"
        )
    if spec.test_from and not spec.time:
        raise UsageError("--test-from needs --time, the column that says when each row is from.")
    if chosen.markers:
        chosen.notes.append("The codes .a to .z, as SAS and Stata write them, were read as missing values.")
    counted = None if spec.task == "regression" else find_counts(cells, target, spec.weight, chosen.features)
    if counted:
        _look_again_at_words(cells.with_missing(spec.missing), spec, target, counted, chosen)
        chosen.notes.append(counted.note())
    columns = [name for name in map(cells.find, approved.columns) if name in chosen.features]
    return Survey(
        target=target,
        id_column=spec.id and cells.find(spec.id),
        weight_column=spec.weight and cells.find(spec.weight),
        features=chosen.features,
        group_names=markers_that_are_names(cells, spec.group) if spec.group else (),
        time_is_dated=spec.time is not None and cells.looks_like_dates(spec.time),
        counted=counted,
        protected=list(dict.fromkeys(map(cells.find, spec.protected))),
        benchmark=benchmark,
        options=inherited
        | {"missing": [*inherited.get("missing", ()), *chosen.markers]}
        | ({"special": inherited.get("special", {}) | special} if special else {}),
        inherited=inherited | ({"columns": columns} if columns else {}),
        notes=[
            *cells.layout.notes,
            *chosen.notes,
            *(predecessor.unmet(spec, cells.has) if predecessor else ()),
            *approved.notes,
        ],
    )


def _with_columns_split(spec: FitSpec, cells: Cells) -> FitSpec:
    return spec.model_copy(update={"only": split_columns(spec.only, cells.has)}) if spec.only else spec


def _look_again_at_words(
    cells: Cells, spec: FitSpec, target: str, counted: Counted, chosen: ChosenColumns
) -> None:
    """Choose the special words again, counting loans instead of rows.

    A word that appears in only two rows of an aggregated table may stand for thousands of loans.
    """
    counts = np.nan_to_num(cells.without_own_markers().numbers(counted.column)[0].values)
    copies = np.ceil(counts / counted.per_row).clip(0, FEWEST_ROWS_OF_A_LEVEL)
    spread = cells.take(np.repeat(np.arange(len(cells)), copies.astype(np.int64)))
    # With rows repeated, an id would look like a category, so each column keeps the type it already has.
    kinds = {name: column.kind for name, column in chosen.features.items()}
    settled = {
        "ignore": [name for name in cells.layout.columns if name not in kinds],
        "numeric": [name for name, kind in kinds.items() if kind == "number"],
        "categorical": [name for name, kind in kinds.items() if kind != "number"],
    }
    again = choose_columns(spread, spec.model_copy(update=settled), target)
    for name, column in again.features.items():
        chosen.features[name] = column.model_copy(update={"kind": kinds[name]})
    chosen.notes += [note for note in again.notes if note not in chosen.notes]
