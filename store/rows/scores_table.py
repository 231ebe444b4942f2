"""The columns of a scores file."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.arrays import Array, Mask
from svmq.core.data.table import name_key
from svmq.core.errors import UsageError
from svmq.core.model.model import REASONS, ModelCard
from svmq.store.formats.buffers import from_numpy, strings
from svmq.store.rows.scored import ScoredRows


def refuse_reserved(kept: Sequence[str], card: ModelCard) -> None:
    numbered = (f"{stem}_{place + 1}" for stem in ("reason", "contribution") for place in range(REASONS))
    probabilities = (f"p_{label}" for label in card.labels)
    reserved = (
        "row",
        "status",
        "note",
        "prediction",
        "margin",
        "points",
        "model_version",
        *numbered,
        *probabilities,
    )
    for name in kept:
        if name_key(name) in map(name_key, reserved):
            raise UsageError(f'Column "{name}" cannot be kept, as the scores file has its own: rename it.')


def scores_table(
    scored: ScoredRows, card: ModelCard, version: int, first_row: int, kept: Sequence[str]
) -> pa.Table:
    """One row for each input row. A rejected row has no prediction of any kind."""
    cells, scores, accepted = scored.remarks.cells, scored.scores, scored.accepted
    notes = scored.remarks.notes()
    note_of_row = np.full(len(cells), -1)
    note_of_row[list(notes)] = np.arange(len(notes))
    columns = {"row": from_numpy(np.arange(first_row, first_row + len(cells)) + 1)}
    columns |= {name: cells.text(name) for name in kept}
    columns["status"] = strings(["rejected", "scored"]).take(from_numpy(accepted.astype(np.int8)))
    columns["note"] = strings(list(notes.values())).take(_where(note_of_row >= 0, note_of_row))
    columns["prediction"] = strings(card.labels).take(_where(accepted, scores.predicted))
    if scores.probabilities is not None:
        for label, values in zip(card.labels, scores.probabilities.T, strict=True):
            columns[f"p_{label}"] = _where(accepted, values)
    if card.positive is not None:
        columns["margin"] = _where(accepted, scores.margins[:, 0])
    if scores.points is not None:
        columns["points"] = _where(accepted, scores.points)
    if (reasons := scored.reasons) is not None:
        names, given = strings(reasons.columns), reasons.positions >= 0
        for rank in range(REASONS):
            columns[f"reason_{rank + 1}"] = names.take(_where(given[:, rank], reasons.positions[:, rank]))
        for rank in range(REASONS):
            columns[f"contribution_{rank + 1}"] = _where(given[:, rank], reasons.contributions[:, rank])
    columns["model_version"] = from_numpy(np.full(len(cells), version))
    return pa.Table.from_arrays(list(columns.values()), names=list(columns))


def _where(known: Mask, values: Array) -> pa.Array:
    """The values, with nulls elsewhere."""
    array = from_numpy(values)
    return array if known.all() else pc.if_else(from_numpy(known), array, pa.nulls(len(array), array.type))
