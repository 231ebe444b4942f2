"""A trained model: everything needed to score a row and to account for the score."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from svmq.core.arrays import Array, Floats, Ints, Mask
from svmq.core.data.examples import machine_classes
from svmq.core.data.features import Encoder
from svmq.core.data.table import Categories, Column, Numbers, SparseRows, Table, take_rows
from svmq.core.errors import InputError, UsageError
from svmq.core.evidence.baseline import Logistic
from svmq.core.evidence.fingerprints import Fingerprints
from svmq.core.evidence.metrics import decide
from svmq.core.model.calibration import Calibration, softmax
from svmq.core.model.points_scale import to_points
from svmq.core.monitoring.drift import Histogram
from svmq.core.monitoring.familiarity import Familiar
from svmq.core.records import Record, Share
from svmq.core.specs.evidence import Fit
from svmq.core.specs.jobs import Explained, PointsScale
from svmq.core.specs.results import Assessment
from svmq.core.svm.expansion import Expansion
from svmq.core.svm.kernels import Kernel, kernel_names
from svmq.core.svm.reasons.background import Background
from svmq.core.svm.reasons.explainer import Explainer

MARGIN_DECIMALS = 6
PROBABILITY_DECIMALS = 8
POINTS_DECIMALS = 2
REASONS = 5


class Declared(Record):
    """The options of a training that the next version inherits, and that its card does not otherwise show."""

    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> Self:
        return cls(**{name: options[name] for name in cls.model_fields if name in options})


class ModelCard(Record):
    """What people read about a model. It holds no customer's row.

    Of two `labels`, the second is the positive one.
    """

    target: str
    id_column: str | None
    weight_column: str | None = None
    labels: tuple[str, ...]
    columns: dict[str, Literal["number", "category", "sparse"]]
    missing: tuple[str, ...]
    declared: Declared | None = None
    leaks: tuple[str, ...] = ()
    params: dict[str, Any]
    cutoff: float
    points: PointsScale
    calibration: Calibration | None
    fits: tuple[Fit, ...]
    data: dict[str, Any]
    repeated_share: Share = 0.0  # Of the training rows, those whose features equal another's.
    metrics: dict[str, float]
    metrics_kind: Literal["cross-validation", "selection", "none"]
    evidence: dict[str, Any]

    @property
    def positive(self) -> str | None:
        return self.labels[1] if len(self.labels) == 2 else None

    def assessment(self, model: str, version: int) -> Assessment:
        shown = self.model_dump(include=set(Assessment.model_fields))
        return Assessment(model=model, version=version, positive=self.positive, **shown)

    def require_explainable(self, rows: Explained | None) -> None:
        if rows == "positive" and self.positive is None:
            raise UsageError("The model has more than two classes, so none is positive: use --reasons all.")

    def doubts(self) -> list[str]:
        return [doubt for doubt in (self.reversed_ranking(), self.unconverged()) if doubt]

    def unconverged(self) -> str | None:
        """A doubt that a person may overrule when promoting."""
        for fit in self.fits:
            if not fit.converged:
                gap = "unknown" if fit.kkt_gap is None else f"{fit.kkt_gap:.3g}"
                return f'the fit for "{fit.label}" did not converge (KKT gap {gap})'
        return None

    def reversed_ranking(self) -> str | None:
        """A fault that bars the model from ever being champion."""
        if self.calibration is not None and self.calibration.slope <= 0:
            return (
                f"its calibration slope is {self.calibration.slope:.3g}, which would erase or reverse the "
                "ranking: on held-out rows it did no better than chance"
            )
        return None


class ModelRecord(Record):
    """The part of a model that is stored as JSON. The machine's arrays are stored beside it."""

    format: Literal[2] = 2
    card: ModelCard
    kernel: Kernel
    encoder: Encoder
    column_histograms: dict[str, Histogram]
    score_histogram: Histogram | None
    familiar: dict[str, Familiar]
    fingerprints: Fingerprints | None
    baseline: Logistic | None

    @model_validator(mode="after")
    def _check_parts_agree(self) -> Self:
        kinds = {feature.name: feature.kind for feature in self.encoder.features}
        if (
            kinds != self.card.columns
            or not kinds.keys() == self.column_histograms.keys() == self.familiar.keys()
        ):
            raise ValueError("Its lists of columns disagree")
        if self.card.calibration and len(self.card.calibration.offsets) != len(self.card.labels):
            raise ValueError("Its calibration does not fit its labels")
        return self


