"""What a model remembers of its training rows, and how a file's rows compare with that."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.compute.threads import map_on_threads
from svmq.core.data.examples import Examples
from svmq.core.data.features import CategoryFeature, Feature, NumberFeature
from svmq.core.data.folds import Folds, one_split
from svmq.core.data.table import Categories, Column, Table, find_gaps
from svmq.core.monitoring.drift import Histogram, as_numbers, measure_drift
from svmq.core.monitoring.familiarity import Familiar
from svmq.core.monitoring.piles import CountedColumn, find_piles
from svmq.core.records import Record
from svmq.core.specs.segments import DriftReport

# Shards count their rows, and the counts of a file are the sums of its shards'.
Counts = Mapping[str, Array]


class Reference(Record):
    """A model's record of its training distribution. `score` is None if it was not cross-validated."""

    columns: dict[str, Histogram]
    score: Histogram | None
    familiar: dict[str, Familiar]

    @classmethod
    def of(
        cls,
        features: Sequence[Feature],
        examples: Examples,
        folds: Folds,
        score: Histogram | None,
        threads: int = 1,
    ) -> Self:
        table, weights, split = examples.table, examples.weights, one_split(folds)

        def describe(feature: Feature) -> tuple[Histogram, Familiar]:
            column = table[feature.name]
            return Histogram.of_column(feature, column, weights), Familiar.of_column(
                feature, column, weights, split
            )

        described = dict(
            zip((f.name for f in features), map_on_threads(describe, features, threads), strict=True)
        )
        return cls(
            columns={name: histogram for name, (histogram, _) in described.items()},
            score=score,
            familiar={name: familiar for name, (_, familiar) in described.items()},
        )

    @cached_property
    def flags(self) -> frozenset[str]:
        """These are the numeric columns that held only 0 and 1."""
        return frozenset(
            name for name, each in self.columns.items() if each.edges and {*each.edges[1:]} <= {0, 1}
        )

    def count(self, features: Sequence[Feature], table: Table, margins: Floats) -> dict[str, Array]:
        counted = (
            count_column(f, table[f.name], self.columns[f.name], self.familiar[f.name]) for f in features
        )
        bins, odd = zip(*counted, strict=True)
        counts: dict[str, Array] = {"columns": np.concatenate(bins), "odd": np.array(odd)}
        if self.score is not None:
            counts["score"] = self.score.count_numbers(watched_score(margins))
        return counts

    def drift(self, features: Sequence[Feature], counts: Counts) -> DriftReport:
        return DriftReport(
            score=self.score and measure_drift(self.score, counts["score"]),
            columns={
                each.name: measure_drift(each.training, each.counts)
                for each in self._counted(features, counts)
            },
        )

    def piled_columns(
        self, features: Sequence[Feature], counts: Counts, importance: Mapping[str, float], limit: float
    ) -> dict[str, int]:
        """Give the rows that seem to have been overwritten with one value, in each column past the limit."""
        columns = self._counted(features, counts)
        return find_piles(columns, importance, int(columns[0].counts.sum()), limit)

    def _counted(self, features: Sequence[Feature], counts: Counts) -> list[CountedColumn]:
        ends = np.cumsum([len(self.columns[feature.name].counts) for feature in features])
        return [
            CountedColumn(
                feature.name,
                self.columns[feature.name],
                now,
                self.familiar[feature.name].in_runs,
                isinstance(feature, NumberFeature) and bool(feature.words),
            )
            for feature, now in zip(features, np.split(counts["columns"], ends), strict=False)
        ]

    def broken_columns(
        self, features: Sequence[Feature], counts: Counts, rows: int, limit: float
    ) -> dict[str, int]:
        """Count the unfamiliar rows of each column that has more than the limit."""
        found = {
            feature.name: self.familiar[feature.name].broken_rows(odd, gaps, rows, limit)
            for feature, (odd, gaps) in zip(features, counts["odd"], strict=True)
        }
        return {name: int(count) for name, count in found.items() if count}


def count_column(
    feature: Feature, column: Column, histogram: Histogram, familiar: Familiar
) -> tuple[Ints, tuple[int, int]]:
    """Count a column's rows in each bin, and then those with an odd value and those with a gap."""
    if isinstance(feature, CategoryFeature) and isinstance(column, Categories):
        bins: Ints = np.bincount(feature.encode(column), minlength=feature.unseen_code + 1)
        odd = int(bins[feature.unseen_code])
    else:
        ordered = np.sort(as_numbers(column))
        bins, odd = histogram.count_sorted(ordered), familiar.count_odd(ordered)
    return bins, (odd, int(np.count_nonzero(find_gaps(column))))


def watched_score(margins: Floats) -> Floats:
    """Return the score whose drift is monitored: each row's margin, or its highest with many classes."""
    return np.asarray(margins.max(axis=1))
