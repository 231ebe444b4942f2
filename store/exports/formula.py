"""An additive or linear model reduced to what every export needs: bins, lookup tables and straight lines."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.data.features import CategoryFeature, NumberFeature
from svmq.core.errors import UsageError
from svmq.core.model.card import ModelCard
from svmq.core.model.model import Model
from svmq.core.parts.kernel.predictor import KernelPredictor
from svmq.core.parts.tables.bins import Cuts
from svmq.core.parts.tables.predictor import TablesPredictor
from svmq.core.parts.tables.tables import Axis, Scheme, Tables, on_the_grid
from svmq.store.exports.inputs import CategoryInput, NumberInput

# This output counts the values in a row that svmq would warn about.
UNFAMILIAR = "unfamiliar"


class Ranges(NamedTuple):
    """A numeric column that is cut into bins."""

    input: NumberInput
    cuts: Cuts

    @property
    def feature(self) -> NumberFeature:
        return self.input.feature

    @property
    def gap(self) -> int:
        """The bin for missing values: their own if the model has one, or else the median's."""
        feature, cuts = self.feature, self.cuts
        return (
            cuts.shape.size - 1 if feature.flags_missing else int(np.searchsorted(cuts.edges, feature.fill))
        )

    @property
    def special(self) -> dict[float, int]:
        """The bin of each special value, and of each special word by its code."""
        codes = (*self.cuts.special, *self.input.word_codes)
        return {code: number for number, code in enumerate(codes, self.cuts.shape.ordered)}


class Line(NamedTuple):
    """A piecewise-linear term for one numeric column.

    A value x adds `slopes[i] * (x - starts[i]) + heights[i]` to the margin, where i is the number of knots
    below x. A missing value adds `of_a_gap`.
    """

    input: NumberInput
    knots: Floats
    starts: Floats
    slopes: Floats
    heights: Floats
    of_a_gap: float


@dataclass(frozen=True)
class Formula:
    """A model's margin, as the sum of the lookup `tables` over the `cut` columns and of the `lines`.

    The bins of a categorical column are its codes. If the model `merges_bins`, the tables' axes do so here.
    """

    card: ModelCard
    cut: Sequence[Ranges | CategoryInput]
    tables: Tables
    lines: Sequence[Line]
    merges_bins: bool = False

    @classmethod
    def of(cls, model: Model, what: str, linear_too: bool = True) -> Self:
        """Reduce a model, or raise UsageError if it cannot be written as `what`."""
        predictor, card = model.predictor, model.card
        linear = isinstance(predictor, KernelPredictor) and predictor.expansion.kernel.name == "linear"
        if not (isinstance(predictor, TablesPredictor) or (linear and linear_too)):
            raise UsageError(
                f"This {card.params['kernel']} model cannot be written as {what}: train it with "
                "--kernel additive, or export it as .json."
            )
        if len(card.labels) > 2:
            raise UsageError(
                f"A model of more than two classes cannot be written as {what}: export it as .json."
            )
        if isinstance(predictor, TablesPredictor):
            cut = [
                CategoryInput.of(each, model, predictor.binner.listed.get(each.name, ()))
                if isinstance(each, CategoryFeature)
                else Ranges(NumberInput.of(each, model), predictor.binner.cuts[each.name])
                for each in predictor.binner.features
            ]
            return cls(card, cut, _over_plain_bins(predictor), [], bool(predictor.binner.groups))
        assert isinstance(predictor, KernelPredictor)
        if "sparse" in card.columns.values() or predictor.encoder.scale == "unit":
            raise UsageError(
                f"A model of sparse input or with --scale unit cannot be written as {what}: "
                "use --kernel additive."
            )
        return cls(card, *_of_linear(predictor, model))

    @property
    def inputs(self) -> list[NumberInput | CategoryInput]:
        """The columns of `cut`, and then those of `lines`."""
        return [each if isinstance(each, CategoryInput) else each.input for each in (*self.cut, *self.lines)]

    def log_odds(self) -> tuple[float, float, list[tuple[float, float]]]:
        """Return the calibration from margin to the positive class's log odds: (offset, slope, bends).

        The function is piecewise linear. Each bend is a knot's margin and the change in slope at that knot.
        """
        calibration = self.card.policy.calibration
        assert calibration is not None
        slopes = np.diff([calibration.slope, *(bend.slope for bend in calibration.bends)]).tolist()
        bends = list(zip((bend.margin for bend in calibration.bends), slopes, strict=True))
        return calibration.offsets[1] - calibration.offsets[0], calibration.slope, bends

    def points(self) -> tuple[float, float]:
        """Return the points at log odds of zero, and the points that each unit of log odds adds."""
        scale = self.card.policy.points
        return scale.score - scale.double * math.log2(scale.odds), -scale.double / math.log(2)

    def points_of_margins(self) -> tuple[float, float]:
        """Return the points at a margin of zero, and those that each unit of margin adds below any bend."""
        (offset, slope, _), (at_zero, per_unit) = self.log_odds(), self.points()
        return at_zero + per_unit * offset, per_unit * slope


def _over_plain_bins(predictor: TablesPredictor) -> Tables:
    """Fold the binner's merging into the axes, so that an export has one mapping to write and not two."""
    tables, names = predictor.tables[0], predictor.reason_names
    axes = [
        Axis(axis.column, axis.merged[predictor.binner.merged(names[axis.column])])
        for axis in tables.scheme.axes
    ]
    return Tables(replace(tables.scheme, axes=axes), tables.values, tables.bias)


def _of_linear(predictor: KernelPredictor, model: Model) -> tuple[list[CategoryInput], Tables, list[Line]]:
    weights, lines = iter(predictor.expansion.support.numbers[0].tolist()), []
    for feature in predictor.features:
        if isinstance(feature, NumberFeature):
            column = NumberInput.of(feature, model)
            lines.append(_line(column, next(weights), next(weights) if feature.flags_missing else 0.0))
    names = [
        CategoryInput.of(each, model) for each in predictor.features if isinstance(each, CategoryFeature)
    ]
    axes = [Axis(at, np.arange(each.feature.unseen_code + 1)) for at, each in enumerate(names)]
    scheme = Scheme(axes, [(at,) for at in range(len(axes))])
    return (
        names,
        Tables(scheme, on_the_grid(np.array(list(weights))), float(predictor.expansion.biases[0])),
        lines,
    )


def _line(column: NumberInput, weight: float, of_the_flag: float) -> Line:
    feature = column.feature
    knots = np.array(feature.knots)
    of_a_gap = weight * feature.encode(np.array([np.nan])).item() + of_the_flag
    if not feature.knots:
        start, slope = np.array([feature.center]), np.array([weight * feature.factor])
        return Line(column, knots, start, slope, np.zeros(1), of_a_gap)
    heights = weight * feature.encode(knots)
    slopes = np.r_[0, np.diff(heights) / np.diff(knots), 0]
    return Line(column, knots, np.r_[knots[0], knots], slopes, np.r_[heights[0], heights], of_a_gap)
