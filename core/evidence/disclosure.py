"""Statistical disclosure control: redacting metrics and curves so that they reveal no customer's outcome.

A group *exposes* its rows if it is small, or if they all had the same outcome. The outcomes of such a named
group, a grade for example, are suppressed. More groups are then suppressed until the hidden ones together
expose nobody (complementary suppression), because subtracting the visible groups from the total would reveal
them. On a curve, neighbouring steps are merged instead.
"""

import math
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any, TypeVar

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.evidence.auc import Z_95
from svmq.core.records import Record
from svmq.core.specs.data_quality import ColumnQuality
from svmq.core.specs.evidence import (
    BenchmarkComparison,
    CalibrationBand,
    Comparison,
    Cutoff,
    Evidence,
    Metrics,
    OutOfTime,
    PredictionBand,
    Roc,
    ScoreBand,
)
from svmq.core.specs.results import Adjusted
from svmq.core.specs.scorecards import Characteristic
from svmq.core.specs.segments import Segment
from svmq.core.specs.swaps import Swap, SwapGroup, SwapSets

FEWEST_PUBLIC_ROWS = 30
# Nobody can tell who is in a step of a curve without knowing their score, so a step may be smaller.
FEWEST_ROWS_OF_A_STEP = 10
_ROUNDING = 1e-9
_FROM_CONFUSION = ("accuracy", "balanced_accuracy", "f1")
_SWAP_GROUPS = ("swapped_in", "swapped_out", "both_approved", "both_declined")

Assessed = TypeVar("Assessed", bound=Record)
Compared = TypeVar("Compared", bound=Comparison)
Swapped = TypeVar("Swapped", bound=Swap)


def exposes(rows: float, bad_rate: float, fewest_rows: int = FEWEST_PUBLIC_ROWS) -> bool:
    return round(rows) < fewest_rows or not _ROUNDING < bad_rate < 1 - _ROUNDING


def rate_of_numbers(differ: bool) -> float:
    """Stand in for the bad rate of a group of numbers, which exposes its rows unless they differ."""
    return 0.5 if differ else 0.0


def find_hidden(groups: Sequence[tuple[int, float]], total_rows: int = 0) -> set[int]:
    """Return the positions of the groups to hide. Each group is given as its rows and its bad rate.

    The groups are parts of a population whose overall bad rate is public. If `total_rows` exceeds their sum,
    the population also has rows that are in none of them.
    """
    hidden = {at for at, group in enumerate(groups) if exposes(*group)}
    unlisted = max(0, total_rows - sum(rows for rows, _ in groups))
    for at in sorted(set(range(len(groups))) - hidden, key=lambda at: groups[at][0]):
        rows = sum(groups[each][0] for each in hidden)
        if rows:
            exposed = exposes(
                rows + unlisted, sum(groups[each][0] * groups[each][1] for each in hidden) / rows
            )
        else:
            exposed = 0 < unlisted < FEWEST_PUBLIC_ROWS
        if not exposed:
            break
        hidden.add(at)
    return hidden


def public_assessment(assessed: Assessed) -> Assessed:
    """Withhold what exposes rows from a model's card, or from a result that has the same fields."""
    found = dict(assessed)
    evidence: Evidence = found["evidence"]
    changes: dict[str, Any] = {
        "evidence": public_evidence(evidence),
        "protected": type(found["protected"])(_public_segments(found["protected"], evidence.rows or 0)),
        "out_of_time": _public_test(found["out_of_time"]),
        "adjusted": _public_adjustment(found["adjusted"], _decisions_expose(evidence)),
        "benchmark": _public_benchmark(found["benchmark"]),
        **_public_bins(found["characteristics"], found["data_quality"]),
    }
    if found.get("against"):
        changes["against"] = _public_comparison(found["against"], evidence)
        changes["swap_sets"] = found["swap_sets"] and _public_swap_sets(found["swap_sets"])
    elif "swap_sets" in found:
        changes["swap_sets"] = changes["benchmark"] and changes["benchmark"].swap_sets
    if other := found["unconstrained"]:
        changes["unconstrained"] = _public_comparison(other, evidence.model_copy(update={"rows": other.rows}))
    if _decisions_expose(evidence):
        changes["metrics"] = without_decisions(found["metrics"])
        changes |= {"bad_rate": None} if "bad_rate" in found else {}
        changes |= {"candidates": changes["evidence"].candidates} if "candidates" in found else {}
    if evidence.rows is not None and evidence.rows < FEWEST_PUBLIC_ROWS:
        changes |= {
            "metrics": {},
            "evidence": Evidence(),
            "adjusted": _public_adjustment(found["adjusted"], True),
        }
    return assessed.model_copy(update=changes)


