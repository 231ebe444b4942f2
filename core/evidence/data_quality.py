"""The data-quality table: what each candidate column holds, in figures that quote no single customer."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints, sum_by
from svmq.core.compute.threads import map_on_threads
from svmq.core.data.distributions import Distribution, positions_of
from svmq.core.data.examples import Examples
from svmq.core.data.table import POOLED, Categories, Numbers, word_positions
from svmq.core.evidence.disclosure import FEWEST_PUBLIC_ROWS
from svmq.core.evidence.effects import FEWEST_ROWS_FOR_A_NAME
from svmq.core.evidence.special_codes import Suspect, find_suspect
from svmq.core.evidence.woe import weigh_evidence
from svmq.core.specs.data_quality import ColumnQuality, QualityFlag

PERCENTILES = {"low": 0.01, "median": 0.5, "high": 0.99}
MOSTLY_EMPTY, NEARLY_CONSTANT, MUCH_POOLED = 0.5, 0.95, 0.2
BINS = 10
# Chance alone gives each bin some information value, so bins with a smaller share of the rows are pooled.
LEAST_SHARE_OF_A_BIN = 0.005
_DECIMALS = 4


class Quality(NamedTuple):
    """The `table` has a row for each column, and `suspects` has the codes that some of them seem to hold."""

    table: list[ColumnQuality]
    suspects: list[Suspect]

    def suspects_among(self, columns: Collection[str]) -> list[Suspect]:
        return [each for each in self.suspects if each.column in columns]


def measure_quality(examples: Examples, special: Mapping[str, Sequence[float]], threads: int = 1) -> Quality:
    def measure(name: str) -> tuple[ColumnQuality, Suspect | None]:
        column = examples.table[name]
        if isinstance(column, Numbers):
            return _of_numbers(name, column, special.get(name, ()), examples)
        if isinstance(column, Categories):
            return _of_categories(name, column, examples), None
        return ColumnQuality(column=name, kind="sparse", missing=0, special=0), None

    found = map_on_threads(measure, list(examples.table), threads)
    return Quality([row for row, _ in found], [suspect for _, suspect in found if suspect])


def _of_categories(name: str, column: Categories, examples: Examples) -> ColumnQuality:
    bins = column.codes.astype(np.int64) + 1
    shares = sum_by(bins, examples.weights, len(column.names) + 1) / examples.weights.sum()
    is_pooled = np.array(column.names) == POOLED
    levels = shares[1:]
    figures = _figures(
        shares[0], 0, int(np.count_nonzero(levels)), levels[~is_pooled].max(initial=0), bins, examples
    )
    figures["flags"] += ["many rare levels"] * bool(levels[is_pooled].sum() >= MUCH_POOLED)
    return ColumnQuality(column=name, kind="category", **figures)


def _of_numbers(
    name: str, column: Numbers, special: Sequence[float], examples: Examples
) -> tuple[ColumnQuality, Suspect | None]:
    """Gaps are bin 0, each word and each special value has a bin, and those of the amounts follow."""
    weights = examples.weights
    bins = word_positions(column.values) + 1 if column.words else np.zeros(len(weights), np.int64)
    for at, code in enumerate(special, len(column.words) + 1):
        bins[column.values == code] = at
    first = len(column.words) + len(special) + 1
    is_amount = (bins == 0) & ~np.isnan(column.values)
    amounts, its_weights = column.values[is_amount], weights[is_amount]
    distinct, commonest, percentiles, suspect = 0, 0.0, {}, None
    if len(amounts):
        spread, share = Distribution.of(amounts, its_weights), float(its_weights.sum() / weights.sum())
        counts = np.unique(amounts, return_counts=True)[1]
        bins[is_amount] = first + np.searchsorted(_edges(spread, len(amounts)), amounts)
        distinct, commonest, percentiles = (
            len(counts),
            share * spread.shares.max(),
            _percentiles(spread, counts),
        )
        suspect = find_suspect(name, spread.values, counts, share * spread.shares)
    shares = sum_by(bins, weights, first) / weights.sum()
    figures = _figures(shares[0], shares[1:first].sum(), distinct, commonest, bins, examples)
    if suspect:
        figures |= {"flags": [*figures["flags"], "undeclared code"], "suspected_codes": suspect.codes}
    return ColumnQuality(column=name, kind="number", **figures, **percentiles), suspect


def _figures(
    missing: float, special: float, distinct: int, commonest: float, bins: Ints, examples: Examples
) -> dict[str, Any]:
    """Give the fields that numbers and categories share."""
    is_constant = distinct == 1 and not (missing or special)
    flags: dict[QualityFlag, bool] = {
        "mostly empty": missing > MOSTLY_EMPTY,
        "constant": is_constant,
        "nearly constant": commonest >= NEARLY_CONSTANT and not is_constant,
    }
    shares = {"missing": missing, "special": special, "commonest": commonest}
    return {
        **{name: round(float(share), _DECIMALS) for name, share in shares.items()},
        "distinct": distinct,
        "information_value": _information_value(bins, examples),
        "flags": [flag for flag, applies in flags.items() if applies],
    }


def _edges(spread: Distribution, rows: int) -> Floats:
    """Give the top of each bin but the last. Going by the middle of each value keeps a common one apart."""
    count = int(np.clip(rows // (2 * FEWEST_PUBLIC_ROWS), 2, BINS))
    bins = (count * (np.cumsum(spread.shares) - spread.shares / 2)).astype(np.int64).clip(max=count - 1)
    return spread.values[np.flatnonzero(np.diff(bins))]


def _information_value(bins: Ints, examples: Examples) -> float | None:
    """Pool the small bins, and add half a row of each class to any bin that lacks one."""
    if len(examples.labels) != 2:
        return None
    rows = np.bincount(bins)
    totals = sum_by(2 * bins + examples.truth, examples.weights, 2 * len(rows)).reshape(-1, 2)
    is_small = rows < max(FEWEST_PUBLIC_ROWS, LEAST_SHARE_OF_A_BIN * len(bins))
    # A pool that is itself too small joins the largest bin, or the figure would tell its rows' outcomes.
    pool = len(rows) if rows[is_small].sum() >= FEWEST_PUBLIC_ROWS else rows.argmax()
    places = np.where(is_small, pool, np.arange(len(rows)))
    totals = np.column_stack([sum_by(places, each) for each in totals.T])
    if not totals.any(axis=0).all():
        return None
    _, parts = weigh_evidence(totals[totals.any(axis=1)], float(examples.weights.mean()))
    return round(float(parts.sum()), _DECIMALS)


def _percentiles(spread: Distribution, counts: Ints) -> dict[str, float]:
    """Give each percentile as it is if enough rows share it, and otherwise rounded."""
    ends, few = np.cumsum(counts), FEWEST_ROWS_FOR_A_NAME
    if (rows := int(ends[-1])) < FEWEST_PUBLIC_ROWS:
        return {}
    places = positions_of(np.array([*PERCENTILES.values()]), np.cumsum(spread.shares))
    places = places.clip(*np.searchsorted(ends, [few + 1, rows - few]))
    values = spread.values[places].tolist()
    # The neighbours above and below enclose at least ten rows.
    neighbours = spread.values[
        np.searchsorted(ends, (ends[places, None] + [-few // 2, few // 2]).clip(1, rows))
    ]
    width = values[-1] / 2 - values[0] / 2
    rounded = [
        value if count >= few else _rounded(value, width, above / 2 - below / 2)
        for value, count, (below, above) in zip(values, counts[places], neighbours.tolist(), strict=True)
    ]
    return dict(zip(PERCENTILES, sorted(rounded), strict=True))


def _rounded(value: float, width: float, room: float) -> float:
    """Keep two digits of the value or of its column's `width`, and none finer than the `room` around it."""
    step = max(min(abs(value), width or math.inf) / 10, min(room, abs(value)))
    return round(value, -math.floor(math.log10(step))) + 0.0 if step else 0.0
