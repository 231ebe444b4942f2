"""What people read about a version, and what the database keeps of it."""

import math
from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from svmq.core.ensemble.older_params import complete_model
from svmq.core.ensemble.settings import ModelSettings
from svmq.core.errors import NoRiskyLabelError
from svmq.core.model.policy import Policy
from svmq.core.records import Json, Record, Share
from svmq.core.specs.bin_rules import BinRule
from svmq.core.specs.certificates import Fit
from svmq.core.specs.data_quality import ColumnKind, ColumnQuality
from svmq.core.specs.description import Description
from svmq.core.specs.effects import Effects
from svmq.core.specs.evidence import BenchmarkComparison, Evidence, Metrics, MetricsKind, OutOfTime
from svmq.core.specs.jobs import Explained
from svmq.core.specs.loss import Task
from svmq.core.specs.results import Adjusted, Assessment, DataSummary
from svmq.core.specs.score_columns import ScoreLayout
from svmq.core.specs.scorecards import Characteristic, DroppedColumn, SelectionSize, Unconstrained
from svmq.core.specs.segments import Segment


class Declared(Record):
    """The options of a training that the next version inherits, and that its card does not otherwise show."""

    only: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    reference: dict[str, str] = Field(default_factory=dict)
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()
    special: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    # Under --max-bins these are the bins of every column, and otherwise those that were set by hand.
    bins: tuple[BinRule, ...] = ()
    labels: tuple[str, ...] = ()
    positive: str | None = None
    group: str | None = None
    time: str | None = None
    benchmark: str | None = None
    # The kernel options that the user set explicitly. Before format 3, only the version's job has them.
    form: Json | None = None

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> Self:
        return cls(**{name: options[name] for name in cls.model_fields if name in options})


class ModelCard(Record):
    """What people read about a model. It holds no customer's row.

    Of two `labels`, the second is the positive one, and a regression has none.
    `params` repeats the `settings` under the names of their
    options, as users receive them.
    """

    target: str
    id_column: str | None
    weight_column: str | None = None
    labels: tuple[str, ...]
    columns: dict[str, ColumnKind]
    missing: tuple[str, ...]
    words: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # These special values are not numbers.
    declared: Declared | None = None
    leaks: tuple[str, ...] = ()
    params: Json
    settings: ModelSettings
    description: Description
    policy: Policy
    fits: tuple[Fit, ...]
    data: DataSummary
    repeated_share: Share = 0.0  # The share of training rows whose features duplicate another's.
    metrics: Metrics
    metrics_kind: MetricsKind
    evidence: Evidence
    importance: dict[str, Share] = Field(default_factory=dict)
    effects: Effects = Field(default_factory=Effects)
    folding: str | None = None  # This says in words how the folds were made.
    protected: tuple[Segment, ...] = ()
    # These are each protected column's groups in training. Releases 0.1.0 and 0.2.0 did not record them.
    groups: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    out_of_time: OutOfTime | None = None
    adjusted: Adjusted | None = None
    # `Assessment` says what these mean.
    base_points: int | None = None
    characteristics: tuple[Characteristic, ...] = ()
    selection: tuple[SelectionSize, ...] = ()
    dropped: tuple[DroppedColumn, ...] = ()
    unconstrained: Unconstrained | None = None
    data_quality: tuple[ColumnQuality, ...] = ()
    benchmark: BenchmarkComparison | None = None

    @model_validator(mode="before")
    @classmethod
    def _gather_policy(cls, fields: Any) -> Any:
        """Nest a format 1 card's top-level policy fields under `policy`. Stored cards are immutable."""
        if not isinstance(fields, dict) or "policy" in fields:
            return fields
        policy = {name: value for name, value in fields.items() if name in Policy.model_fields}
        return {name: value for name, value in fields.items() if name not in policy} | {"policy": policy}

    @model_validator(mode="before")
    @classmethod
    def _read_older(cls, stored: Any) -> Any:
        return complete_model(stored)

    @property
    def positive(self) -> str | None:
        return self.labels[1] if len(self.labels) == 2 else None

    @property
    def task(self) -> Task:
        return "regression" if self.policy.link else "classification"

    @property
    def monotonic(self) -> dict[str, int]:
        return self.settings.fitting.monotonic

    @property
    def special(self) -> dict[str, list[float]]:
        return {name: list(codes) for name, codes in self.settings.fitting.special.items()}

    @property
    def score_layout(self) -> ScoreLayout:
        policy = self.policy
        return ScoreLayout(
            labels=self.labels,
            id_column=self.id_column,
            calibrated=policy.calibration is not None,
            graded=bool(policy.grades),
            coded=bool(policy.reason_codes),
        )

    @property
    def is_a_scorecard(self) -> bool:
        return self.settings.is_a_scorecard

    @property
    def validation(self) -> str:
        """Say how its AUC was measured. The AUCs of versions that differ in this do not compare."""
        if not self.metrics:
            return "not validated"
        folds = self.folding or f"{self.settings.fitting.cv} folds"
        return f"best of a search, on {folds}" if self.metrics_kind == "selection" else folds

    def assessment(self, model: str, version: int) -> Assessment:
        shown = {name: value for name, value in (*self, *self.policy) if name in Assessment.model_fields}
        return Assessment(
            model=model,
            version=version,
            positive=self.positive,
            task=self.task,
            validation=self.validation,
            swap_sets=self.benchmark and self.benchmark.swap_sets,
            **shown | self.policy.decision_terms(),
            **self.evidence.approvals(),
        )

    def require_explainable(self, rows: Explained | None) -> None:
        if rows == "positive" and not self.labels:
            raise NoRiskyLabelError(
                "The model predicts a number, so no row is positive: use --reasons adverse or --reasons all."
            )
        if rows in ("positive", "adverse") and len(self.labels) > 2:
            raise NoRiskyLabelError(
                "The model has more than two classes, so none is positive: use --reasons all."
            )

    def doubts(self) -> list[str]:
        return [
            doubt
            for doubt in (self.reversed_ranking(), self.unconverged(), self.worse_than_the_mean())
            if doubt
        ]

    def unconverged(self) -> str | None:
        """Name a fit that did not converge, which a person may overrule when promoting."""
        for short in self.description.unconverged:
            gap = "unknown" if short.gap is None else f"{short.gap:.3g}"
            return f'the fit for "{short.label}" did not converge ({short.gap_name} {gap})'
        return None

    def worse_than_the_mean(self) -> str | None:
        """Describe a regression that did clearly worse than a constant, which a person may overrule too."""
        if (r2 := self.metrics.get("r2", 0)) >= 0:
            return None
        of_the_mean = self.metrics["rmse"] / math.sqrt(1 - r2)
        if self.metrics["rmse_low"] <= of_the_mean:
            return None
        return f"on held-out rows it did clearly worse than predicting the mean (R squared {r2:.3g})"

    def reversed_ranking(self) -> str | None:
        """Describe a calibration that does not rise, which bars the model from ever being champion."""
        if (calibration := self.policy.calibration) is not None and not calibration.rises:
            return (
                f"its calibration slope is {calibration.slope:.3g}, which would erase or reverse the "
                "ranking: on held-out rows it did no better than chance"
            )
        return None
