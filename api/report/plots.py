"""Curves and bars as inline SVG. Each function draws some figures of a job's result."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING

import numpy as np
from markupsafe import Markup

from svmq.api.report.svg import BLUE, GREY, INK, MUTED, ORANGE, RED, RULE, SERIES, SIZE, draw_svg, printable
from svmq.api.report.terms import TERMS, Terms
from svmq.api.report.wording import MINUS, compact, percent, points_range
from svmq.core.arrays import Floats
from svmq.core.monitoring.drift import PSI_LIMIT
from svmq.core.specs.evidence import BenchmarkComparison, Evidence, PredictionBand, Rival, Roc
from svmq.core.specs.loss import Task
from svmq.core.specs.results import Period
from svmq.core.specs.scorecards import SelectionSize
from svmq.core.specs.segments import PSI_WARNING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.lines import Line2D

SHOWN_REASONS = 5
DATE_TICKS = 4
# Beyond this many columns the axis is logarithmic, or the few that matter would be squeezed together.
MOST_COLUMNS_TO_SCALE = 30


def roc_plot(evidence: Evidence, name: str, against: Rival | None = None) -> Markup:
    """Draw the model's ROC curve, with those of the logistic baseline and of the `against` model, if any."""
    curves = [(name, evidence.roc, BLUE, "-")]
    if against:
        curves.append((against.ref, against.roc, ORANGE, "-."))
    if baseline := evidence.baseline:
        curves.append(("Logistic regression", baseline.roc, GREY, "--"))
    return _roc_curves(curves)


def benchmark_plot(benchmark: BenchmarkComparison, name: str) -> Markup:
    return _roc_curves(
        [(name, benchmark.our_roc, BLUE, "-"), (benchmark.column, benchmark.roc, ORANGE, "-.")]
    )


def _roc_curves(curves: Sequence[tuple[str, Roc | None, str, str]]) -> Markup:
    """Draw each (name, curve, colour, dashes)."""

    def draw(axes: "Axes") -> None:
        _diagonal(axes, 1)
        lines = [
            axes.plot(
                roc.false_positive_rate,
                roc.true_positive_rate,
                color=colour,
                linestyle=dashes,
                linewidth=2.2 if colour == BLUE else 1.5,
                zorder=3 if colour == BLUE else 2,
            )[0]
            for _, roc, colour, dashes in curves
            if roc
        ]
        axes.legend(lines, [printable(curve[0], 22) for curve in curves], loc="lower right", borderaxespad=0)
        axes.set(xlabel="Good rows refused", ylabel="Bad rows caught")

    return draw_svg(f"ROC curves of {', '.join(curve[0] for curve in curves)}", draw)


def calibration_plot(evidence: Evidence) -> Markup:
    bands = evidence.calibration or []
    stated, observed = [band.predicted for band in bands], [band.observed for band in bands]
    binary = len(evidence.labels or []) == 2

    def draw(axes: "Axes") -> None:
        # Zoom to the data, or a low-default portfolio would be squeezed into one corner.
        _diagonal(axes, min(1, max(0.01, *stated, *observed) * 1.1))
        axes.plot(stated, observed, "o-", color=BLUE)
        axes.set_xlabel("Stated probability of bad" if binary else "Stated probability of being right")
        axes.set_ylabel("Observed bad rate" if binary else "Share that was right")

    return draw_svg("Calibration: observed rates against stated probabilities", draw)


def predictions_plot(bands: Sequence[PredictionBand]) -> Markup:
    """Draw each band's observed mean, with its 95% interval, against its mean prediction."""
    predicted, observed = [band.predicted for band in bands], [band.observed for band in bands]
    low, high = [band.observed_low for band in bands], [band.observed_high for band in bands]
    ends = min(*predicted, *low), max(*predicted, *high)

    def draw(axes: "Axes") -> None:
        axes.plot(ends, ends, color=GREY, linestyle=":", linewidth=1)
        axes.vlines(predicted, low, high, color=BLUE, linewidth=1.2)
        axes.plot(predicted, observed, "o", color=BLUE)
        axes.set(xlabel="Mean prediction", ylabel="Observed mean")
        _in_own_unit(axes.xaxis, axes.yaxis)

    return draw_svg("Observed means against predictions, by band", draw)


