"""Summing up a run's predictions: how many rows got each label, or a regression's mean."""

from collections.abc import Mapping

import numpy as np

from svmq.core.arrays import Array, Mask
from svmq.core.model.card import ModelCard
from svmq.core.model.policy import Scores
from svmq.core.records import Json

_PREDICTED = "predicted"


def count_predictions(scores: Scores, accepted: Mask, card: ModelCard) -> dict[str, Array]:
    """Count the predictions of one shard. The counts add up over the shards."""
    if scores.numbers is None:
        return {_PREDICTED: np.bincount(scores.predicted[accepted], minlength=len(card.labels))}
    return {_PREDICTED: scores.numbers[accepted].sum(keepdims=True)}


def total_predictions(counts: Mapping[str, Array], scored: int, card: ModelCard) -> Json:
    """Give the fields of the run's result."""
    totals, link = counts[_PREDICTED].tolist(), card.policy.link
    if link is None:
        return {"predictions": dict(zip(card.labels, totals, strict=True))}
    # Rounding hides the last bits, which depend on where the shards were cut.
    return {
        "predictions": {},
        "mean_prediction": round(totals[0] / scored, link.decimals) if scored else None,
    }
