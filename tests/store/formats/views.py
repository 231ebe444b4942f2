"""Cells as plain lists, for comparing."""

import math

from svmq.core.model.card import ModelCard
from svmq.store.rows.requests import align, as_cells


def request_cells(records, columns=("amount",), kind="number"):
    card = ModelCard.model_construct(columns=dict.fromkeys(columns, kind), missing=())
    return as_cells([align(record, card) for record in records], card)


def texts(cells, column):
    return cells.text(column).to_pylist()


def values(cells, column):
    """Numbers, with None for a missing cell and "bad" for one that is no number."""
    numbers, bad = cells.numbers(column)
    pairs = zip(numbers.values.tolist(), bad, strict=True)
    return ["bad" if is_bad else None if math.isnan(value) else value for value, is_bad in pairs]


def rows(cells):
    return [list(row) for row in zip(*(texts(cells, name) for name in cells.layout.columns), strict=True)]
