"""What a task asks of lookup tables: the rows to fit, and what to predict for them."""

from dataclasses import replace

import numpy as np

from svmq.core.compute.threads import Crew
from svmq.core.parts.tables.binned import BinnedShards
from svmq.core.parts.tables.fitted_rows import FittedRows
from svmq.core.parts.tables.responses import OneClass, OneNumber, Response
from svmq.core.parts.tables.settings import TableSettings
from svmq.core.parts.trainer import FitTask


def rows_of(task: FitTask[TableSettings], binned: BinnedShards, crew: Crew) -> tuple[FittedRows, FittedRows]:
    """Give the task's training rows twice: with any named class weights, and without them."""
    outline, folds, rule = task.rows.outline, task.rows.folds, task.spec.class_weight
    used, evenly = folds.is_training(task.fold), np.ones(max(1, len(task.labels)))
    plain = FittedRows(binned, used, outline.truth, outline.weights, evenly, folds.groups, crew)
    return replace(plain, class_weights=outline.class_weights(rule)) if isinstance(
        rule, dict
    ) else plain, plain


def response_of(task: FitTask[TableSettings], rows: FittedRows, label: int) -> Response:
    settings = task.settings[0]
    numbers, link = task.rows.outline.numbers, task.target.link(settings.link())
    return (
        OneClass(rows, label, settings.loss)
        if numbers is None or link is None
        else OneNumber(rows, numbers, link)
    )