def bands_plot(evidence: Evidence) -> Markup:
    bands = evidence.bands or []
    rates = [band.bad_rate for band in bands]

    def draw(axes: "Axes") -> None:
        _bars(axes, [points_range(band) for band in bands], rates, [*map(percent, rates)], [BLUE])
        axes.set(xlabel="Bad rate", ylabel="Points", xlim=(0, max(0.01, *rates) * 1.25), xticks=[])

    return draw_svg("Bad rate by score band, from the fewest points to the most", draw)


def cutoffs_plot(evidence: Evidence) -> Markup:
    """Draw the trade between approvals and bad rate, with the model's own cut-off marked."""
    cutoffs = evidence.cutoffs or []
    approved, bad = [row.approval_rate for row in cutoffs], [row.bad_rate for row in cutoffs]

    def draw(axes: "Axes") -> None:
        axes.plot(approved, bad, "o-", color=BLUE, markersize=3.5, label="Other cut-offs")
        if chosen := approvals(evidence):
            axes.plot(*chosen, "D", color=ORANGE, markersize=8, mec="white", label="The model's cut-off")
        axes.legend(loc="upper left", reverse=True)
        axes.set(xlabel="Approval rate", ylabel="Bad rate among the approved", xlim=(0, 1.02))
        axes.set_ylim(0, max(0.01, *bad) * 1.15)
        _in_percent(axes.xaxis, axes.yaxis)

    return draw_svg("Bad rate against approval rate, by cut-off", draw)


def approvals(evidence: Evidence) -> tuple[float, float] | None:
    """Give the approval rate at the model's cut-off, and the bad rate among any who are approved."""
    rate, bad_rate = evidence.approvals().values()
    return None if rate is None or bad_rate is None else (rate, bad_rate)


def selection_plot(sizes: Sequence[SelectionSize], kept: int, task: Task) -> Markup:
    """Draw the leading metric against the number of columns, with the size that was kept marked."""
    from matplotlib.ticker import MaxNLocator

    terms = TERMS[task]
    counts, values = zip(*sorted((each.columns, getattr(each, terms.metric)) for each in sizes), strict=True)

    def draw(axes: "Axes") -> None:
        axes.plot(counts, values, "o-", color=BLUE, markersize=3.5, linewidth=1.5)
        axes.axvline(kept, color=INK, linestyle="--", linewidth=1, label=f"{kept} kept")
        axes.legend(loc="upper right" if task == "regression" else "lower right")
        if counts[-1] > MOST_COLUMNS_TO_SCALE:
            ticks = [size * power for power in (1, 10, 100, 1000) for size in (1, 2, 5)]
            axes.set_xscale("log")
            axes.minorticks_off()
            ticks = [tick for tick in ticks if counts[0] <= tick <= counts[-1]]
            axes.set_xticks(ticks, map(str, ticks))
        else:
            axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
        axes.set(xlabel="Columns", ylabel=terms.title)
        _in_own_unit(axes.yaxis)

    return draw_svg(f"{terms.title} against the number of columns, of which {kept} were kept", draw)


def reasons_plot(reasons: Sequence[tuple[str, float]], of: str = "risk") -> Markup:
    """Draw one applicant's largest (reason, contribution) pairs. A positive contribution adds to `of`."""
    largest = sorted(reasons, key=lambda reason: -abs(reason[1]))[:SHOWN_REASONS]
    names, values = [name for name, _ in largest], [value for _, value in largest]
    written = [compact(value, "+") for value in values]

    def draw(axes: "Axes") -> None:
        colours = [RED if value > 0 else BLUE for value in values]
        _bars(axes, [printable(name, 20) for name in names], values, written, colours)
        axes.axvline(0, color=GREY, linewidth=0.8)
        low, high = min([0.0, *values]), max([0.0, *values])
        room = (high - low or 1) * (0.6 if low < 0 < high else 0.35)
        axes.set(xlim=(low - room * (low < 0), high + room * (high > 0 or low == 0)), xticks=[])
        axes.set_xlabel(f"{MINUS} lowers {of}, + raises it")

    spoken = ", ".join(f"{name} {value}" for name, value in zip(names, written, strict=True))
    return draw_svg(f"Reasons for this score: {spoken or 'none'}", draw, (SIZE[0], 50 + 28 * len(largest)))


