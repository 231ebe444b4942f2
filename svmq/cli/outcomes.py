"""Segments and back-tests, for people."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from svmq.cli.terminal import show, show_facts, show_table

if TYPE_CHECKING:
    from svmq.core.specs.results import BacktestResult, Tested, TestedVersion
    from svmq.core.specs.segments import Segment

SHOWN_SEGMENTS = 20
_STYLES = {"good": "green", "plain": "", "doubt": "yellow", "bad": "red"}


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def show_segments(segments: Sequence["Segment"]) -> None:
    """The largest of each column, and any other that stands out."""
    for column, group in groupby(segments, lambda segment: segment.column):
        its = list(group)
        shown = [_describe(each) for at, each in enumerate(its) if at < SHOWN_SEGMENTS or each.remark]
        headers = [name for name in shown[0] if any(row[name] for row in shown)]
        show()
        show_table([column, *headers[1:]], ([row[name] for name in headers] for row in shown))
        if len(shown) < len(its):
            show(f"And {len(its) - len(shown)} smaller ones, which --json lists.")


def _describe(each: "Segment") -> dict[str, str]:
    ratio, score = each.approval_ratio, each.drift and each.drift.score
    return {
        "Value": each.value,
        "Rows": f"{each.rows:,}",
        "Stated": percent(each.mean_probability),
        "Observed": percent(each.observed),
        "AUC": f"{each.metrics['auc']:.4f}" if each.metrics else "",
        "Approved": percent(each.approval_rate),
        "Approval ratio": ""
        if ratio is None
        else f"{ratio:.2f} ({each.approval_ratio_low:.2f} to {each.approval_ratio_high:.2f})",
        "Score PSI": f"{score.psi:.2f}{' (within chance)' * (score.psi > 0.1 and not score.significant)}"
        if score
        else "",
        "Stands out": each.remark or "",
    }


def show_backtest(result: "BacktestResult") -> None:
    show(result.verdict, "bold")
    counts = {"Matched": result.matched, "Unmatched": result.unmatched, "Repeated": result.repeated or None}
    counts |= {"No outcome yet": result.open or None, "Runs searched": result.runs}
    show_facts({name: count if count is None else f"{count:,}" for name, count in counts.items()})
    show()
    rates, ranking = ["Rows", "Stated", "Observed", "Jeffreys p"], ["AUC", "At training", "AUC p"]
    parts = [*((each.period, each) for each in result.periods), *(("All", each) for each in result.versions)]
    rows = ((month, each.version, *_rates(each), *_ranking(each)) for month, each in parts)
    show_table(["Month", "Version", *rates, *ranking], rows)
    if result.grades:
        show()
        show_table(["Grade", *rates], ((each.grade, *_rates(each)) for each in result.grades))
    show_segments(result.segments)
    show()
    for finding in result.findings:
        show(f"{finding.headline} {finding.detail}", _STYLES[finding.tone])


def _rates(tested: "Tested") -> list[str]:
    return [f"{tested.rows:,}", percent(tested.stated), percent(tested.observed), f"{tested.jeffreys_p:.4f}"]


def _ranking(tested: "TestedVersion") -> list[str]:
    return [
        "" if each is None else f"{each:.4f}" for each in (tested.auc, tested.auc_at_training, tested.auc_p)
    ]