def public_evidence(evidence: Evidence) -> Evidence:
    hidden = find_hidden([(each.rows, each.observed) for each in evidence.grades or ()])
    changes: dict[str, Any] = {
        "confusion": None if _decisions_expose(evidence) else evidence.confusion,
        "roc": _pooled_roc(evidence.roc, evidence.rows or 0, _bad_rate_in(evidence)),
        "calibration": evidence.calibration and _pooled_calibration(evidence.calibration),
        "bands": evidence.bands and _pooled_bands(evidence.bands),
        "cutoffs": evidence.cutoffs and _pooled_cutoffs(evidence.cutoffs, evidence.rows or 0),
        "grades": evidence.grades and [each for at, each in enumerate(evidence.grades) if at not in hidden],
        "prediction_bands": _public_bands(evidence.prediction_bands),
        "baseline": evidence.baseline and _public_comparison(evidence.baseline, evidence),
    }
    if evidence.candidates and _decisions_expose(evidence):
        changes["candidates"] = [
            each.model_copy(update={"metrics": without_decisions(each.metrics)})
            for each in evidence.candidates
        ]
    return evidence.model_copy(update=changes)


def _public_bands(bands: list[PredictionBand] | None) -> list[PredictionBand] | None:
    """Pool a regression's bands until none exposes its rows. If even all together do, there are none."""
    if not bands:
        return bands
    rows, rates = np.array([(each.rows, _rate_of_band(each)) for each in bands]).T
    if exposes(rows.sum(), rates.max(), FEWEST_ROWS_OF_A_STEP):
        return None
    return [_joined_predictions(bands[pool]) for pool in _pools(rows, rows * rates)]


def _rate_of_band(band: PredictionBand) -> float:
    return rate_of_numbers(band.observed_high - band.observed_low > _ROUNDING * abs(band.observed))


def _joined_predictions(bands: list[PredictionBand]) -> PredictionBand:
    """Join bands. Quantiles do not add up, so the misses get the range that covers every band's."""
    if len(bands) == 1:
        return bands[0]
    joined = _joined(bands, "predicted", "observed")
    # The pool's sum of squares is that within the bands and that between them.
    squares = sum(
        (each.rows * (each.observed_high - each.observed)) ** 2
        + each.rows * (Z_95 * (each.observed - joined.observed)) ** 2
        for each in bands
    )
    reach = math.sqrt(squares) / joined.rows
    ranges = {
        "observed_low": joined.observed - reach,
        "observed_high": joined.observed + reach,
        "miss_low": min(each.miss_low for each in bands),
        "miss_high": max(each.miss_high for each in bands),
    }
    return joined.model_copy(update=ranges)


def _decisions_expose(evidence: Evidence) -> bool:
    """Return whether all the approved rows, or all the declined ones, had the same outcome."""
    if len(confusion := evidence.confusion or []) != 2:
        return False
    return any(bool(good) != bool(bad) for good, bad in zip(*confusion, strict=True))


def without_decisions(metrics: Metrics) -> Metrics:
    return {name: value for name, value in metrics.items() if name not in _FROM_CONFUSION}


def _public_comparison(other: Compared, evidence: Evidence) -> Compared:
    return other.model_copy(
        update={"roc": _pooled_roc(other.roc, evidence.rows or 0, _bad_rate_in(evidence))}
    )


