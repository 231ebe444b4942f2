"""Number formatting that plots, tables and sentences share."""

from collections.abc import Callable
from decimal import Decimal

from svmq.core.specs.evidence import ScoreBand
from svmq.core.specs.wording import write_number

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


def score(value: float, decimals: int = 4) -> str:
    return f"{value:z.{decimals}f}".replace("-", MINUS)


def whole(points: int, sign: str = "") -> str:
    return f"{points:{sign if points else ''}d}".replace("-", MINUS)


def code(value: float) -> str:
    """Write a value as it stands in a file, so that it can be searched for."""
    return f"{value:.15g}"


def p_value(value: float | None) -> str:
    return "" if value is None else "<0.0001" if value < 1e-4 else f"{value:.4f}"


def signed(value: float) -> str:
    return f"{value:+.4f}".replace("-", MINUS)


def figure(value: float, sign: str = "") -> str:
    """Write a number in the target's own unit, which may be of any size. Shares get decimals that line up."""
    written = f"{value:{sign}.4f}" if 0.01 <= abs(value) < 1 else write_number(value, sign)
    return written.replace("-", MINUS)


def signed_figure(value: float) -> str:
    """Write a difference in the target's unit. A small one has two digits, and where it can no exponent."""
    if 1e-9 <= abs(value) < 0.01:
        return f"{Decimal(f'{value:.2g}'):+f}".replace("-", MINUS)
    return figure(value, "+")


def metric_value(value: float, name: str) -> str:
    return figure(value) if name in ("rmse", "mae") else score(value)


def compact(value: float, sign: str = "", digits: int = 3) -> str:
    """Write a number of any size in the few characters that fit beside a plot, as in 1.25M."""
    rounded = float(f"{value:.{digits}g}")
    sizes = ((1e9, "B"), (1e6, "M"), (1e3, "k"))
    size, suffix = next((each for each in sizes if each[0] <= abs(rounded) < 1e12), (1, ""))
    return f"{rounded / size + 0.0:{sign}.12g}{suffix}".replace("-", MINUS)


def points_range(band: ScoreBand) -> str:
    both = band.points_from, band.points_to
    decimals = 0 if all(round(end, 2) == round(end) for end in both) else 1
    ends = dict.fromkeys(f"{end:.{decimals}f}" for end in both)
    return " to ".join(ends).replace("-", MINUS)


# Templates use these as filters.
FILTERS: dict[str, Callable[..., str]] = {
    write.__name__: write
    for write in (
        number,
        amount,
        counted,
        percent,
        score,
        whole,
        code,
        p_value,
        points_range,
        figure,
        signed_figure,
        metric_value,
    )
}
