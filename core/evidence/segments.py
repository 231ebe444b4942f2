"""The figures of each segment of a file, and how its approvals compare with the best-treated one's."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints, sum_by
from svmq.core.data.table import Categories
from svmq.core.evidence.auc import Z_95
from svmq.core.evidence.metrics import Judged
from svmq.core.evidence.stated import stated_rate
from svmq.core.specs.segments import Segment

MISSING = "(missing)"
# A segment stands out with so many times the others' risk, or if it went bad so many times more than stated.
TIMES_THE_RISK, TIMES_THE_STATED = 2.0, 1.2
# A smaller segment neither stands out nor is the one that others are compared with.
FEWEST_ROWS_TO_STAND_OUT = 30
# Anyone with a key may see the groups of a protected column.
FEWEST_ROWS_OF_A_GROUP = 10


class Tally(NamedTuple):
    """Sums over a segment's rows, so that those of shards add up. `squares` are of the weights."""

    rows: float
    weight: float
    squares: float
    risk: float
    approved: float


def tally(
    places: Ints,
    count: int,
    weights: Floats,
    probabilities: Floats | None,
    predicted: Ints,
    rows: Ints | None = None,
) -> Floats:
    """A Tally for each of so many segments, as the rows of an array. An entry may stand for many `rows`."""
    risks = np.zeros(len(places)) if probabilities is None else probabilities[:, 1]
    sizes = np.ones(len(places)) if rows is None else rows
    amounts = (sizes, weights, weights**2 / sizes, weights * risks, weights * (predicted == 0))
    return np.column_stack([sum_by(places, each, count) for each in amounts])


def named_places(column: Categories) -> tuple[list[str], Ints]:
    """The segments that have rows, with gaps as one of them, and each row's."""
    present, places = np.unique(column.codes, return_inverse=True)
    return [(*column.names, MISSING)[code] for code in present], places


def compare_segments(
    column: str, values: Sequence[str], tallies: Floats, classes: int, calibrated: bool
) -> list[Segment]:
    parts, whole = [Tally(*row) for row in tallies.tolist()], Tally(*tallies.sum(axis=0).tolist())
    segments = [
        Segment(column=column, value=value, rows=part.rows) for value, part in zip(values, parts, strict=True)
    ]
    if classes != 2 or not parts:
        return segments
    sizeable = [part for part in parts if part.rows >= FEWEST_ROWS_TO_STAND_OUT]
    best = max(sizeable or parts, key=lambda part: (part.approved / part.weight, part.rows))
    return [
        segment.model_copy(update=_approvals(part, best) | (_risk(part, whole) if calibrated else {}))
        for segment, part in zip(segments, parts, strict=True)
    ]


def _approvals(part: Tally, best: Tally) -> dict[str, float]:
    """The interval is Katz's (1978), on the effective numbers of rows."""
    rate, highest = part.approved / part.weight, best.approved / best.weight
    if not highest:
        return {"approval_rate": rate}
    (ours, theirs), ratio = (each.weight**2 / each.squares for each in (part, best)), rate / highest
    if part is best:
        low = high = 1.0
    elif not rate:
        low, high = 0.0, (1 - 0.025 ** (1 / ours)) / highest
    else:
        # Where all were approved, half a refusal keeps the rate from seeming certain.
        sides = ((rate, ours), (highest, theirs))
        reach = Z_95 * math.sqrt(
            sum((1 / each - 1 if each < 1 else 0.5 / rows) / rows for each, rows in sides)
        )
        low, high = ratio * math.exp(-reach), ratio * math.exp(min(reach, 30))
    return {
        "approval_rate": rate,
        "approval_ratio": ratio,
        "approval_ratio_low": low,
        "approval_ratio_high": high,
    }


def _risk(part: Tally, whole: Tally) -> dict[str, float | str]:
    mean, others = part.risk / part.weight, whole.risk - part.risk
    times = mean * (whole.weight - part.weight) / others if others > 1e-9 * whole.risk else 0
    stands_out = times >= TIMES_THE_RISK and part.rows >= FEWEST_ROWS_TO_STAND_OUT
    return {
        "mean_probability": mean,
        **({"remark": f"{times:.1f} times the others' risk"} if stands_out else {}),
    }


def judge_segments(column: str, of_rows: Categories, judged: Judged) -> list[Segment]:
    """With each one's outcomes, the largest first."""
    values, places = named_places(of_rows)
    tallies = tally(
        places, len(values), judged.weights / judged.weights.max(), judged.probabilities, judged.predicted
    )
    segments = compare_segments(column, values, tallies, judged.classes, judged.probabilities is not None)
    members = np.split(np.argsort(places, kind="stable"), np.cumsum(np.bincount(places))[:-1])
    return largest_first(
        [_with_outcomes(each, judged.take(rows)) for each, rows in zip(segments, members, strict=True)]
    )


def judge_protected(columns: Mapping[str, Categories], judged: Judged) -> list[Segment]:
    groups = (each for name, of_rows in columns.items() for each in judge_segments(name, of_rows, judged))
    return [each for each in groups if each.rows >= FEWEST_ROWS_OF_A_GROUP]


def _with_outcomes(segment: Segment, judged: Judged) -> Segment:
    changes: dict[str, object] = {"metrics": judged.metrics() if judged.telling_rows else {}}
    if judged.classes == 2:
        changes["observed"] = float(np.average(judged.truth == 1, weights=judged.weights))
        risk = stated_rate(judged)
        if risk and risk.differs and risk.observed > TIMES_THE_STATED * risk.stated > 0:
            changes["remark"] = f"went bad {risk.observed / risk.stated:.1f} times as often as stated"
    return segment.model_copy(update=changes)


def largest_first(segments: Sequence[Segment]) -> list[Segment]:
    return sorted(segments, key=lambda segment: (-segment.rows, segment.value))
