"""Matching a model's labels, which are text, with the caller's own values."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from svmq.core.arrays import Array
from svmq.core.data.labels import match_labels
from svmq.core.model.card import ModelCard
from svmq.store.formats.cells.cells import Cells

_WHOLE_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})(\.0+)?")


def values_in(y: Any, cells: Cells, card: ModelCard) -> Array:
    """Give the value that `y` has for each of the card's labels. The `cells` include `y` as the target."""
    places = match_labels(cells.labels(card.target), card.labels)
    first_rows = [int(np.argmax(places == place)) for place in range(len(card.labels))]
    return np.asarray(_safe_indexing(y, first_rows))


def values_spelled(labels: Sequence[str]) -> Array:
    """Parse text labels as a CSV reader would: as integers, as booleans, or else as strings."""
    if all(_WHOLE_NUMBER.fullmatch(label) for label in labels):
        return np.array([int(label.partition(".")[0]) for label in labels])
    if {label.lower() for label in labels} == {"true", "false"}:
        return np.array([label.lower() == "true" for label in labels])
    return np.array(labels, object)
