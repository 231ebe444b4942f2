"""The public form of a back-test, from which no single customer's outcome can be worked out."""

from collections.abc import Sequence
from typing import TypeVar

from svmq.core.backtest.findings import FINDINGS
from svmq.core.evidence.disclosure import (
    exposes,
    find_hidden,
    public_evidence,
    rate_of_numbers,
    without_decisions,
)
from svmq.core.specs.results import BacktestResult, Tested

Group = TypeVar("Group", bound=Tested)


def is_exposed(result: BacktestResult) -> bool:
    """Return whether even the overall figures would give outcomes away."""
    return exposes(result.overall.rows, _rate_of(result.overall))


def public_backtest(result: BacktestResult) -> BacktestResult:
    """Remove the versions, months and grades that would reveal individual outcomes, and their findings."""
    versions, grades = _shown(result.versions), _shown(result.grades or [])
    # Check each version's months together, since a hidden month could be derived from the version's total.
    shown_months = [
        month
        for tested in versions
        for month in _shown([each for each in result.periods if each.version == tested.version])
    ]
    periods = [each for each in result.periods if each in shown_months]
    # Few declined rows have an outcome, and the accuracy would give theirs away.
    metrics = without_decisions(result.metrics)
    public = result.model_copy(update={"evidence": public_evidence(result.evidence), "metrics": metrics})
    if (versions, periods, grades) == (result.versions, result.periods, result.grades or []):
        return public
    findings = FINDINGS[result.task].list_all(versions, periods, grades)
    last = next((each for each in versions if each.version == result.version), None)
    verdict = f"The verdict on version {result.version} needs a key with the review role."
    changes: dict[str, object] = {
        "versions": versions,
        "periods": periods,
        "grades": grades or None,
        "findings": findings,
    }
    return public.model_copy(update=changes | {"verdict": result.verdict if last else verdict})


def _shown(groups: Sequence[Group]) -> list[Group]:
    hidden = find_hidden([(each.rows, _rate_of(each)) for each in groups])
    return [each for at, each in enumerate(groups) if at not in hidden]


def _rate_of(group: Tested) -> float:
    return group.observed if group.metrics is None else rate_of_numbers("r2" in group.metrics)
