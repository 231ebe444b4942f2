"""Scoring the cells of a file or a request. A row that cannot be scored does not stop the others."""

from dataclasses import dataclass

import numpy as np

from svmq.core.arrays import Mask
from svmq.core.data.features import CategoryFeature, NumberFeature
from svmq.core.data.table import Categories, Table, find_gaps
from svmq.core.model.model import Model
from svmq.core.model.policy import Scores
from svmq.core.model.reasons import Reasons
from svmq.core.monitoring.drift import as_numbers
from svmq.core.specs.jobs import Explained
from svmq.store.formats.cells.cells import Cells
from svmq.store.rows import sparse
from svmq.store.rows.remarks import Remarks

# Rare and unseen categories get the same warning. Otherwise a caller could test whether a single customer in
# the training data had a given value.
_UNSEEN = "was not seen in training, or was too rare to learn"
_FAR_OUTSIDE = "the value is far outside the training range"


@dataclass(frozen=True)
class ScoredRows:
    """The result of scoring. `table` and `scores` cover every row, but are valid only where `accepted`."""

    table: Table
    scores: Scores
    remarks: Remarks
    accepted: Mask
    reasons: Reasons | None


def score_cells(model: Model, cells: Cells, threads: int = 1, explain: Explained | None = None) -> ScoredRows:
    remarks = Remarks(cells.with_missing(model.card.missing) if model.card.missing else cells)
    table = read_features(remarks, model)
    _note_unfamiliar(remarks, table, model)
    scores = model.score(table, threads)
    remarks.reject(scores.overflowed, "a value is so large that the score overflows")
    accepted, reasons = remarks.accepted(), None
    if explain is not None:
        reasons = model.explain(table, scores, accepted, explain, threads)
        for note, rows in reasons.notes().items():
            remarks.warn(rows, note)
    return ScoredRows(table, scores, remarks, accepted, reasons)


def read_features(remarks: Remarks, model: Model) -> Table:
    """Read the model's columns, matched by name. Raises InputError if any is absent or doubled."""
    cells, features = remarks.cells, model.predictor.features
    names = [feature.name for feature in features]
    if cells.layout.format == "libsvm" and (indices := sparse.numbered_range(names)):
        return sparse.as_columns(cells.sparse(sparse.FEATURES_COLUMN), indices)
    cells.require_apart(names)
    table: Table = {}
    for feature in features:
        if isinstance(feature, NumberFeature):
            flag = feature.name in model.reference.flags
            table[feature.name] = remarks.read_numbers(feature.name, flag, feature.words)
        elif isinstance(feature, CategoryFeature):
            table[feature.name] = cells.categories(feature.name, feature.codes)
        else:
            table[feature.name] = cells.sparse(feature.name)
    return table


def _note_unfamiliar(remarks: Remarks, table: Table, model: Model) -> None:
    all_missing, surprising = np.ones(len(remarks.cells), bool), False
    for feature in model.predictor.features:
        name, column, familiar = feature.name, table[feature.name], model.reference.familiar[feature.name]
        if isinstance(feature, CategoryFeature) and isinstance(column, Categories):
            missing = column.codes < 0
            remarks.warn_of_cells(feature.encode(column) == feature.unseen_code, name, _UNSEEN)
        else:
            values, missing = as_numbers(column), find_gaps(column)
            if familiar.possible is not None:
                remarks.warn_of_column(familiar.possible.excludes(values), name, _FAR_OUTSIDE)
        all_missing &= missing
        surprising |= not familiar.gap_share
        if not familiar.expects_gaps:
            how_often = "seldom" if familiar.gap_share else "never"
            remarks.warn_of_column(
                missing, name, f"the value is missing, which it {how_often} was in training"
            )
    if surprising:
        remarks.reject(all_missing, "every column that the model uses is empty")