def _public_benchmark(benchmark: BenchmarkComparison | None) -> BenchmarkComparison | None:
    if benchmark is None or benchmark.rows < FEWEST_PUBLIC_ROWS:
        return None
    # The figures of the rows with a score, taken from those of all rows, give the outcomes of the rest.
    rate = 0.5 if benchmark.bad_rate_without is None else benchmark.bad_rate_without
    if benchmark.rows_without and exposes(benchmark.rows_without, rate):
        return None
    if (swaps := benchmark.swap_sets) is None:
        return benchmark
    bad_rate = sum(getattr(swaps, name).share * (getattr(swaps, name).bad_rate or 0) for name in _SWAP_GROUPS)
    curves = {
        name: _pooled_roc(getattr(benchmark, name), benchmark.rows, bad_rate) for name in ("roc", "our_roc")
    }
    return benchmark.model_copy(update=curves | {"swap_sets": _public_swap_sets(swaps)})


def _public_swap_sets(swaps: SwapSets) -> SwapSets:
    """Withhold all the bad rates at an approval rate, or none, since any of them follows from the others."""
    shown: list[Swap] = []

    def public(swap: Swapped) -> Swapped:
        groups = {name: getattr(swap, name) for name in _SWAP_GROUPS}
        is_exposed = any(each.share and exposes(each.rows, each.bad_rate or 0) for each in groups.values())
        if not is_exposed and not any(_differences_expose(swap, other) for other in shown):
            shown.append(swap)
            return _rounded(swap)
        hidden = {name: each.model_copy(update={"bad_rate": None}) for name, each in groups.items()}
        return swap.model_copy(update=hidden | {"our_bad_rate": None, "their_bad_rate": None})

    return public(swaps).model_copy(update={"standard_rates": list(map(public, swaps.standard_rates))})


def _rounded(swap: Swapped) -> Swapped:
    """Round each bad rate by a row or more, or it would show the outcome of the row at a cut-off."""

    def rounded(rate: float | None, rows: int) -> float | None:
        return rate and round(rate, len(str(rows)) - 1)

    groups: dict[str, SwapGroup] = {name: getattr(swap, name) for name in _SWAP_GROUPS}
    changes: dict[str, Any] = {
        name: each.model_copy(update={"bad_rate": rounded(each.bad_rate, each.rows)})
        for name, each in groups.items()
    }
    approved = swap.both_approved.rows + swap.swapped_in.rows
    changes |= {name: rounded(getattr(swap, name), approved) for name in ("our_bad_rate", "their_bad_rate")}
    return swap.model_copy(update=changes)


def _differences_expose(one: Swap, other: Swap) -> bool:
    """Return whether the rows that are approved at one rate and not at the other would be exposed."""

    def nested(swap: Swap) -> Floats:
        """Give the rows, share and bad share of each set that only grows or shrinks with the rate."""
        groups = [getattr(swap, name) for name in _SWAP_GROUPS]
        new, old, both, neither = np.array(
            [(it.rows, it.share, it.share * (it.bad_rate or 0)) for it in groups]
        )
        return np.array([both, both + new, both + old, neither])

    steps = np.abs(nested(one) - nested(other))
    return any(
        share > _ROUNDING and exposes(rows, bad / share, FEWEST_ROWS_OF_A_STEP) for rows, share, bad in steps
    )


def _public_bins(bins: Sequence[Characteristic], quality: Sequence[ColumnQuality]) -> dict[str, Any]:
    """Withhold the outcomes of a scorecard's exposed bins, and their columns' information values."""
    public, hiding = list(bins), set()
    for column in dict.fromkeys(each.column for each in bins):
        its = [at for at, each in enumerate(bins) if each.column == column and each.rows]
        for place in find_hidden([(bins[at].rows, bins[at].bad_rate or 0) for at in its]):
            public[its[place]] = bins[its[place]].model_copy(update=dict.fromkeys(("bad_rate", "woe", "iv")))
            hiding.add(column)
    table = [
        each.model_copy(update={"information_value": None}) if each.column in hiding else each
        for each in quality
    ]
    # A card holds tuples, and a result holds lists.
    same_kind = tuple if isinstance(bins, tuple) else list
    return {"characteristics": same_kind(public), "data_quality": same_kind(table)}


def _public_segments(segments: Sequence[Segment], total_rows: int) -> list[Segment]:
    public: list[Segment] = []
    for _, group in groupby(segments, lambda segment: segment.column):
        its = list(group)
        hidden = find_hidden([(each.rows, _rate_of(each)) for each in its], total_rows)
        for at in hidden:
            its[at] = its[at].without_outcomes().model_copy(update={"metrics": None})
        public += its
    return public


