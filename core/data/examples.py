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
_ROWS_AT_ONCE = 1_000_000  # Summing by class makes a copy of 16 bytes a row.


@dataclass(frozen=True)
class Examples:
    """Features, labels and weights. `truth` indexes `labels`. With two labels, the second is positive.

    A regression has `numbers`, in the target's own unit, and no labels. Its `truth` is 0 in every row, so
    that a sample by class is an even one.
    """

    table: Table
    truth: Ints
    weights: Floats
    labels: tuple[str, ...]
    numbers: Floats | None = None

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def is_sparse(self) -> bool:
        return any(isinstance(column, SparseRows) for column in self.table.values())

    @property
    def risky(self) -> Mask:
        """Mark the rows of the positive class, or those whose number is above the mean."""
        if self.numbers is None:
            return np.asarray(self.truth == 1)
        return np.asarray(self.numbers > np.average(self.numbers, weights=self.weights))

    def take(self, rows: Ints) -> Self:
        truth = self.truth[rows].astype(np.int64, copy=False)  # A large outline keeps them in single bytes.
        numbers = None if self.numbers is None else self.numbers[rows]
        return type(self)(take_rows(self.table, rows), truth, self.weights[rows], self.labels, numbers)

    def encoded(self, scale: Scale) -> tuple[Encoder, Encoded]:
        """Fit preprocessing on these rows alone, and return it with the encoded rows."""
        encoder = Encoder.fit(self.table, self.weights, scale)
        return encoder, encoder.encode(self.table)

    def class_weights(self, rule: ClassWeight) -> Floats:
        if not self.labels:
            return np.ones(1)
        if rule == "balanced":
            blocks = (slice(first, first + _ROWS_AT_ONCE) for first in range(0, len(self), _ROWS_AT_ONCE))
            totals = np.sum([sum_by(self.truth[at], self.weights[at], len(self.labels)) for at in blocks], 0)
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


def output_classes(labels: tuple[str, ...]) -> list[int]:
    """List the classes that are each fitted against the rest. Two classes, or a number, need only one fit."""
    return [1] if len(labels) == 2 else list(range(max(1, len(labels))))
