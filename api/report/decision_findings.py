"""The findings about a model's decisions: whom it approves, and whether protected groups fare alike."""

import math
from itertools import groupby

import numpy as np

from svmq.api.report.wording import counted, number, percent, whole
from svmq.core.evidence.segments import FEWEST_ROWS_TO_STAND_OUT
from svmq.core.model.points_scale import to_points
from svmq.core.specs.evidence import Evidence
from svmq.core.specs.jobs import FitSpec
from svmq.core.specs.results import Assessment, Finding
from svmq.core.specs.segments import Segment

DEFAULT_CUTOFF = FitSpec.model_fields["cutoff"].default
# A default cut-off that approves this share of rows is no lending policy.
NEARLY_ALL = 0.95
QUOTED_APPROVAL_RATES = (0.8, 0.9, 0.7, 0.5)
# The four-fifths rule is the usual first screen for disparate impact.
FOUR_FIFTHS = 0.8
RARE_BAD_RATE = 0.1
# A cut-off that is a score's own probability declines that score, even if rounding puts it just below.
POINTS_TOLERANCE = 1e-3


def overall_bad_rate(evidence: Evidence) -> float | None:
    """Give the bad rate of all the judged rows. A redacted result may have only its cut-offs to go by."""
    if len(confusion := evidence.confusion or []) == 2:
        return sum(confusion[1]) / sum(map(sum, confusion))
    return evidence.cutoffs[-1].bad_rate if evidence.cutoffs else None


def is_rare(evidence: Evidence) -> bool:
    return (rate := overall_bad_rate(evidence)) is not None and rate < RARE_BAD_RATE


def lacks_a_cutoff(result: Assessment) -> bool:
    """Return whether the cut-off is still the default, and declines almost nobody."""
    is_default = bool(result.evidence.cutoffs) and result.cutoff == DEFAULT_CUTOFF
    return is_default and _approval_rate(result) >= NEARLY_ALL


def _approval_rate(result: Assessment) -> float:
    return result.approval_rate or result.evidence.approvals()["approval_rate"] or 0


def lowest_approved(result: Assessment, cutoff: float | None) -> int | None:
    """Give the lowest whole score that a cut-off approves, if the model is a scorecard and there is one."""
    if result.base_points is None or result.points is None or cutoff is None or not 0 < cutoff < 1:
        return None
    points = to_points(np.array(math.log(cutoff / (1 - cutoff))), result.points).item()
    return math.floor(points + POINTS_TOLERANCE) + 1


def decisions(result: Assessment) -> list[Finding | None]:
    if not result.positive:
        return [_right_class(result)]
    if not lacks_a_cutoff(result):
        return [_at_the_cutoff(result), _trade(result.evidence, _approval_rate(result))]
    detail = (
        f"The default of {number(result.cutoff)} declines almost nobody. Set one before the model decides."
    )
    return [_trade(result.evidence), Finding("doubt", "No working cut-off has been chosen.", detail)]


def _right_class(result: Assessment) -> Finding | None:
    if not (confusion := result.evidence.confusion):
        return None
    right = [row[at] / sum(row) for at, row in enumerate(confusion) if sum(row)]
    accuracy = sum(row[at] for at, row in enumerate(confusion)) / sum(map(sum, confusion))
    headline = f"It names the right one of {len(result.labels)} classes for {percent(accuracy)} of rows."
    detail = f"With every class counted equally, that is {percent(sum(right) / len(right))}."
    return Finding("plain", headline, detail)


def _at_the_cutoff(result: Assessment) -> Finding | None:
    evidence = result.evidence
    if not evidence.confusion:
        return None
    rule = f"At the cut-off of {number(result.cutoff)}" if evidence.cutoffs else "By its margin's sign"
    if (lowest := lowest_approved(result, result.cutoff)) is not None:
        rule += f", which is {whole(lowest)} points or more,"
    approved, bad_rate = evidence.approvals().values()
    if approved is None or bad_rate is None:
        return Finding("bad", f"{rule} it approves no row.", "Every row is predicted to be bad.")
    good, bad = evidence.confusion
    detail = (
        f"The bad rate is {percent(bad_rate)} among those, against "
        f"{percent(overall_bad_rate(evidence) or 0)} among all rows. "
        f"It refuses {percent(bad[1] / sum(bad))} of bad rows "
        f"and {percent(good[1] / sum(good))} of good ones."
    )
    whom = "rows"
    if result.metrics_kind != "test" and result.adjusted and result.adjusted.approved_only:
        whom, detail = "applicants", f"{detail} Those who had no loan are taken to go bad as it states."
    return Finding(
        "plain" if bad[1] else "doubt", f"{rule} it approves {percent(approved)} of {whom}.", detail
    )


def _trade(evidence: Evidence, already_quoted: float = 1) -> Finding | None:
    """Quote the bad rate at a few round approval rates, or at the nearest that tied scores allow."""
    if not (cutoffs := (evidence.cutoffs or [])[:-1]):
        return None
    rates = (rate for rate in QUOTED_APPROVAL_RATES if round(rate - already_quoted, 1))
    nearest = (min(cutoffs, key=lambda row: abs(row.approval_rate - rate)) for rate in rates)
    first, *others = {row.approval_rate: row for row in nearest}.values()
    headline = (
        f"Approving the safest {first.approval_rate:.0%} gives a bad rate of {percent(first.bad_rate)}, "
        f"against {percent(overall_bad_rate(evidence) or 0)} for all."
    )
    rest = ", ".join(f"{percent(row.bad_rate)} at {row.approval_rate:.0%}" for row in others)
    return Finding("plain", headline, f"At other approval rates it is {rest}." if others else "")


def fairness(result: Assessment) -> list[Finding | None]:
    """Name the group of each protected column that is approved least."""
    columns = groupby(result.protected, lambda each: each.column)
    return [_least_approved(list(groups), lacks_a_cutoff(result)) for _, groups in columns]


def _least_approved(groups: list[Segment], is_idle: bool) -> Finding | None:
    sizeable = [each for each in groups if each.rows >= FEWEST_ROWS_TO_STAND_OUT]
    others = [each for each in sizeable if each.approval_ratio is not None and each.value != each.reference]
    if not others:
        return None
    column = groups[0].column
    if is_idle:
        safest, riskiest = (end(sizeable, key=lambda each: each.mean_probability or 0) for end in (min, max))
        detail = (
            f'Its mean stated risk runs from {percent(safest.mean_probability or 0)} for "{safest.value}" to '
            f'{percent(riskiest.mean_probability or 0)} for "{riskiest.value}".'
        )
        return Finding(
            "doubt", f'Approvals by "{column}" cannot be judged until a cut-off is chosen.', detail
        )
    least = min(others, key=lambda each: each.approval_ratio or 0)
    is_low = (least.approval_ratio or 0) < FOUR_FIFTHS
    reference = "the reference group" if least.reference is None else f'"{least.reference}"'
    ratio = f"{least.approval_ratio:.2f} times as often as {reference}"
    headline = f'By "{column}", it approves "{least.value}" {ratio}.'
    detail = (
        f"That is the lowest ratio, and is {'below' if is_low else 'not below'} four fifths, the usual first "
        f"screen for disparate impact. Its 95% interval is {least.approval_ratio_low:.2f} to "
        f"{least.approval_ratio_high:.2f}, from {counted(least.rows, 'row')}."
    )
    return Finding("doubt" if is_low else "plain", headline, detail)
