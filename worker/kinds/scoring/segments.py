"""Per-segment (`--by`) counts for a scoring job. They are counted in each shard and then summed."""

import numpy as np

from svmq.core.arrays import Array
from svmq.core.data.names import MISSING, name_key
from svmq.core.data.table import take_rows
from svmq.core.evidence.segments import compare_segments, largest_first, named_places, tally
from svmq.core.model.model import Model
from svmq.core.specs.segments import Segment
from svmq.store.rows.scored import ScoredRows
from svmq.store.rows.segments import read_segments, refuse_too_many_segments

# In a shard's counts, the arrays whose names have this prefix have one row per segment.
_PREFIX = "segment "
_TALLIES = f"{_PREFIX}tallies"


def count_segments(scored: ScoredRows, model: Model, column: str) -> tuple[list[str], dict[str, Array]]:
    """Return a shard's segments, and the counts of each. Their sums are there too, as the shard's own."""
    rows, scores = np.flatnonzero(scored.accepted), scored.scores
    values, places = named_places(read_segments(scored.remarks.cells, column).take(rows))
    risks = scores.numbers if scores.probabilities is None else scores.probabilities[:, 1]
    risks = None if risks is None else risks[rows]

    def count(some: Array) -> dict[str, Array]:
        return model.reference.count(
            model.predictor.features, take_rows(scored.table, some), scores.margins[some]
        )

    counted, none = [count(rows[places == at]) for at in range(len(values))], count(rows[:0])
    counts: dict[str, Array] = {
        _TALLIES: tally(places, len(values), np.ones(len(rows)), risks, scores.predicted[rows])
    }
    for name in none:
        by_segment = np.array([each[name] for each in counted], np.int64).reshape(-1, *none[name].shape)
        counts |= {_PREFIX + name: by_segment, name: by_segment.sum(axis=0)}
    return values, counts


def aligned_segments(
    column: str, spellings: list[str], values: list[str], more: dict[str, Array], counts: dict[str, Array]
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Return a shard's counts and the running totals, both with one row for each of the `spellings`.

    The shard's `values` that are new are first appended to `spellings`, in place.
    """
    places = {name_key(spelling): at for at, spelling in enumerate(spellings)}
    for value in values:
        if places.setdefault(name_key(value), len(spellings)) == len(spellings):
            spellings.append(value)
    refuse_too_many_segments(column, len(set(spellings) - {MISSING}))

    def spread(arrays: dict[str, Array], rows: list[int] | None) -> dict[str, Array]:
        out = dict(arrays)
        for name in (name for name in arrays if name.startswith(_PREFIX)):
            out[name] = np.zeros((len(spellings), *arrays[name].shape[1:]), arrays[name].dtype)
            np.add.at(
                out[name],
                np.array(range(len(arrays[name])) if rows is None else rows, np.int64),
                arrays[name],
            )
        return out

    return spread(more, [places[name_key(value)] for value in values]), spread(counts, None)


def total_segments(
    column: str, values: list[str], counts: dict[str, Array], model: Model, wanted: str | None = None
) -> list[Segment]:
    card, features = model.card, model.predictor.features
    segments = compare_segments(
        column, values, counts[_TALLIES], len(card.labels), card.policy.calibration is not None, wanted
    )
    its = {name.removeprefix(_PREFIX): array for name, array in counts.items() if name.startswith(_PREFIX)}
    drifts = [
        model.reference.drift(features, {name: its[name][at] for name in its}) for at in range(len(values))
    ]
    return largest_first(
        [each.model_copy(update={"drift": drift}) for each, drift in zip(segments, drifts, strict=True)]
    )
