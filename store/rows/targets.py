"""Reading the outcomes of a model's target."""

import numpy as np

from svmq.core.arrays import Array, Mask
from svmq.core.data.labels import match_labels, quote_some
from svmq.core.specs.link import LARGEST_TARGET
from svmq.store.rows.remarks import Remarks


def read_outcomes(remarks: Remarks, target: str, labels: tuple[str, ...]) -> tuple[Array, Mask]:
    """Give each row's position in the `labels`, or with none its number, and mark the rows that have a value.

    A row whose value cannot be read is rejected.
    """
    if labels:
        classes = remarks.cells.labels(target)
        truth, known = match_labels(classes, labels), classes.codes >= 0
        remarks.reject_cells(known & (truth < 0), target, _none_of(labels))
        return truth, known
    read, bad = remarks.cells.without_own_markers().numbers(target)
    remarks.reject_cells(bad, target, "is not a number")
    remarks.reject_cells(np.abs(read.values) > LARGEST_TARGET, target, "is too large to predict")
    return read.values, bad | ~np.isnan(read.values)


def read_target(remarks: Remarks, target: str, labels: tuple[str, ...] = ()) -> Array:
    """Read the outcomes, and also reject the rows that have none."""
    outcomes, known = read_outcomes(remarks, target, labels)
    if labels:
        remarks.reject_cells(~known, target, _none_of(labels))
    else:
        remarks.reject(~known, f'column "{target}": the value is missing')
    return outcomes


def _none_of(labels: tuple[str, ...]) -> str:
    return f"is none of the model's labels ({quote_some(labels)})"
