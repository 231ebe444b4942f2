"""The layout of the small chart beside a column's bins, which templates/scorecard.html draws."""

from typing import NamedTuple

from svmq.api.report.scorecards import CardColumn

WIDTH, HEIGHT = 200, 124
LEFT, RIGHT, TOP, BOTTOM = 34, 198, 8, 108
# The bars of rows stay in the lower part, so that they seldom hide the bad rates.
TALLEST_BAR = 0.55 * (BOTTOM - TOP)
MOST_LABELS = 12


class Place(NamedTuple):
    """One bin's bar, and the height of its bad rate if that is known."""

    x: float
    bar: float
    y: float | None
    label: str


class BinPlot(NamedTuple):
    """`line` joins the bad rates of the ranges. `levels` maps a height to the bad rate there."""

    bar_width: float
    places: list[Place]
    line: str
    levels: dict[float, str]
    average: float | None


def lay_out(column: CardColumn) -> BinPlot:
    bins = column.bins
    step, largest = (RIGHT - LEFT) / len(bins), max(each.share for each in bins) or 1
    top = _round_up(max(each.bad_rate or 0 for each in bins))

    def height(rate: float | None) -> float | None:
        return None if rate is None else round(BOTTOM - rate / top * (BOTTOM - TOP), 1)

    every = -(-len(bins) // MOST_LABELS)
    places = [
        Place(
            round(LEFT + step * (at + 0.5), 1),
            round(TALLEST_BAR * each.share / largest, 1),
            height(each.bad_rate),
            "" if at % every else str(at + 1),
        )
        for at, each in enumerate(bins)
    ]
    joined = (place for place, each in zip(places, bins, strict=True) if each.has_range)
    line = " ".join(f"{place.x},{place.y}" for place in joined if place.y is not None)
    levels = {BOTTOM - part * (BOTTOM - TOP): f"{100 * part * top:g}%" for part in (0, 0.5, 1)}
    return BinPlot(round(min(0.7 * step, 26), 1), places, line, levels, height(column.bad_rate))


def _round_up(rate: float) -> float:
    tops = (digit * size for size in (0.001, 0.01, 0.1) for digit in (1, 2, 3, 4, 6, 8))
    return next((top for top in tops if top >= rate), 1.0)
