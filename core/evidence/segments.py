"""Figures for each segment of a file, with its approval ratio to a reference segment (disparate impact)."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints, sum_by
from svmq.core.data.names import MISSING, column_key
from svmq.core.data.table import Categories
from svmq.core.evidence.auc import Z_95
from svmq.core.evidence.groups import find_group, in_order, proper_groups
from svmq.core.evidence.metrics import Judged
from svmq.core.evidence.stated import stated_rate
from svmq.core.specs.segments import MISSTATED, Segment

# A segment gets a remark if its mean predicted risk is TIMES_THE_RISK times that of the other rows, or if its
# observed and predicted bad rates differ by more than a factor of TIMES_THE_STATED.
TIMES_THE_RISK, TIMES_THE_STATED = 2.0, 1.2
# A smaller segment is not flagged for high predicted risk, and is the default reference only if no segment is
# this large.
FEWEST_ROWS_TO_STAND_OUT = 30
# Any API key can read a protected column's groups, so smaller ones are left out.
FEWEST_ROWS_OF_A_GROUP = 10


class Tally(NamedTuple):
    """Sums over a segment's rows, which add up across shards.

    `squares` is the sum of squared weights, and `risk` that of the probabilities or predicted numbers.
    """

    rows: float
    weight: float
    squares: float
    risk: float
    approved: float


def tally(
    places: Ints,
    count: int,
    weights: Floats,
    risks: Floats | None,
    predicted: Ints,
    rows: Ints | None = None,
) -> Floats:
    """Return a Tally for each of `count` segments, as an array's rows. An entry may stand for many `rows`."""
    risks = np.zeros(len(places)) if risks is None else risks
    sizes = np.ones(len(places)) if rows is None else rows
    amounts = (sizes, weights, weights**2 / sizes, weights * risks, weights * (predicted == 0))
    return np.column_stack([sum_by(places, each, count) for each in amounts])


def named_places(column: Categories) -> tuple[list[str], Ints]:
    """Return the names of the segments that have rows, gaps being one, and each row's position among them."""
    present, places = np.unique(column.codes, return_inverse=True)
    return [(*column.names, MISSING)[code] for code in present], places


def compare_segments(
    column: str,
    values: Sequence[str],
    tallies: Floats,
    classes: int,
    calibrated: bool,
    wanted: str | None = None,
    fewest_rows: int = 1,
) -> list[Segment]:
    """Compare each segment of at least `fewest_rows` rows with the reference segment.

    The reference is `wanted` if it is found, and otherwise the segment with the highest approval rate.
    A regression has no `classes`, and only a mean prediction.
    """
    whole = Tally(*tallies.sum(axis=0).tolist())
    every = zip(values, (Tally(*row) for row in tallies.tolist()), strict=True)
    by_value = {value: each for value, each in every if each.rows >= fewest_rows}
    reference, segments = _choose_reference(by_value, wanted), []
    for value, segment in by_value.items():
        figures: dict[str, object] = {}
        if not classes:
            figures["mean_prediction"] = segment.risk / segment.weight
        elif classes == 2:
            figures |= {"approval_rate": segment.approved / segment.weight}
            figures |= _risk(segment, whole) if calibrated else {}
            if reference is not None and by_value[reference].approved:
                figures |= {"reference": reference, **_approval_ratio(segment, by_value[reference])}
        segments.append(Segment(column=column, value=value, rows=segment.rows, **figures))
    return segments


def _choose_reference(by_value: Mapping[str, Tally], wanted: str | None) -> str | None:
    if wanted is not None and (found := find_group(wanted, by_value)) is not None:
        return found
    groups = proper_groups(by_value)
    sizeable = [value for value in groups if by_value[value].rows >= FEWEST_ROWS_TO_STAND_OUT]
    return max(
        sizeable or groups,
        key=lambda value: (by_value[value].approved / by_value[value].weight, by_value[value].rows),
        default=None,
    )


def reference_of(column: str, references: Mapping[str, str]) -> str | None:
    """Return the reference group that was chosen for this column, in any spelling of the column's name."""
    return next((group for name, group in references.items() if column_key(name) == column_key(column)), None)


