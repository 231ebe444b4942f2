"""Writing scored rows as the columns of a scores file, and as online predictions."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.arrays import Array, Mask
from svmq.core.data.names import name_key
from svmq.core.errors import UsageError
from svmq.core.model.card import ModelCard
from svmq.core.model.model import Model
from svmq.core.model.policy import FIGURES
from svmq.core.model.reasons import Reasons
from svmq.core.records import Json
from svmq.core.specs.score_columns import REASON_COLUMNS, REASONS
from svmq.store.formats.buffers import from_numpy, strings
from svmq.store.rows.scored import ScoredRows

_STATUSES = ("rejected", "scored")


def refuse_reserved(kept: Sequence[str], card: ModelCard) -> None:
    own = ("row", "status", "note", "prediction", "model_version")
    reasons = REASON_COLUMNS if card.policy.reason_codes else REASON_COLUMNS[: 2 * REASONS]
    reserved = (
        *own,
        *_probability_columns(card),
        *FIGURES,
        *reasons,
        *(["grade"] if card.policy.grades else []),
    )
    for name in kept:
        if name_key(name) in map(name_key, reserved):
            raise UsageError(f'Column "{name}" cannot be kept, as the scores file has its own: rename it.')


def scores_table(
    scored: ScoredRows, card: ModelCard, version: int, first_row: int, kept: Sequence[str]
) -> pa.Table:
    """Give one row for each input row. A row that could not be scored has no prediction of any kind."""
    cells, scores, accepted = scored.remarks.cells, scored.scores, scored.accepted
    columns = {"row": from_numpy(np.arange(first_row, first_row + len(cells)) + 1)}
    columns |= {name: cells.text(name) for name in kept}
    columns["status"] = strings(_STATUSES).take(from_numpy(accepted.astype(np.int8)))
    columns["note"] = scored.remarks.notes()
    columns["prediction"] = (
        strings(card.labels).take(_where(accepted, scores.predicted))
        if scores.numbers is None
        else _where(accepted, scores.numbers)
    )
    if scores.probabilities is not None:
        for name, values in zip(_probability_columns(card), scores.probabilities.T, strict=True):
            columns[name] = _where(accepted, values)
    columns |= {name: _where(accepted, values) for name, values in scores.figures().items()}
    if scores.grades is not None:
        columns["grade"] = strings([each.grade for each in card.policy.grades]).take(
            _where(accepted, scores.grades)
        )
    if (reasons := scored.reasons) is not None:
        names, given = strings(reasons.columns), reasons.positions.T >= 0
        named = [names.take(_where(*ranked)) for ranked in zip(given, reasons.positions.T, strict=True)]
        pushes = [_where(*ranked) for ranked in zip(given, reasons.contributions.T, strict=True)]
        columns |= zip(REASON_COLUMNS, named + pushes + _coded(reasons), strict=False)
    columns["model_version"] = from_numpy(np.full(len(cells), version))
    return pa.Table.from_arrays(list(columns.values()), names=list(columns))


def _coded(reasons: Reasons) -> list[pa.Array]:
    """Give the reasons' codes and texts. A reason in the customer's favour has no text."""
    if not (wordings := reasons.wordings):
        return []
    codes = strings([code for code, _ in wordings.pairs])
    texts = strings([text or "" for _, text in wordings.pairs])
    told = (reasons.contributions > 0) & ~wordings.without_text()
    return [
        *(codes.take(_where(places >= 0, places)) for places in wordings.places.T),
        *(texts.take(_where(*ranked)) for ranked in zip(told.T, wordings.places.T, strict=True)),
    ]


def predictions_of(scored: ScoredRows, model: Model, version: int) -> list[Json]:
    scores, notes, labels = scored.scores, scored.remarks.notes().to_pylist(), model.card.labels
    figures = {name: values.tolist() for name, values in scores.figures().items()}
    predicted = [labels[at] for at in scores.predicted] if scores.numbers is None else scores.numbers.tolist()
    predictions = []
    for place, accepted in enumerate(scored.accepted.tolist()):
        prediction: Json = {
            "status": _STATUSES[accepted],
            "note": notes[place],
            "prediction": predicted[place] if accepted else None,
            "model_version": version,
        }
        if accepted:
            if scores.probabilities is not None:
                prediction["probabilities"] = dict(
                    zip(labels, scores.probabilities[place].tolist(), strict=True)
                )
            prediction |= {name: values[place] for name, values in figures.items()}
            if scores.grades is not None:
                prediction["grade"] = model.card.policy.grades[scores.grades[place]].grade
            if scored.reasons is not None:
                prediction["reasons"] = scored.reasons.of_row(place)
                prediction["exact_reasons"] = model.predictor.reasons_are_exact
        predictions.append(prediction)
    return predictions


def _probability_columns(card: ModelCard) -> list[str]:
    return [f"p_{label}" for label in card.labels]


def _where(known: Mask, values: Array) -> pa.Array:
    """Give the values where they are `known`, and nulls elsewhere."""
    array = from_numpy(values)
    return array if known.all() else pc.if_else(from_numpy(known), array, pa.nulls(len(array), array.type))