def _rate_of(segment: Segment) -> float:
    """Give a segment's bad rate. Where it has none, a half stands for outcomes that are not all the same."""
    if segment.mean_prediction is not None:
        return rate_of_numbers("r2" in (segment.metrics or {}))
    return 0.5 if segment.observed is None else segment.observed


def _public_test(tested: OutOfTime | None) -> OutOfTime | None:
    if tested is None or tested.rows < FEWEST_PUBLIC_ROWS:
        return None
    changes: dict[str, Any] = {"calibration": tested.calibration and _pooled_calibration(tested.calibration)}
    changes["prediction_bands"] = _public_bands(tested.prediction_bands)
    changes["benchmark"] = _public_benchmark(tested.benchmark)
    if tested.approval_rate is not None:
        # With the approval rate, these would give the outcomes of the declined rows, however few.
        changes["metrics"] = without_decisions(tested.metrics)
        approved = tested.rows * tested.approval_rate
        if exposes(approved, tested.bad_rate or 0) or 0 < tested.rows - approved < FEWEST_PUBLIC_ROWS:
            changes["bad_rate"] = None
    return tested.model_copy(update=changes)


def _public_adjustment(adjusted: Adjusted | None, decisions_expose: bool) -> Adjusted | None:
    if adjusted and (decisions_expose or (adjusted.data and adjusted.data.rows < FEWEST_PUBLIC_ROWS)):
        return adjusted.model_copy(update={"before": None, "after": None})
    return adjusted


def _pools(rows: Sequence[float] | Floats, bads: Sequence[float] | Floats) -> list[slice]:
    """Join neighbouring steps until none exposes its rows. What is left at the end joins the last pool."""
    ends, size, bad = [0], 0.0, 0.0
    for at, step in enumerate(zip(rows, bads, strict=True), 1):
        size, bad = size + step[0], bad + step[1]
        if size and not exposes(size, bad / size, FEWEST_ROWS_OF_A_STEP):
            ends.append(at)
            size = bad = 0.0
    return [slice(*pair) for pair in pairwise([0, *ends[1:-1], len(rows)])]


def _pooled_calibration(bands: list[CalibrationBand]) -> list[CalibrationBand]:
    pools = _pools([each.rows for each in bands], [each.rows * each.observed for each in bands])
    return [_joined(bands[pool], "predicted", "observed") for pool in pools]


def _pooled_bands(bands: list[ScoreBand]) -> list[ScoreBand]:
    pools = _pools([each.rows for each in bands], [each.rows * each.bad_rate for each in bands])
    return [
        _joined(bands[pool], "bad_rate").model_copy(update={"points_to": bands[pool][-1].points_to})
        for pool in pools
    ]


Band = TypeVar("Band", CalibrationBand, ScoreBand, PredictionBand)


def _joined(bands: list[Band], *rates: str) -> Band:
    if len(bands) == 1:
        return bands[0]
    rows = [each.rows for each in bands]
    means = {name: float(np.average([getattr(each, name) for each in bands], weights=rows)) for name in rates}
    return bands[0].model_copy(update={"rows": sum(rows), **means})


def _pooled_cutoffs(cutoffs: list[Cutoff], rows: int) -> list[Cutoff]:
    approved = rows * np.array([each.approval_rate for each in cutoffs])
    bad = approved * [each.bad_rate for each in cutoffs]
    return [cutoffs[pool.stop - 1] for pool in _pools(np.diff(approved, prepend=0), np.diff(bad, prepend=0))]


def _bad_rate_in(evidence: Evidence) -> float:
    if not (bands := evidence.calibration):
        return 0.5
    return float(np.average([each.observed for each in bands], weights=[each.rows for each in bands]))


def _pooled_roc(roc: Roc | None, rows: int, share: float) -> Roc | None:
    """Pool the steps of a curve of so many `rows`, of which this `share` are bad."""
    if roc is None:
        return None
    false, true = np.array(roc.false_positive_rate), np.array(roc.true_positive_rate)
    good, bad = rows * np.array([(1 - share) * np.diff(false), share * np.diff(true)])
    kept = [0, *(pool.stop for pool in _pools(good + bad, bad))]
    return Roc(false_positive_rate=false[kept].tolist(), true_positive_rate=true[kept].tolist())
