"""The rows that a model learns from."""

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
    """`truth` holds positions in `labels`. Of two labels, the second is the positive one."""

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
        """Preprocessing fitted on these rows alone, and the rows as it leaves them."""
        encoder = Encoder.fit(self.table, self.weights, scale)
        return encoder, encoder.encode(self.table)

    def class_weights(self, rule: ClassWeight) -> Floats:
        if rule == "balanced":
            totals = np.bincount(self.truth, self.weights, len(self.labels))
            return np.asarray(totals.sum() / (len(self.labels) * totals))
        weights = np.ones(len(self.labels))
        if isinstance(rule, dict):
            for label, weight in rule.items():
                weights[find_label(label, self.labels, "--class-weight")] = weight
        return weights


def are_counts(mean_weight: float) -> bool:
    """Weights near 1 count rows. The unit of an exposure or a share says nothing of the evidence."""
    return 1 / LARGEST_MEAN_COUNT <= mean_weight <= LARGEST_MEAN_COUNT


def worth_of_a_weight(weights: Floats, positive: Mask) -> float:
    """The rows' worth of evidence in one unit of weight. Small whole numbers count rows.

    Otherwise it is what the weights claim to know of the risky share, over how much they let that vary.
    """
    if are_counts(float(weights.mean())) and (weights == np.rint(weights)).all():
        return 1.0
    largest, classes = float(weights.max()), positive.view(np.uint8)
    (safe, risky), squares = (sum_by(classes, (weights / largest) ** power, 2) for power in (1, 2))
    return float(safe * risky * (safe + risky) / (squares @ [risky**2, safe**2]) / largest)


def output_classes(labels: tuple[str, ...]) -> list[int]:
    """The classes that get a machine of their own against the rest. Two classes need only one."""
    return [1] if len(labels) == 2 else list(range(len(labels)))
