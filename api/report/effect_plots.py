"""The layout of a model's curves, which templates/effects.html draws.

A model has dozens, and Matplotlib would take seconds over them.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from svmq.api.report.svg import SERIES, printable
from svmq.api.report.wording import MINUS, compact, counted, number
from svmq.core.specs.effects import Curve, Ticks
from svmq.core.specs.results import Assessment

WIDTH, HEIGHT = 300, 150
LEFT, RIGHT, TOP, BOTTOM = 44, 274, 10, 124
NAMES_RIGHT, ROW_HEIGHT, SHOWN_NAMES = 150, 19, 10
LABELLED_AMOUNTS = 5
WIDTH_OF_A_NAME, WIDTH_OF_A_LETTER, NAME_DROP = 50, 5.5, 12
# The scale spans at least this far each side of zero, so that a weak effect looks flat.
LEAST_REACH = math.log(1.25)
SHADE_BOUNDS = (0.03, 0.1, 0.25, 0.6)


class Mark(NamedTuple):
    x: float
    y: float
    text: str


class Series(NamedTuple):
    """One plotted series. `line` is the `points` attribute of an SVG polyline."""

    label: str
    colour: str
    line: str
    dots: list[Mark]


class Plot(NamedTuple):
    """A plot's layout. `levels` label the effect axis, and `ticks` label the axis of the column's values."""

    height: float
    zero: float
    levels: list[Mark]
    ticks: list[Mark]
    series: list[Series]


class Scale(NamedTuple):
    """How a model's effects are written. An effect of one `unit` counts as large, as 1 does in log odds."""

    write: Callable[[float], str]
    unit: float = 1.0

    def shade(self, value: float) -> str:
        steps = sum(abs(value) >= bound * self.unit for bound in SHADE_BOUNDS)
        return f"{'up' if value > 0 else 'down'}{steps}"


def scale_of(result: Assessment) -> Scale:
    """Write effects on odds and on skewed amounts as factors, and any others as what they add."""
    if not (link := result.link):
        return Scale(_factor if result.settings.fitting.cv else _margin)
    return {
        "identity": Scale(_added, link.unit),
        "log": Scale(_factor),
        "logit": Scale(partial(_added_to_a_share, link.mean)),
    }[link.name]


def _odds(log_odds: float) -> float:
    return math.exp(min(max(log_odds, -30), 30))


def _factor(value: float) -> str:
    return f"\N{MULTIPLICATION SIGN}{number(_odds(value), 3 if 0 < value < 0.2 else 2)}"


def _margin(value: float) -> str:
    return f"{value:+.2f}".replace("-", MINUS)


def _added(value: float) -> str:
    return compact(value, "+", 2) if value else "0"


def _added_to_a_share(share: float, value: float) -> str:
    raised = share * _odds(value)
    return _added(round(raised / (raised + 1 - share) - share, 3))


def tick_labels(ticks: Ticks) -> list[str]:
    return [*map(_amount, ticks.amounts), *ticks.names]


def of_amounts(curve: Curve, scale: Scale) -> Plot:
    """Lay out the curve of a numeric column, followed by its special and missing values.

    The numbers are evenly spaced, since each stands for about the same number of rows.
    """
    count, labels = len(curve.amounts), tick_labels(curve)
    step = min(WIDTH_OF_A_NAME, (RIGHT - LEFT) / 2 / max(1, len(curve.names)))
    end = RIGHT - step * len(curve.names)
    xs = [LEFT + 8 + (end - LEFT - 8) * at / max(1, count - 1) for at in range(count)]
    xs += [end + step * (at + 1) for at in range(len(curve.names))]
    low, high, levels = _extent(curve, scale)

    def y(value: float) -> float:
        return BOTTOM - (value - low) / (high - low) * (BOTTOM - TOP)

    room = max(2, int(LABELLED_AMOUNTS * (end - LEFT) / (RIGHT - LEFT)))
    labelled = sorted({round(at * (count - 1) / (room - 1)) for at in range(room)} | {*range(count, len(xs))})
    series = [
        Series(
            label,
            colour,
            " ".join(f"{x:.1f},{y(value):.1f}" for x, value in zip(xs[:count], values, strict=False)),
            [
                Mark(x, y(v), f"{text}: {scale.write(v)}")
                for x, v, text in zip(xs, values, labels, strict=True)
            ],
        )
        for (label, values), colour in zip(curve.effects.items(), SERIES, strict=False)
    ]
    marks = [Mark(LEFT - 4, y(level), scale.write(level)) for level in levels]
    # If the names are crowded, stagger them over two rows.
    rows = 1 if step >= WIDTH_OF_A_NAME else 2
    ticks = [
        Mark(xs[at], HEIGHT - 8, labels[at])
        if at < count
        else Mark(
            xs[at],
            HEIGHT - 8 + NAME_DROP * ((at - count + 1) % rows),
            printable(labels[at], max(3, int(rows * step / WIDTH_OF_A_LETTER))),
        )
        for at in labelled
    ]
    return Plot(HEIGHT + NAME_DROP * (rows - 1), y(0), marks, ticks, series)


def of_names(curve: Curve, scale: Scale) -> Plot:
    """Lay out one row for each of the categories with the strongest effects, riskiest first."""
    first = next(iter(curve.effects.values()))
    strengths = [max(map(abs, values)) for values in zip(*curve.effects.values(), strict=True)]
    strongest = sorted(range(len(curve.names)), key=lambda at: -strengths[at])[:SHOWN_NAMES]
    shown = sorted(strongest, key=lambda at: -first[at])
    ys = {at: TOP + ROW_HEIGHT * place for place, at in enumerate(shown)}
    low, high, levels = _extent(curve, scale)

    def x(value: float) -> float:
        return NAMES_RIGHT + 12 + (value - low) / (high - low) * (RIGHT - NAMES_RIGHT - 12)

    series = [
        Series(
            label,
            colour,
            "",
            [Mark(x(values[at]), ys[at], f"{curve.names[at]}: {scale.write(values[at])}") for at in shown],
        )
        for (label, values), colour in zip(curve.effects.items(), SERIES, strict=False)
    ]
    height = TOP + ROW_HEIGHT * len(shown) + 14
    marks = [Mark(x(level), height - 6, scale.write(level)) for level in levels]
    return Plot(
        height,
        x(0),
        marks,
        [Mark(NAMES_RIGHT, ys[at], printable(curve.names[at], 26)) for at in shown],
        series,
    )


def left_out(curve: Curve) -> str:
    """Write a sentence that counts the categories that a plot does not show, if there are any."""
    weaker = 0 if curve.amounts else curve.weaker + max(0, len(curve.names) - SHOWN_NAMES)
    parts = [
        f"{counted(count, 'value')} {why}"
        for count, why in ((weaker, "with a weaker effect"), (curve.too_rare, "with few rows"))
        if count
    ]
    return f"Not shown: {', and '.join(parts)}." if parts else ""


def _extent(curve: Curve, scale: Scale) -> tuple[float, float, list[float]]:
    """Give the scale's ends and the levels to label: zero, and each end that is far enough from it."""
    values = [value for line in curve.effects.values() for value in line]
    low, high = min(-LEAST_REACH * scale.unit, *values), max(LEAST_REACH * scale.unit, *values)
    return low, high, [0.0, *(end for end in (low, high) if abs(end) > 0.22 * (high - low))]


def _amount(value: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= max(size, 1e4) and value % (size / 10) == 0 and abs(value) < 1e12:
            return f"{value / size:g}{suffix}".replace("-", MINUS)
    return f"{value:.10g}".replace("-", MINUS)