def psi_plot(series: Mapping[str, Sequence[tuple[str, float]]]) -> Markup:
    """Plot each series of (ISO date, PSI) pairs. Those that drifted most are labelled, and the rest grey."""
    nights = {
        name: sorted((date.fromisoformat(day[:10]).toordinal(), psi) for day, psi in pairs)
        for name, pairs in series.items()
        if pairs
    }
    peaks = {name: max(psi for _, psi in pairs) for name, pairs in nights.items()}
    furthest = sorted(nights, key=lambda name: -peaks[name])[: len(SERIES)]
    colours = dict(zip((name for name in nights if name in furthest), SERIES, strict=False))
    days = [day for pairs in nights.values() for day, _ in pairs]

    def draw(axes: "Axes") -> None:
        named = {}
        for name, pairs in nights.items():
            (line,) = axes.plot(*zip(*pairs, strict=True), "o-", color=colours.get(name, RULE), linewidth=1.5)
            line.set(markersize=3.5 if len(pairs) <= 31 else 0, zorder=3 if name in colours else 2)
            if name in colours:
                named[line] = printable(name, 18)
        named[axes.axhline(PSI_WARNING, color=ORANGE, linestyle=":", linewidth=1)] = f"Warning, {PSI_WARNING}"
        named[axes.axhline(PSI_LIMIT, color=RED, linestyle="--", linewidth=1)] = f"Limit, {PSI_LIMIT}"
        axes.figure.legend(list(named), list(named.values()), loc="outside lower center", ncols=2)
        first, last = min(days, default=1), max(days, default=0)
        ticks = range(last, first - 1, -max(1, -((first - last) // (DATE_TICKS - 1))))
        axes.set_xticks(ticks, [f"{date.fromordinal(day):%d %b %y}".lstrip("0") for day in ticks])
        axes.set(ylabel="PSI", ylim=(0, max([PSI_LIMIT, *peaks.values()]) * 1.15))
        axes.grid(axis="y")

    return draw_svg(f"PSI night by night, against the limit of {PSI_LIMIT}", draw)


def rates_by_month(periods: Sequence[Period]) -> Markup:
    """Draw predicted and observed bad rates by month, with 95% Jeffreys intervals to match the back-test."""
    from scipy.special import betaincinv

    def draw(axes: "Axes") -> None:
        observed = np.array([each.observed for each in periods])
        rows = np.array([each.rows for each in periods])
        low, high = (
            betaincinv(observed * rows + 0.5, (1 - observed) * rows + 0.5, level) for level in (0.025, 0.975)
        )
        _beside_observed(axes, periods, "Stated", low, high)
        axes.set(ylabel="Bad rate", ylim=(0, 1.08 * max(*high, *(each.stated for each in periods))))
        _in_percent(axes.yaxis)

    return draw_svg("Stated and observed bad rate, month by month", draw)


def auc_by_month(periods: Sequence[Period]) -> Markup:
    def draw(axes: "Axes") -> None:
        now, then = _beside_training(axes, periods, TERMS["classification"])
        axes.set_ylim(np.nanmin([0.52, *now]) - 0.02, np.nanmax([0.7, *now, *then]) + 0.04)

    return draw_svg("AUC month by month, against that at training", draw)


def means_by_month(periods: Sequence[Period]) -> Markup:
    """Draw a regression's means by month. The 95% intervals match the back-test's t-test."""
    from scipy.special import stdtrit

    def reach(period: Period) -> float:
        if period.rows < 2 or period.metrics is None:
            return 0.0
        variance = max(0.0, period.metrics["rmse"] ** 2 - (period.observed - period.stated) ** 2)
        return float(stdtrit(period.rows - 1, 0.975) * (variance / (period.rows - 1)) ** 0.5)

    def draw(axes: "Axes") -> None:
        observed, reaches = np.array([each.observed for each in periods]), np.array([*map(reach, periods)])
        _beside_observed(axes, periods, "Predicted", observed - reaches, observed + reaches)
        axes.set_ylabel("Mean")
        _in_own_unit(axes.yaxis)

    return draw_svg("Predicted and observed mean, month by month", draw)


def rmse_by_month(periods: Sequence[Period]) -> Markup:
    def draw(axes: "Axes") -> None:
        now, then = _beside_training(axes, periods, TERMS["regression"])
        axes.set_ylim(0, 1.15 * np.nanmax([*now, *then]) or 1)
        _in_own_unit(axes.yaxis)

    return draw_svg("RMSE month by month, against that at training", draw)


def _beside_observed(axes: "Axes", periods: Sequence[Period], name: str, low: Floats, high: Floats) -> None:
    at = _month_axis(axes, periods)
    axes.vlines(at, low, high, color=ORANGE, linewidth=1.2)
    (seen,) = axes.plot(at, [each.observed for each in periods], "o", color=ORANGE)
    stated = _line_for_each_version(axes, at, periods, [each.stated for each in periods], "s-", BLUE)
    axes.figure.legend([stated, seen], [name, "Observed"], loc="outside lower center", ncols=2)


def _beside_training(axes: "Axes", periods: Sequence[Period], terms: Terms) -> tuple[Floats, Floats]:
    """Draw and return the leading metric in each period, and that at training. NaN stands for none."""
    at = _month_axis(axes, periods)
    now, then, _ = np.array([*map(terms.decay, periods)], float).T
    lines = [
        _line_for_each_version(axes, at, periods, then.tolist(), "_--", GREY),
        _line_for_each_version(axes, at, periods, now.tolist(), "o-", BLUE),
    ]
    axes.figure.legend(lines, ["At training", "In that month"], loc="outside lower center", ncols=2)
    axes.set_ylabel(terms.title)
    axes.grid(axis="y")
    return now, then


def _month_axis(axes: "Axes", periods: Sequence[Period]) -> list[float]:
    """Place each period on the axis. Versions that share a month stand a little apart."""
    months = sorted({each.period for each in periods})
    ticks = range(0, len(months), -(-len(months) // DATE_TICKS))
    axes.set_xticks(ticks, [months[at] for at in ticks])
    axes.set_xlim(-0.6, len(months) - 0.4)
    shared = {month: [each.version for each in periods if each.period == month] for month in months}
    return [
        months.index(each.period)
        + 0.7 * ((shared[each.period].index(each.version) + 0.5) / len(shared[each.period]) - 0.5)
        for each in periods
    ]


def _line_for_each_version(
    axes: "Axes", at: list[float], periods: Sequence[Period], values: list[float], style: str, colour: str
) -> "Line2D":
    for version in {each.version for each in periods}:
        its = [place for place, each in enumerate(periods) if each.version == version]
        (line,) = axes.plot(np.take(at, its), np.take(values, its), style, color=colour, linewidth=1.5)
        if style.startswith("_"):  # One month draws no line, so make its marker a wide dash.
            line.set(markersize=24, markeredgewidth=1.5)
    return line


def _diagonal(axes: "Axes", top: float) -> None:
    axes.plot((0, top), (0, top), color=GREY, linestyle=":", linewidth=1)
    axes.set(xlim=(0, top), ylim=(0, top))
    _in_percent(axes.xaxis, axes.yaxis)


def _in_percent(*both: "Axis") -> None:
    from matplotlib.ticker import MaxNLocator

    for axis in both:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda share, _: f"{share * 100:g}%")
        axis.grid(True)


def _in_own_unit(*both: "Axis") -> None:
    from matplotlib.ticker import MaxNLocator

    for axis in both:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda value, _: compact(value, digits=9))
        axis.grid(True)


def _bars(
    axes: "Axes", names: list[str], values: list[float], written: list[str], colours: list[str]
) -> None:
    bars = axes.barh(range(len(values)), values, height=0.68, color=colours or None)
    axes.bar_label(bars, written, padding=4, color=MUTED, fontsize=10.5)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(max(len(names), 1) - 0.5, -0.5)
    axes.spines[:].set_visible(False)
