"""A back-test's result, as the terminal shows it."""

from svmq.cli.outcomes import percent, show_segments
from svmq.cli.terminal import show, show_facts, show_table
from svmq.core.specs.results import BacktestResult, Tested, TestedVersion

_STYLES = {"good": "green", "plain": "", "doubt": "yellow", "bad": "red"}


def show_backtest(result: BacktestResult) -> None:
    show(result.verdict, "bold")
    counts = {
        "Rows": result.rows,
        "Matched": result.matched,
        "Unmatched": result.unmatched,
        "Repeated": result.repeated,
        "No outcome yet": result.open,
        "Rejected": result.rejected,
        "Runs searched": result.runs,
    }
    show_facts({name: f"{count:,}" for name, count in counts.items()})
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


def _rates(tested: Tested) -> list[str]:
    return [f"{tested.rows:,}", percent(tested.stated), percent(tested.observed), f"{tested.jeffreys_p:.4f}"]


def _ranking(tested: TestedVersion) -> list[str]:
    return [
        "" if each is None else f"{each:.4f}" for each in (tested.auc, tested.auc_at_training, tested.auc_p)
    ]
