"""What a credit committee asks of a model of two classes, with the findings that answer each question."""

from typing import NamedTuple

from svmq.api.report import comparisons, decision_findings, findings, scorecards
from svmq.core.data.labels import quote_some
from svmq.core.specs.results import Assessment, Finding

# Each key is the id of the section that holds the evidence.
QUESTIONS = {
    "purpose": "What is it for, and on what data?",
    "performance": "How well does it rank?",
    "today": "Is it better than what we use today?",
    "given-up": "What does it give up?",
    "cutoffs": "Whom does it approve, and at what bad rate?",
    "calibration": "Are its probabilities right?",
    "out-of-time": "Does it hold out of time?",
    "segments": "Is it fair?",
    "cautions": "What should we be careful of?",
}
_NOT_COMPARED = Finding(
    "plain", "That was not measured.", "It was not compared with a less constrained model."
)


class Answer(NamedTuple):
    topic: str
    findings: list[Finding]


def list_answers(result: Assessment) -> list[Answer]:
    """Answer the questions that the figures can. One that was not tested is answered with that fact."""
    found: dict[str, list[Finding | None]] = {"performance": [findings.ranking(result)]}
    if result.metrics:
        found |= {
            "today": [*_today(result), comparisons.baseline(result)],
            "given-up": [comparisons.given_up(result) or _NOT_COMPARED],
            "cutoffs": decision_findings.decisions(result),
            "calibration": [
                findings.probabilities(result),
                *findings.list_misstated(findings.other_segments(result)),
            ],
            "out-of-time": [findings.out_of_time(result) or _not_tested_later(result)],
            "segments": [*_fairness(result), *findings.list_misstated(result.protected)],
        }
    answers = (Answer(topic, [each for each in its if each]) for topic, its in found.items())
    return [answer for answer in answers if answer.findings]


def list_cautions(result: Assessment) -> list[Finding]:
    """List the doubts that belong to no other question."""
    detail = "A column that is named above may have inflated every figure here."
    found = (
        Finding("bad", "The target may have leaked.", detail) if result.leaks else None,
        findings.selection(result),
        scorecards.contrary_points(result),
        _flawed_columns(result),
        findings.solver(result),
    )
    return [each for each in found if each and each.tone != "good"]


def _today(result: Assessment) -> list[Finding | None]:
    found = comparisons.against_today(result)
    detail = "No score in use today was measured on the same rows."
    return found if any(found) else [Finding("plain", "That was not tested.", detail)]


def _not_tested_later(result: Assessment) -> Finding:
    if result.metrics_kind == "test":
        detail = "These figures are an out-of-time test if its rows are later than the training rows."
        return Finding("plain", "That depends on this file.", detail)
    return Finding("doubt", "That was not tested.", "No later period was kept back from training.")


def _fairness(result: Assessment) -> list[Finding | None]:
    if any(found := decision_findings.fairness(result)):
        return found
    why = "No protected column has two groups large enough to compare"
    return [
        Finding(
            "doubt",
            "That was not tested.",
            f"{why if result.protected else 'No protected column was measured'}.",
        )
    ]


def _flawed_columns(result: Assessment) -> Finding | None:
    """Name the columns that the model reads although the data-quality table flags them."""
    flawed = [each for each in result.data_quality if each.flags and each.column in result.columns]
    if not flawed:
        return None
    flags = dict.fromkeys(flag for each in flawed for flag in each.flags)
    detail = " ".join(
        f"{flag.capitalize()}: {quote_some([each.column for each in flawed if flag in each.flags])}."
        for flag in flags
    )
    return Finding("doubt", f"The data-quality checks flag {len(flawed):,} of its columns.", detail)
