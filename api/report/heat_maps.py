"""Heat maps as inline SVG: a model's confusion matrix, or a search's grid of candidates."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from markupsafe import Markup

from svmq.api.report.svg import INK, MUTED, ORANGE, RED, RULE, draw_svg, printable
from svmq.api.report.wording import amount, compact, counted, metric_value, number, percent
from svmq.core.evidence.metrics import LOWER_IS_BETTER
from svmq.core.specs.evidence import Evidence, Standing
from svmq.core.specs.wording import METRIC_NAMES, provisional_metric

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Dark text is legible on the first five shades of each palette, and white text on the rest.
BLUES = ("#e9f1fa", "#d2e3f4", "#b5d1ec", "#93bae1", "#6fa1d3", "#3673b5", "#1d5a9e", "#12427a")
ORANGES = ("#fde9d3", "#fbd7b0", "#f8c28a", "#f3a962", "#ea8f3a", "#b35a06", "#964a05", "#773a04")
LIGHT_SHADES = 5
BLANK, FAILED = "#f3f4f6", "#fbe9e7"

MOST_CLASSES_WITH_SHARES = 5
MOST_CLASSES_WITH_COUNTS = 30
GRID_CELL = (60, 42)

Cell = tuple[int, int]


def confusion_plot(evidence: Evidence) -> Markup:
    """Draw the confusion matrix, shaded by share of the true class: blue if right, and orange if wrong."""
    labels = [printable(label, 16) for label in evidence.labels or []]
    classes = len(labels)
    roomy = classes <= MOST_CLASSES_WITH_SHARES
    side = 250 / classes if roomy else min(40, max(10, 740 / classes))
    height, font = min(side, 85), min(11, side * 0.85)
    cells = {
        (column, row): (rows, rows / sum(called))
        for row, called in enumerate(evidence.confusion or [])
        for column, rows in enumerate(called)
        if rows or (roomy and any(called))
    }

    def draw(axes: "Axes") -> None:
        fills = {}
        for (column, row), (rows, share) in cells.items():
            # With many classes each off-diagonal share is small, so its square root keeps it visible.
            fill, ink = _shade(BLUES if row == column else ORANGES, share if roomy else share**0.5)
            fills[column, row] = fill if rows else BLANK
            if roomy:
                _write(axes, (column, row), amount(rows), percent(share), ink, 14 if classes < 4 else 10)
            elif classes <= MOST_CLASSES_WITH_COUNTS:
                written = amount(rows) if rows < 1000 else f"{number(rows / 1000, 2)}k"
                _write(axes, (column, row), written, "", ink, min(10, side * 0.38))
        _matrix(axes, labels, labels, fills)
        axes.tick_params(labelsize=font)
        axes.tick_params("x", labelrotation=90 if max(map(len, labels)) * font * 0.62 > side else 0)
        axes.set(xlabel="Predicted", ylabel="Actual")

    title = f"Confusion matrix of {classes} classes, actual by predicted"
    return draw_svg(title, draw, (side * classes, height * classes), matrix=True)


def grid_plot(candidates: Sequence[Standing], metric: str | None = None) -> Markup:
    """Draw a final or live leaderboard, given best first, as panels on one scale. Darker is better.

    A live leaderboard has only one metric, so that need not be named.
    """
    shown = metric or provisional_metric(candidates)
    racing = [entry for entry in candidates if entry.state != "dropped" and shown in entry.metrics]
    values = sorted((entry.metrics[shown] for entry in racing), reverse=shown in LOWER_IS_BETTER)
    panels = defaultdict(list)
    for entry in candidates:
        panels[entry.description.family].append(entry)
    figure = Markup('<figure><figcaption>{}</figcaption><div class="scroll" tabindex="0">{}</div></figure>')
    title = METRIC_NAMES[shown].title
    # Sort the panels by name, so that they do not move when a live page refreshes.
    figures = (
        figure.format(f"{title}: {name}", _grid_panel(name, entries, shown, values, racing[:1]))
        for name, entries in sorted(panels.items())
    )
    return Markup('<div class="panels">{}</div>').format(Markup().join(figures))


def _grid_panel(
    name: str, entries: list[Standing], metric: str, worst_to_best: list[float], leaders: list[Standing]
) -> Markup:
    # A family may have fewer than two numeric hyperparameters. Its panel then has one column or one cell.
    down_name, across_name, *_ = *entries[0].description.numbers, "", ""
    numbers = [entry.description.numbers for entry in entries]
    places = [(its.get(across_name, 0), its.get(down_name, 0)) for its in numbers]
    across, down = (sorted(set(axis)) for axis in zip(*places, strict=True))

    def draw(axes: "Axes") -> None:
        fills = {(column, row): BLANK for column in range(len(across)) for row in range(len(down))}
        for entry, (x, y) in zip(entries, places, strict=True):
            cell, value = (across.index(x), down.index(y)), entry.metrics.get(metric)
            if entry.state == "failed":
                fills[cell] = FAILED
                _write(axes, cell, "failed", "", RED)
            elif value is None:
                _write(axes, cell, "running", "", MUTED)
            elif entry.state == "dropped":
                # A dropped candidate is not shaded, and does not affect the colour scale.
                _write(axes, cell, _brief(value, metric), "dropped", MUTED)
            else:
                span = worst_to_best[-1] - worst_to_best[0]
                fills[cell], ink = _shade(BLUES, (value - worst_to_best[0]) / span if span else 1)
                remark = counted(entry.folds or 0, "fold") if entry.state == "running" else ""
                if entry in leaders:
                    _outline(axes, cell)
                _write(
                    axes, cell, _brief(value, metric), remark or ("winner" if entry in leaders else ""), ink
                )
        columns = [number(x, 3) if across_name else "" for x in across]
        _matrix(axes, columns, [f"{y:.4g}" if down_name else "" for y in down], fills)
        axes.tick_params(labelsize=10)
        axes.set_xlabel(across_name)
        axes.set_ylabel(down_name, rotation=0, va="center", labelpad=10)

    size = (GRID_CELL[0] * len(across), GRID_CELL[1] * len(down))
    varied = " and ".join(filter(None, (down_name, across_name))) or "candidate"
    title = f"{METRIC_NAMES[metric].title} by {varied}: {name}"
    return draw_svg(title, draw, size, matrix=True)


def _brief(value: float, metric: str) -> str:
    return compact(value, digits=4) if abs(value) >= 1e6 else metric_value(value, metric)


def _shade(shades: Sequence[str], strength: float) -> tuple[str, str]:
    """Give the fill for a strength from 0 to 1, and the colour to write on it."""
    step = min(int(strength * len(shades)), len(shades) - 1)
    return shades[step], INK if step < LIGHT_SHADES else "white"


def _write(axes: "Axes", cell: Cell, text: str, remark: str, ink: str, size: float = 11) -> None:
    lines = [(text, size * 0.5, size), (remark, -size * 0.65, size * 0.82)] if remark else [(text, 0, size)]
    for line, rise, font in lines:
        axes.annotate(
            line, cell, (0, rise), textcoords="offset points", ha="center", va="center", color=ink, size=font
        ).set_in_layout(False)


def _corners(cell: Cell, reach: float = 0.5) -> list[tuple[float, float]]:
    return [(cell[0] + x * reach, cell[1] + y * reach) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))]


def _outline(axes: "Axes", cell: Cell) -> None:
    axes.fill(*zip(*_corners(cell), strict=True), fill=False, edgecolor=ORANGE, linewidth=3, zorder=2.5)


def _matrix(axes: "Axes", columns: list[str], rows: list[str], fills: Mapping[Cell, str]) -> None:
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path

    by_fill = defaultdict(list)
    for cell, fill in fills.items():
        by_fill[fill].append(_corners(cell))
    # Drawing one path per colour keeps the SVG small, even with 10,000 cells.
    for fill, squares in by_fill.items():
        outline = Path(
            [corner for square in squares for corner in (*square, square[0])],
            [Path.MOVETO, *[Path.LINETO] * 3, Path.CLOSEPOLY] * len(squares),
        )
        axes.add_artist(PathPatch(outline, facecolor=fill, edgecolor="white", linewidth=1))
    if len(fills) < len(columns) * len(rows):
        # Faint lines lead the eye from a lone cell to its labels.
        axes.grid(color=RULE, linewidth=0.4)
    axes.set_xticks(range(len(columns)), columns)
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    axes.spines[:].set_visible(False)
