"""Number formatting that plots, tables and sentences share."""

from collections.abc import Callable

from svmq.core.specs.evidence import Interval, ScoreBand

MINUS = "\N{MINUS SIGN}"


def number(value: float | str | None, digits: int = 4) -> str:
    """Format to `digits` significant digits. JSON has no infinity, so null and "inf" both stand for it."""
    if value is None or float(value) == float("inf"):
        return "∞"
    rounded = float(f"{float(value):.{digits}g}")
    return f"{rounded:,.{max(digits, 9)}g}"


def amount(rows: float) -> str:
    """Write a count of rows, which need not be whole if they are weighted."""
    return f"{rows:,.0f}" if rows >= 100 or rows == int(rows) else number(rows, 3)


def counted(many: int, noun: str) -> str:
    return f"{many:,} {noun}{'' if many == 1 else 's'}"


def percent(share: float) -> str:
    return f"{share:.2%}" if share < 0.1 else f"{share:.1%}"


def score(value: float) -> str:
    return f"{value:.4f}".replace("-", MINUS)


def p_value(value: float | None) -> str:
    return "" if value is None else "<0.0001" if value < 1e-4 else f"{value:.4f}"


def signed(value: float) -> str:
    return f"{value:+.4f}".replace("-", MINUS)


def interval(difference: Interval) -> str:
    return f"{signed(difference.low)} to {signed(difference.high)}"


def points_range(band: ScoreBand) -> str:
    ends = dict.fromkeys(f"{end:.1f}" for end in (band.points_from, band.points_to))
    return " to ".join(ends).replace("-", MINUS)


# Templates use these as filters.
FILTERS: dict[str, Callable[..., str]] = {
    write.__name__: write
    for write in (number, amount, counted, percent, score, p_value, signed, interval, points_range)
}
