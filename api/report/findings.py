"""A report's findings: sentences about the metrics that claim no more than the confidence intervals allow."""

import math
from collections.abc import Sequence

from svmq.api.report import comparisons, decision_findings, number_findings, scorecards
from svmq.api.report.messages import in_words
from svmq.api.report.terms import TERMS
from svmq.api.report.wording import counted, percent, score
from svmq.core.specs.evidence import CalibrationBand, Evidence
from svmq.core.specs.results import AssessedResult, Assessment, Finding
from svmq.core.specs.segments import Segment
from svmq.core.specs.wording import describe_leak

NAMED_GROUPS = 5
_CLASSES = TERMS["classification"]


def list_leaks(result: Assessment) -> list[Finding]:
    """List the target leaks. They go first on a page, because leakage inflates every metric."""
    cautions = (in_words(describe_leak(column)).rpartition(" If ") for column in result.leaks)
    return [Finding("bad", headline, f"If {detail}") for headline, _, detail in cautions]


def other_notes(result: AssessedResult) -> list[str]:
    """Give the notes that `list_leaks` does not already say."""
    said = set(map(describe_leak, result.leaks))
    return [note for note in result.notes if note not in said]


def list_findings(result: Assessment) -> list[Finding]:
    if not result.metrics:
        return [ranking(result), solver(result)]
    if result.task == "regression":
        first = [number_findings.accuracy(result), number_findings.out_of_time(result)]
        last = [number_findings.level(result.evidence)]
    else:
        first = [ranking(result), out_of_time(result)]
        last = [*decision_findings.decisions(result), probabilities(result)]
    found = (
        *first,
        selection(result),
        *comparisons.against_today(result),
        comparisons.baseline(result),
        comparisons.given_up(result),
        *last,
        *decision_findings.fairness(result),
        *list_misstated(result.protected + other_segments(result)),
        scorecards.contrary_points(result),
        solver(result),
    )
    return [finding for finding in found if finding is not None]


def other_segments(result: Assessment) -> list[Segment]:
    """Give a job's --by segments, unless they only repeat its protected groups."""
    segments = result.segments if isinstance(result, AssessedResult) else []
    return [] if all(each in result.protected for each in segments) else segments


def list_misstated(segments: Sequence[Segment]) -> list[Finding]:
    """List the largest groups for which the model is clearly off, and count the rest."""
    largest = sorted((each for each in segments if each.is_misstated), key=lambda each: -each.rows)
    found = [Finding("doubt", *words) for words in dict.fromkeys(map(Segment.describe_misstatement, largest))]
    if more := len(found[NAMED_GROUPS:]):
        headline = f"The model is clearly off in {counted(more, 'smaller group')} too."
        found[NAMED_GROUPS:] = [Finding("doubt", headline, "The table of segments marks them.")]
    return found


def ranking(result: Assessment) -> Finding:
    if not (metrics := result.metrics):
        detail = (
            "It was trained with no folds, so no row was held out: there are no metrics"
            f"{', and the model gives no probabilities or points' if result.labels else ''}. "
            "Train it again with folds, or evaluate it on other rows."
        )
        return Finding("bad", "This model has not been validated.", detail)
    pair = "a bad row above a good one" if result.positive else "a class's own row above another's"
    detail = f"{_CLASSES.estimate(metrics)}, where 0.5 is chance and 1 is perfect."
    if "average_precision" in metrics and decision_findings.is_rare(result.evidence):
        detail += (
            f" Bad rows are rare: average precision is {score(metrics['average_precision'])}, where chance "
            f"would give the bad rate, {score(decision_findings.overall_bad_rate(result.evidence) or 0)}."
        )
    if metrics["auc_low"] <= 0.5:
        return Finding("bad", "The model is not shown to rank better than chance.", detail)
    return Finding("plain", f"The model ranks {pair} {percent(metrics['auc'])} of the time.", detail)


def out_of_time(result: Assessment) -> Finding | None:
    if not (tested := result.out_of_time):
        return None
    metrics, risk = tested.metrics, tested.risk
    detail = (
        f"On the {counted(tested.rows, 'row')} from {tested.since} on, which it was not trained on, "
        f"{_CLASSES.estimate(metrics)}."
    )
    if risk:
        detail += f" It stated {percent(risk.stated)}, and {percent(risk.observed)} was observed."
    if metrics["auc_high"] < result.metrics["auc_low"]:
        return Finding("bad", "It ranks worse in the out-of-time test.", detail)
    if risk and risk.differs:
        return Finding(
            "doubt", "In the out-of-time test it ranks as well, but misstates the level of risk.", detail
        )
    if result.adjusted and not risk:
        return Finding(
            "good",
            "Its ranking holds up in the out-of-time test.",
            f"{detail} This policy was not tested there.",
        )
    return Finding("good", "It holds up in the out-of-time test.", detail)


def selection(result: Assessment) -> Finding | None:
    if result.metrics_kind != "selection":
        return None
    detail = (
        f"The winner of {counted(len(result.standings), 'candidate')} was chosen on the same folds that "
        "measure it, which flatters it. Evaluate it on other rows before signing."
    )
    return Finding("doubt", "These figures are selection scores, not a test.", detail)


def probabilities(result: Assessment) -> Finding:
    return _recalibration(result) or _calibration(result.evidence)


def _recalibration(result: Assessment) -> Finding | None:
    if result.metrics_kind == "test" or not (result.adjusted and (data := result.adjusted.data)):
        return None
    detail = "They fit those rows by design, so confirm them on others by an evaluation or a back-test."
    return Finding(
        "doubt", f"Its probabilities were fitted on the {counted(data.rows, 'row')} of {data.name}.", detail
    )


def _calibration(evidence: Evidence) -> Finding:
    if not (bands := evidence.calibration):
        detail = "It was trained with no folds, which leaves nothing to calibrate them on."
        return Finding("doubt", "The model gives no probabilities or points.", detail)
    worst = max(bands, key=lambda band: abs(band.observed - band.predicted))
    gap = 100 * abs(worst.observed - worst.predicted)
    off = sum(map(_strays, bands))
    verdict = f" In {counted(off, 'band')} the gap is over three standard errors." if off else ""
    return Finding(
        "doubt" if off else "plain",
        f"Stated probabilities miss the observed rate by up to {gap:.1f} percentage points.",
        f"In the worst of {counted(len(bands), 'band')}, which holds {counted(worst.rows, 'row')}, "
        f"the model stated {percent(worst.predicted)} "
        f"and the rate was {percent(worst.observed)}.{verdict}",
    )


def _strays(band: CalibrationBand) -> bool:
    """Return whether a band's observed bad rate is over three standard errors from the predicted one.

    The tolerance includes one extra row, so that a single default does not flag a very low-risk band.
    """
    stated, rows = band.predicted, band.rows
    error = math.sqrt(max(stated * (1 - stated), 0) / rows)
    return abs(band.observed - stated) > 3 * error + 1 / rows


def solver(model: Assessment) -> Finding:
    gap, fits = model.description.gaps, model.fits
    if short := sum(not fit.converged for fit in fits):
        where = f" in {short} of {len(fits)} fits" if len(fits) > 1 else ""
        detail = f"{gap}, so this is not the model that its parameters describe."
        return Finding("bad", f"The solver did not converge{where}.", detail)
    return Finding("good", "The solver converged.", f"{gap}, within the tolerance.")