def reference_notes(segments: Sequence[Segment], references: Mapping[str, str]) -> list[str]:
    """Write a note for each chosen group that could not be the reference.

    Notes are public, so they do not name the group.
    """
    used = {each.column: each.reference for each in segments if each.reference is not None}
    return [
        f'The --reference group of "{column}" has too few rows here, or none, so the groups are compared '
        "with the most approved one."
        for column, group in used.items()
        if (wanted := reference_of(column, references)) and find_group(wanted, [group]) is None
    ]


def _approval_ratio(segment: Tally, reference: Tally) -> dict[str, float]:
    """Return the ratio of approval rates, with Katz's (1978) interval on the effective numbers of rows."""
    rate, base = segment.approved / segment.weight, reference.approved / reference.weight
    (ours, theirs), ratio = (each.weight**2 / each.squares for each in (segment, reference)), rate / base
    if segment is reference:
        low = high = 1.0
    elif not rate:
        low, high = 0.0, (1 - 0.025 ** (1 / ours)) / base
    else:
        # A group with 100% approval is given half a refusal (a continuity correction), so that its variance
        # is not zero.
        sides = ((rate, ours), (base, theirs))
        reach = Z_95 * math.sqrt(
            sum((1 / each - 1 if each < 1 else 0.5 / rows) / rows for each, rows in sides)
        )
        low, high = ratio * math.exp(-reach), ratio * math.exp(min(reach, 30))
    return {"approval_ratio": ratio, "approval_ratio_low": low, "approval_ratio_high": high}


def _risk(segment: Tally, whole: Tally) -> dict[str, float | str]:
    mean, others = segment.risk / segment.weight, whole.risk - segment.risk
    times = mean * (whole.weight - segment.weight) / others if others > 1e-9 * whole.risk else 0
    stands_out = times >= TIMES_THE_RISK and segment.rows >= FEWEST_ROWS_TO_STAND_OUT
    return {
        "mean_probability": mean,
        **({"remark": f"{times:.1f} times the others' risk"} if stands_out else {}),
    }


def judge_segments(
    column: str, of_rows: Categories, judged: Judged, wanted: str | None = None
) -> list[Segment]:
    """Return each segment's figures and outcomes, the largest segment first."""
    return largest_first(_judge(column, of_rows, judged, wanted, fewest_rows=1))


def judge_protected(
    columns: Mapping[str, Categories], judged: Judged, references: Mapping[str, str]
) -> list[Segment]:
    """Return the figures of the protected groups that are large enough to be public, in their own order."""
    segments = []
    for name, of_rows in columns.items():
        its = _judge(name, of_rows, judged, reference_of(name, references), FEWEST_ROWS_OF_A_GROUP)
        by_value = {each.value: each for each in its}
        segments += [by_value[value] for value in in_order(list(by_value))]
    return segments


def _judge(
    column: str, of_rows: Categories, judged: Judged, wanted: str | None, fewest_rows: int
) -> list[Segment]:
    values, places = named_places(of_rows)
    weights, calibrated = judged.weights / judged.weights.max(), judged.probabilities is not None
    risks = None if judged.probabilities is None else judged.probabilities[:, 1]
    tallies = tally(places, len(values), weights, risks, judged.predicted, judged.counts)
    segments = compare_segments(column, values, tallies, judged.classes, calibrated, wanted, fewest_rows)
    members = np.split(np.argsort(places, kind="stable"), np.cumsum(np.bincount(places))[:-1])
    rows = dict(zip(values, members, strict=True))
    return [_with_outcomes(each, judged.take(rows[each.value])) for each in segments]


def _with_outcomes(segment: Segment, judged: Judged) -> Segment:
    # Binned rows give correct rates, but the AUC's interval would be too wide.
    measurable = judged.telling_rows and judged.counts is None
    changes: dict[str, object] = {"metrics": judged.metrics() if measurable else {}}
    if judged.classes == 2:
        changes["observed"] = float(np.average(judged.truth == 1, weights=judged.weights))
        risk = stated_rate(judged)
        times = risk.observed / risk.stated if risk and risk.differs and risk.stated else 1
        if not 1 / TIMES_THE_STATED <= times <= TIMES_THE_STATED:
            changes["remark"] = f"went bad {times:.1f} {MISSTATED}"
    return segment.model_copy(update=changes)


def largest_first(segments: Sequence[Segment]) -> list[Segment]:
    return sorted(segments, key=lambda segment: (-segment.rows, segment.value))