@dataclass(frozen=True)
class Scores:
    """The published values. A row's values never depend on the rows beside it."""

    margins: Floats
    probabilities: Floats | None
    predicted: Ints
    points: Floats | None
    overflowed: Mask


@dataclass(frozen=True)
class Reasons:
    """For each row, the columns that push hardest toward its prediction. -1 and NaN fill the rest."""

    columns: tuple[str, ...]
    positions: Ints
    contributions: Floats

    def of_row(self, row: int) -> list[dict[str, Any]]:
        pairs = zip(self.positions[row].tolist(), self.contributions[row].tolist(), strict=True)
        return [{"column": self.columns[at], "contribution": value} for at, value in pairs if at >= 0]


def drift_values(margins: Floats) -> Floats:
    """One number per row by which scores are watched: the margin, or the best of many."""
    return np.asarray(margins.max(axis=1))


@dataclass(frozen=True)
class Model:
    record: ModelRecord
    machine: Expansion
    background: Background

    @property
    def card(self) -> ModelCard:
        return self.record.card

    @cached_property
    def explainer(self) -> Explainer:
        """Raises TooLargeError for a model that is past the limits for reasons."""
        return Explainer(self.record.encoder, self.machine, self.background, seed=0)

    def arrays(self) -> dict[str, Array]:
        return self.machine.to_arrays() | self.background.to_arrays()

    def check(self) -> None:
        """Raise ValueError or InputError unless the parts fit together, by scoring one empty row."""
        if len(self.machine.biases) != len(machine_classes(self.card.labels)):
            raise ValueError("Its machine does not fit its labels")
        if self.record.kernel.name not in kernel_names():
            raise InputError(
                f'The model needs the kernel plug-in "{self.record.kernel.name}": install it first.'
            )
        empty: dict[str, Column] = {
            "number": Numbers(np.array([np.nan])),
            "category": Categories(np.array([-1]), ()),
            "sparse": SparseRows(np.zeros(2, np.int64), np.empty(0, np.int32), np.empty(0), 0),
        }
        self.score({name: empty[kind] for name, kind in self.card.columns.items()})

    def score(self, table: Table, threads: int = 1) -> Scores:
        with np.errstate(over="ignore", invalid="ignore"):
            raw = self.machine.margins(self.record.encoder.encode(table), threads)
            margins = raw.round(MARGIN_DECIMALS) + 0.0  # Adding zero turns -0.0 into 0.0.
        overflowed = np.asarray(~np.isfinite(margins).all(axis=1))
        margins[overflowed] = 0
        probabilities = points = None
        if self.card.calibration is not None:
            logits = self.card.calibration.logits(margins)
            probabilities = _round_to_sum_one(softmax(logits))
            if self.card.positive is not None:
                points = to_points(logits[:, 1] - logits[:, 0], self.card.points).round(POINTS_DECIMALS)
        return Scores(
            margins, probabilities, decide(margins, probabilities, self.card.cutoff), points, overflowed
        )

    def explain(self, table: Table, predicted: Ints, wanted: Mask, threads: int = 1) -> Reasons:
        positions, values = np.full((len(wanted), REASONS), -1), np.full((len(wanted), REASONS), np.nan)
        if len(rows := np.flatnonzero(wanted)):
            outputs, signs = predicted[rows], np.ones(len(rows))
            if self.card.positive is not None:
                outputs, signs = np.zeros_like(outputs), 2.0 * outputs - 1
            points = self.record.encoder.encode(take_rows(table, rows))
            positions[rows], values[rows] = self.explainer.top(points, outputs, signs, REASONS, threads)
        return Reasons(self.explainer.columns, positions, values.round(MARGIN_DECIMALS))


def _round_to_sum_one(probabilities: Floats) -> Floats:
    """Round, and let each row's largest probability absorb the remainder."""
    whole = 10**PROBABILITY_DECIMALS
    parts = np.rint(probabilities * whole).astype(np.int64)
    parts[np.arange(len(parts)), parts.argmax(axis=1)] += whole - parts.sum(axis=1)
    return np.asarray(parts / whole)
