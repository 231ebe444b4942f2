"""Made-up loan books of several shapes, which share nothing with the data that svmq was developed on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

WORDS = pl.Series(
    ["paid", "late", "called", "moved", "said, again,", '"soon"', "no\nanswer", "über", "limit"]
)


def _pick(rng: np.random.Generator, values: pl.Series, rows: int) -> pl.Series:
    """Draw values, the first ones far more often than the last."""
    return values[(len(values) * rng.random(rows) ** 3).astype(int)]


def _names(prefix: str, count: int) -> pl.Series:
    return pl.Series([f"{prefix} {number}" for number in range(count)])


def ordinary(rng: np.random.Generator, rows: int) -> dict:
    """Amounts with gaps, rates at full precision, counts, flags and a date."""
    opened = np.datetime64("2015-01-01") + rng.integers(3650, size=rows)
    columns = {"opened": opened, "secured": rng.random(rows) < 0.3}
    for number in range(4):
        amounts = np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(8, 1, rows).round(2))
        columns[f"amount_{number}"] = pl.Series(amounts, nan_to_null=True)
        columns[f"rate_{number}"] = rng.beta(2, 5, rows)
        columns[f"count_{number}"] = rng.poisson(number + 1, rows)
    return columns


def wide(rng: np.random.Generator, rows: int) -> dict:
    """Bureau attributes: counts, amounts and single-precision ratios."""
    kinds = (
        lambda: rng.integers(12, size=rows, dtype=np.int16),
        lambda: (5000 * rng.random(rows)).round(2),
        lambda: rng.random(rows, np.float32),
    )
    return {f"attribute_{number}": kinds[number % 3]() for number in range(996)}


def texts(rng: np.random.Generator, rows: int) -> dict:
    """Free text with commas, quotes and line breaks, beside the ordinary columns."""
    notes = {}
    for name, length in (("address", 6), ("notes", 40)):
        words = pl.DataFrame({str(place): _pick(rng, WORDS, rows) for place in range(length)})
        notes[name] = words.select(pl.concat_str(pl.all(), pl.int_range(rows), separator=" ")).to_series()
    return ordinary(rng, rows) | notes


def levels(rng: np.random.Generator, rows: int) -> dict:
    """Categories with many levels."""
    counts = {"postcode": 30_000, "employer": 8_000, "occupation": 1_500, "dealer": 400, "product": 60}
    return {name: _pick(rng, _names(name, count), rows) for name, count in counts.items()}


@dataclass(frozen=True)
class Shape:
    columns: Callable[[np.random.Generator, int], dict]
    training_rows: int
    rows: int
    ending: str

    def book(self, rows: int, seed: int) -> pl.DataFrame:
        rng = np.random.default_rng(seed)
        debt, age = rng.random(rows).round(4), rng.integers(18, 80, size=rows)
        common = {"debt": debt, "age": age, "region": _pick(rng, _names("region", 12), rows)}
        bad = 4 * debt - age / 25 - 2 + rng.logistic(size=rows) > 0
        ids = pl.select(pl.format("A{}-{}", pl.lit(seed), pl.int_range(rows))).to_series()
        return pl.DataFrame({"id": ids, **common, **self.columns(rng, rows), "bad": bad.astype(int)})


SHAPES = {
    "small": Shape(ordinary, 2_000, 2_000, ".csv"),
    "large": Shape(ordinary, 300_000, 2_000_000, ".csv"),
    "wide": Shape(wide, 20_000, 100_000, ".parquet"),
    "texts": Shape(texts, 100_000, 500_000, ".csv"),
    "levels": Shape(levels, 100_000, 1_000_000, ".parquet"),
}
