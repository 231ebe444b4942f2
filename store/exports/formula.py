"""An additive or linear model, boiled down to what every export needs: cells, lookups and straight lines."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from svmq.core.additive.cells import Cuts
from svmq.core.additive.machine import AdditiveMachine
from svmq.core.additive.tables import Axis, Scheme, Tables, on_the_grid
from svmq.core.arrays import Floats
from svmq.core.data.features import CategoryFeature, NumberFeature
from svmq.core.data.names import name_key
from svmq.core.errors import UsageError
from svmq.core.model.card import ModelCard
from svmq.core.model.model import Model
from svmq.core.svm.machine import KernelMachine
from svmq.store.formats.cells import numbers
from svmq.store.formats.cells.cells import MISSING_MARKERS

_WIDEST_PADDING = 6


class Ranges(NamedTuple):
    """A number that is cut into cells. A gap lies in the cell `gap`."""

    name: str
    cuts: Cuts
    gap: int


class Names(NamedTuple):
    """A category, with the cell of every key that it knows. Those of its markers lead to its gap's."""

    feature: CategoryFeature
    cells: Mapping[str, int]

    @property
    def name(self) -> str:
        return self.feature.name

    def spellings(self) -> dict[str, int]:
        """Other systems cannot fold text as svmq does, so they get the likely ways to write each name."""
        whole = {f"{key}.0": cell for key, cell in self.cells.items() if key.lstrip("-").isdecimal()}
        codes = [key for key in self.cells if key.isdecimal() and self.feature.ignores_padding]
        widths = range(2, max(_WIDEST_PADDING, *map(len, self.feature.names)) + 1) if codes else ()
        padded = {key.zfill(width): self.cells[key] for key in codes for width in widths}
        known = {**padded, **whole, **self.cells, **{name: at for at, name in enumerate(self.feature.names)}}
        return {
            way(text): cell
            for text, cell in known.items()
            for way in (str.title, str.capitalize, str.upper, str.lower)
        } | known


class Line(NamedTuple):
    """A number that adds `slopes[i] * (x - starts[i]) + heights[i]`, where i knots are below x."""

    name: str
    knots: Floats
    starts: Floats
    slopes: Floats
    heights: Floats
    of_a_gap: float


@dataclass(frozen=True)
class Formula:
    """The margin is that of the `tables` over the `cut` columns, plus the `lines`.

    `markers` are numbers that stand for a gap.
    """

    card: ModelCard
    cut: Sequence[Ranges | Names]
    tables: Tables
    lines: Sequence[Line]
    markers: Sequence[float]

    @classmethod
    def of(cls, model: Model, what: str, linear_too: bool = True) -> Self:
        """Raises UsageError for a model that cannot be written as `what`."""
        machine, card = model.machine, model.card
        linear = isinstance(machine, KernelMachine) and machine.expansion.kernel.name == "linear"
        if not (isinstance(machine, AdditiveMachine) or (linear and linear_too)):
            raise UsageError(
                f"A {card.params['kernel']} model cannot be written as {what}: train it with "
                "--kernel additive, or export it as .json."
            )
        if card.positive is None:
            raise UsageError(
                f"Only a model of two classes can be written as {what}: export this one as .json."
            )
        markers = [value for marker in card.missing for value in list(numbers.readings(marker).values())[:1]]
        if isinstance(machine, AdditiveMachine):
            cut = [
                _names(each, card)
                if isinstance(each, CategoryFeature)
                else _ranges(each, machine.cutter.cuts[each.name])
                for each in machine.cutter.features
            ]
            return cls(card, cut, machine.tables[0], [], markers)
        assert isinstance(machine, KernelMachine)
        if "sparse" in card.columns.values() or machine.encoder.scale == "unit":
            raise UsageError(
                f"A model of sparse input or with --scale unit cannot be written as {what}: "
                "use --kernel additive."
            )
        return cls(card, *_of_linear(machine, card), markers)

    def log_odds(self) -> tuple[float, float, list[tuple[float, float]]]:
        """Of the risky label: an offset, a slope, and each margin from which the slope grows by so much."""
        calibration = self.card.policy.calibration
        assert calibration is not None
        slopes = np.diff([calibration.slope, *(bend.slope for bend in calibration.bends)]).tolist()
        bends = list(zip((bend.margin for bend in calibration.bends), slopes, strict=True))
        return calibration.offsets[1] - calibration.offsets[0], calibration.slope, bends

    def points(self) -> tuple[float, float]:
        """At log odds of zero, and for each unit of them."""
        scale = self.card.policy.points
        return scale.score - scale.double * math.log2(scale.odds), -scale.double / math.log(2)


def _ranges(feature: NumberFeature, cuts: Cuts) -> Ranges:
    gap = cuts.shape.size - 1 if feature.flags_missing else int(np.searchsorted(cuts.edges, feature.fill))
    return Ranges(feature.name, cuts, gap)


def _names(feature: CategoryFeature, card: ModelCard) -> Names:
    usual, own = (
        dict.fromkeys(keys, feature.missing_code)
        for keys in (sorted(MISSING_MARKERS), map(name_key, card.missing))
    )
    return Names(feature, usual | feature.codes | own)


def _of_linear(machine: KernelMachine, card: ModelCard) -> tuple[list[Names], Tables, list[Line]]:
    weights, lines = iter(machine.expansion.support.numbers[0].tolist()), []
    for feature in machine.features:
        if isinstance(feature, NumberFeature):
            lines.append(_line(feature, next(weights), next(weights) if feature.flags_missing else 0.0))
    names = [_names(each, card) for each in machine.features if isinstance(each, CategoryFeature)]
    axes = [Axis(at, np.arange(each.feature.unseen_code + 1)) for at, each in enumerate(names)]
    scheme = Scheme(axes, [(at,) for at in range(len(axes))])
    return (
        names,
        Tables(scheme, on_the_grid(np.array(list(weights))), float(machine.expansion.biases[0])),
        lines,
    )


def _line(feature: NumberFeature, weight: float, of_the_flag: float) -> Line:
    knots = np.array(feature.knots)
    of_a_gap = weight * feature.encode(np.array([np.nan])).item() + of_the_flag
    if not feature.knots:
        start, slope = np.array([feature.center]), np.array([weight * feature.factor])
        return Line(feature.name, knots, start, slope, np.zeros(1), of_a_gap)
    heights = weight * feature.encode(knots)
    slopes = np.r_[0, np.diff(heights) / np.diff(knots), 0]
    return Line(feature.name, knots, np.r_[knots[0], knots], slopes, np.r_[heights[0], heights], of_a_gap)
