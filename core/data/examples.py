"""The rows that a model learns from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask, sum_by
from svmq.core.data.encoded import Encoded
from svmq.core.data.features import Encoder
from svmq.core.data.labels import find_label
from svmq.core.data.table import SparseRows, Table, take_rows
from svmq.core.specs.jobs import ClassWeight, Scale

LARGEST_MEAN_COUNT = 4


@dataclass(frozen=True)
class Examples:
    """Features, labels and weights. `truth` indexes `labels`. With two labels, the second is positive."""

    table: Table
    truth: Ints
    weights: Floats
    labels: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def is_sparse(self) -> bool:
        return any(isinstance(column, SparseRows) for column in self.table.values())

    def take(self, rows: Ints) -> Self:
        return type(self)(take_rows(self.table, rows), self.truth[rows], self.weights[rows], self.labels)

    def encoded(self, scale: Scale) -> tuple[Encoder, Encoded]:
        """Fit preprocessing on these rows alone, and return it with the encoded rows."""
        encoder = Encoder.fit(self.table, self.weights, scale)
        return encoder, encoder.encode(self.table)

    def class_weights(self, rule: ClassWeight) -> Floats:
        if rule == "balanced":
            totals = np.bincount(self.truth, self.weights, len(self.labels))
            return np.asarray(totals.sum() / (len(self.labels) * totals))
        return named_class_weights(rule if isinstance(rule, dict) else {}, self.labels)


def named_class_weights(named: Mapping[str, float], labels: Sequence[str]) -> Floats:
    weights = np.ones(len(labels))
    for label, weight in named.items():
        weights[find_label(label, labels, "--class-weight")] = weight
    return weights


def are_counts(mean_weight: float) -> bool:
    """Return whether the mean weight is near enough to 1 to suggest counts, not exposures or shares."""
    return 1 / LARGEST_MEAN_COUNT <= mean_weight <= LARGEST_MEAN_COUNT


def worth_of_a_weight(weights: Floats, positive: Mask) -> float:
    """Return how many independent rows one unit of weight is worth.

    Small whole weights count rows, so the answer is 1. Otherwise it is the effective sample size for
    estimating the risky share, divided by the total weight.
    """
    if are_counts(float(weights.mean())) and (weights == np.rint(weights)).all():
        return 1.0
    largest, classes = float(weights.max()), positive.view(np.uint8)
    (safe, risky), squares = (sum_by(classes, (weights / largest) ** power, 2) for power in (1, 2))
    return float(safe * risky * (safe + risky) / (squares @ [risky**2, safe**2]) / largest)


def output_classes(labels: tuple[str, ...]) -> list[int]:
    """List the classes that are each fitted against the rest. Two classes need only one fit."""
    return [1] if len(labels) == 2 else list(range(len(labels)))
