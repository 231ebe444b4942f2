"""Scoring the cells of a file or a request. A bad row is rejected alone."""

from dataclasses import dataclass

import numpy as np

from svmq.core.arrays import Mask
from svmq.core.features import CategoryFeature, Feature, NumberFeature
from svmq.core.model import Model, Reasons, Scores
from svmq.core.specs import Explained
from svmq.core.table import Table
from svmq.store.formats.cells import Cells
from svmq.store.rows import sparse
from svmq.store.rows.remarks import Remarks


@dataclass(frozen=True)
class ScoredRows:
    """`table` and `scores` cover every row, but mean something only where `accepted`."""

    table: Table
    scores: Scores
    remarks: Remarks
    accepted: Mask
    reasons: Reasons | None


def score_cells(model: Model, cells: Cells, threads: int = 1, explain: Explained | None = None) -> ScoredRows:
    remarks = Remarks(cells)
    table = read_features(remarks, model.record.encoder.features)
    scores = model.score(table, threads)
    remarks.reject(scores.overflowed, "a value is so large that the score overflows")
    accepted, reasons = remarks.accepted(), None
    if explain is not None:
        wanted = accepted & (scores.predicted == 1) if explain == "positive" else accepted
        reasons = model.explain(table, scores.predicted, wanted, threads)
    return ScoredRows(table, scores, remarks, accepted, reasons)


def read_features(remarks: Remarks, features: tuple[Feature, ...]) -> Table:
    """The model's columns, matched by name. Raises InputError if one is absent or doubled."""
    cells = remarks.cells
    if cells.layout.format == "libsvm" and (indices := sparse.numbered_range([f.name for f in features])):
        return sparse.as_columns(cells.sparse(sparse.FEATURES_COLUMN), indices)
    table: Table = {}
    all_missing = np.ones(len(cells), bool)
    surprising = False
    for feature in features:
        name = feature.name
        if isinstance(feature, NumberFeature):
            table[name] = numbers = remarks.read_numbers(name)
            missing = np.isnan(numbers.values)
        elif isinstance(feature, CategoryFeature):
            table[name] = categories = cells.categories(name)
            missing = categories.codes < 0
            unseen = feature.encode(categories) == feature.unseen_code
            remarks.warn_of_cells(unseen, name, "was not seen in training")
        else:
            table[name] = cells.sparse(name)
            all_missing[:] = False
            continue
        all_missing &= missing
        if not feature.flags_missing:
            surprising = True
            remarks.warn(missing, f'column "{name}": the value is missing, which it never was in training')
    if surprising:
        remarks.reject(all_missing, "every column that the model uses is empty")
    return table
