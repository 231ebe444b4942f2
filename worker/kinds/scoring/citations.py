"""Counting how often a run's reasons cite a column that is named for a protected characteristic."""

from collections.abc import Mapping

import numpy as np

from svmq.core.arrays import Array
from svmq.core.model.card import ModelCard
from svmq.core.model.reasons import Reasons
from svmq.core.model.sensitive import characteristic_of, citation_cautions

_CITING, _EXPLAINED = "rows citing", "rows with reasons"


def count_citations(reasons: Reasons | None, card: ModelCard) -> dict[str, Array]:
    """Count the citations in one shard. The counts add up over the shards."""
    if reasons is None or not (columns := _watched(card)):
        return {}
    return {
        _CITING: np.array([(reasons.positions == reasons.columns.index(name)).sum() for name in columns]),
        _EXPLAINED: np.array([(reasons.positions[:, 0] >= 0).sum()]),
    }


def citation_notes(counts: Mapping[str, Array], card: ModelCard) -> list[str]:
    if _CITING not in counts:
        return []
    cited = dict(zip(_watched(card), counts[_CITING].tolist(), strict=True))
    return citation_cautions(cited, int(counts[_EXPLAINED][0]))


def _watched(card: ModelCard) -> list[str]:
    return [name for name, kind in card.columns.items() if kind != "sparse" and characteristic_of(name)]
