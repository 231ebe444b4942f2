"""The plan that a training follows once its rows are prepared. Nothing in it changes afterwards."""

from dataclasses import replace
from typing import Annotated, TypeAlias

import numpy as np
from pydantic import Field

from svmq.core.data.examples import Examples
from svmq.core.evidence.leaderboard import rounds_of_folds
from svmq.core.model.card import Declared
from svmq.core.parts.kinds import AnySettings
from svmq.core.parts.tables.settings import TableSettings
from svmq.core.records import Json, Record
from svmq.core.specs.bin_rules import BinRule
from svmq.core.specs.jobs import SearchSpec, TrainSpec
from svmq.core.specs.results import DataSummary, Rejection
from svmq.core.targets.kinds import AnyTarget

TrainingSpec: TypeAlias = Annotated[TrainSpec | SearchSpec, Field(discriminator="kind")]


class TrainingPlan(Record):
    """`spec` includes the options that were `inherited`, and the `grid` has the first candidates' settings.

    `companions` are the kinds of part that the default recipe tries to add, in order. `fingerprinted` has the
    range of shards of each step that hashes the rows. `to_word` has the gaps and special values for which new
    reason codes need words, if their column is kept.

    If a scorecard keeps bins that were chosen on this very file, its folds flatter it. Its calibration is
    then no steeper than that of the version which chose them, whose slope is the `steepest`.
    """

    spec: TrainingSpec
    inherited: Json
    declared: Declared
    target: str
    id_column: str | None
    weight_column: str | None
    target_kind: AnyTarget
    rows: int
    folds: int
    folding: str
    class_factors: tuple[float, float] | None
    grid: tuple[AnySettings, ...]
    companions: tuple[str, ...]
    fingerprinted: tuple[tuple[int, int], ...] = ()
    to_word: dict[str, list[str]] = Field(default_factory=dict)
    steepest: float | None = None
    data: DataSummary
    rejected: int
    rejections: tuple[Rejection, ...]
    notes: tuple[str, ...]

    @property
    def labels(self) -> tuple[str, ...]:
        return self.target_kind.labels

    @property
    def searching(self) -> bool:
        return isinstance(self.spec, SearchSpec)

    @property
    def needs_bins(self) -> bool:
        return any(isinstance(settings, TableSettings) for settings in self.grid)

    @property
    def narrows(self) -> bool:
        """Say whether each fold has its columns or bins chosen before it is fitted."""
        return bool(self.spec.max_columns or self.spec.max_bins or self.spec.bins)

    @property
    def rival(self) -> int | None:
        """Give the position of the candidate that shows what a scorecard gives up. A search has none."""
        return len(self.grid) if self.spec.scorecard and not self.searching else None

    @property
    def approved_columns(self) -> list[str]:
        return list(self.inherited.get("columns", ()))

    @property
    def inherited_bins(self) -> list[BinRule]:
        return [BinRule(**rule) for rule in self.inherited.get("bins", ())]

    @property
    def is_counted(self) -> bool:
        """Return whether the file's rows carry loan counts, and so expand to more training rows."""
        return self.rows > self.data.rows

    def population(self, examples: Examples) -> Examples:
        """Weight the examples back to the base rate, if the file was sampled by label."""
        if self.class_factors is None:
            return examples
        return replace(examples, weights=examples.weights * np.take(self.class_factors, examples.truth))

    @property
    def metric(self) -> str:
        asked = self.spec.metric if isinstance(self.spec, SearchSpec) else None
        return (asked or self.target_kind.metric).replace("-", "_")

    @property
    def rounds(self) -> list[range]:
        return rounds_of_folds(self.folds, isinstance(self.spec, SearchSpec) and self.spec.halving)
