"""Printing a result's figures by segment and by band in the terminal."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from svmq.cli.terminal import show, show_table
from svmq.core.specs.wording import write_number

if TYPE_CHECKING:
    from svmq.core.specs.evidence import Evidence
    from svmq.core.specs.segments import Segment

SHOWN_SEGMENTS = 20


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def amount(value: float | None) -> str:
    return "" if value is None else write_number(value)


def show_bands(evidence: "Evidence") -> None:
    """Show a regression's predicted against observed, from its lowest predictions to its highest."""
    if bands := evidence.prediction_bands:
        rows = (
            (
                place,
                f"{each.rows:,}",
                amount(each.predicted),
                amount(each.observed),
                f"{amount(each.observed_low)} to {amount(each.observed_high)}",
            )
            for place, each in enumerate(bands, 1)
        )
        show()
        show_table(["Band", "Rows", "Predicted", "Observed", "95% interval"], rows)


def show_segments(segments: Sequence["Segment"]) -> None:
    """Show each column's largest segments, and any other that stands out."""
    for column, group in groupby(segments, lambda segment: segment.column):
        its = list(group)
        largest = {each.value for each in sorted(its, key=lambda each: -each.rows)[:SHOWN_SEGMENTS]}
        shown = [_describe(each) for each in its if each.value in largest | {each.reference} or each.remark]
        headers = [name for name in shown[0] if any(row[name] for row in shown)]
        show()
        show_table([column, *headers[1:]], ([row[name] for name in headers] for row in shown))
        if len(shown) < len(its):
            show(f"And {len(its) - len(shown)} smaller ones, which --json lists.")
        if its[0].reference is not None:
            show(f'Approval ratios are to "{its[0].reference}".')
        for each in its:
            if each.is_misstated:
                show(" ".join(each.describe_misstatement()), "yellow")


def _describe(each: "Segment") -> dict[str, str]:
    ratio, score, metrics = each.approval_ratio, each.drift and each.drift.score, each.metrics or {}
    return {
        "Value": each.value,
        "Rows": f"{each.rows:,}",
        "Stated": percent(each.mean_probability),
        "Predicted": amount(each.mean_prediction),
        "Observed": (percent if each.mean_prediction is None else amount)(each.observed),
        "AUC": f"{metrics['auc']:.4f}" if "auc" in metrics else "",
        "RMSE": amount(metrics.get("rmse")),
        "Approved": percent(each.approval_rate),
        "Approval ratio": ""
        if ratio is None
        else f"{ratio:.2f} ({each.approval_ratio_low:.2f} to {each.approval_ratio_high:.2f})",
        "Score PSI": f"{score.psi:.2f}{' (within chance)' * score.is_high_by_chance}" if score else "",
        "Stands out": each.remark or "",
    }
