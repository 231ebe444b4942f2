"""A back-test's result, as the terminal shows it."""

from svmq.cli.outcomes import amount, percent, show_bands, show_segments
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
    describe = _of_a_number if result.task == "regression" else _of_classes
    parts = [*((each.period, each) for each in result.periods), *(("All", each) for each in result.versions)]
    _show_rows([{"Month": month, "Version": str(each.version)} | describe(each) for month, each in parts])
    _show_rows([{"Grade": each.grade} | _rates(each) for each in result.grades or ()])
    show_bands(result.evidence)
    show_segments(result.segments)
    show()
    for finding in result.findings:
        show(f"{finding.headline} {finding.detail}", _STYLES[finding.tone])


def _show_rows(rows: list[dict[str, str]]) -> None:
    if rows:
        show()
        show_table(list(rows[0]), (list(row.values()) for row in rows))


def _rates(tested: Tested) -> dict[str, str]:
    return {
        "Rows": f"{tested.rows:,}",
        "Stated": percent(tested.stated),
        "Observed": percent(tested.observed),
        "Jeffreys p": _four_places(tested.jeffreys_p),
    }


def _of_classes(tested: TestedVersion) -> dict[str, str]:
    ranking = {"AUC": tested.auc, "At training": tested.auc_at_training, "AUC p": tested.auc_p}
    return _rates(tested) | {title: _four_places(value) for title, value in ranking.items()}


def _of_a_number(tested: TestedVersion) -> dict[str, str]:
    return {
        "Rows": f"{tested.rows:,}",
        "Predicted": amount(tested.stated),
        "Observed": amount(tested.observed),
        "Mean p": _four_places(tested.mean_p),
        "RMSE": amount((tested.metrics or {}).get("rmse")),
        "At training": amount(tested.rmse_at_training),
        "RMSE p": _four_places(tested.rmse_p),
    }


def _four_places(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}"
