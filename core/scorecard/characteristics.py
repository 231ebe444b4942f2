"""Characteristic analysis: each bin's rows, bad rate, weight of evidence, information value and points."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from svmq.core.arrays import Floats, Mask, sum_by
from svmq.core.data.examples import Examples
from svmq.core.data.features import NumberFeature
from svmq.core.evidence.woe import weigh_evidence
from svmq.core.model.card import ModelCard
from svmq.core.model.predictor import Predictor
from svmq.core.parts.tables.binned import BinnedShards
from svmq.core.scorecard.contents import list_contents
from svmq.core.scorecard.points import points_under
from svmq.core.specs.bin_rules import BinRule
from svmq.core.specs.scorecards import Characteristic

_ROWS_AT_ONCE = 250_000


def analyse(binned: BinnedShards, outline: Examples, used: Mask) -> list[Characteristic]:
    """Describe every bin on the rows that are `used`. `with_points` fills in the points."""
    binner = binned.binner
    counts, weights = ([np.zeros(2 * shape.size) for shape in binner.shapes] for _ in range(2))
    for first in range(0, len(used), _ROWS_AT_ONCE):
        rows = first + np.flatnonzero(used[first : first + _ROWS_AT_ONCE])
        truth, its_weights = outline.truth[rows].astype(np.int64), outline.weights[rows]
        for bins, count, weight in zip(binned.take(rows), counts, weights, strict=True):
            slots = 2 * bins.astype(np.int64) + truth
            count += np.bincount(slots, minlength=len(count))
            weight += sum_by(slots, its_weights, len(weight))
    return [
        each
        for column, (count, weight) in enumerate(zip(counts, weights, strict=True))
        for each in _describe(list_contents(binner, column), count.reshape(-1, 2), weight.reshape(-1, 2))
    ]


def _describe(
    contents: Sequence[Sequence[BinRule]], counts: Floats, weights: Floats
) -> Iterator[Characteristic]:
    """`counts` and `weights` have a row for each bin, with its goods and its bads."""
    evidence = weigh_evidence(weights, weights.sum(axis=0) / counts.sum(axis=0))
    for rules, count, weight, woe, iv in zip(contents, counts, weights, *evidence, strict=True):
        rows = int(count.sum())
        yield Characteristic(
            **_name(rules),
            rows=rows,
            share=min(1.0, weight.sum() / weights.sum()),
            bad_rate=weight[1] / weight.sum() if rows else None,
            woe=woe if rows else None,
            iv=iv if rows else 0.0,
            points=0,
        )


def _name(rules: Sequence[BinRule]) -> dict[str, Any]:
    """Say which values a bin holds. Its range, if it has one, is its first rule."""
    return {
        "column": rules[0].column,
        "bin": ", ".join(rule.name for rule in rules),
        "has_range": rules[0].value is None,
        "above": rules[0].above,
        "up_to": rules[0].up_to,
        "values": tuple(rule.value for rule in rules if rule.value is not None),
    }


def with_points(card: ModelCard, predictor: Predictor) -> ModelCard:
    """Write the predictor's bins and points on the card. Raises ValueError unless the points are whole."""
    scale, predictor = points_under(card.policy, predictor)
    (tables,), binner = predictor.tables, predictor.binner
    if not scale.are_whole(tables):
        raise ValueError("Its points are not whole")
    whole, points = scale.of_values(tables).round(), []
    for column, feature in enumerate(binner.features):
        own = tables.scheme.table(whole, column).tolist()
        if isinstance(feature, NumberFeature) and not feature.flags_missing:  # A gap counts as the median.
            median = np.searchsorted(binner.cuts[feature.name].edges, feature.fill)
            own[binner.merged(feature.name)[-1]] = own[median]
        points += own
    contents = [rules for column in range(len(binner.features)) for rules in list_contents(binner, column)]
    characteristics = tuple(
        each.model_copy(update=_name(rules) | {"points": int(its)})
        for each, rules, its in zip(card.characteristics, contents, points, strict=True)
    )
    return card.model_copy(
        update={"characteristics": characteristics, "base_points": round(scale.of_bias(tables))}
    )
