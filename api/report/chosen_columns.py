"""The words for a choice of columns: how many were kept, and why the others were dropped."""

from collections import defaultdict

from svmq.api.report.wording import counted
from svmq.core.specs.results import Assessment
from svmq.core.specs.scorecards import DroppedColumn


def describe_choice(result: Assessment) -> str:
    """Count the columns kept and dropped, or give an empty string if none was dropped."""
    if not (dropped := result.dropped):
        return ""
    kept, redundant = len(result.columns), sum(each.why == "redundant" for each in dropped)
    reasons = {"as weak": len(dropped) - redundant, "for saying much the same as a kept column": redundant}
    why = ", and ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)
    return f"It kept {kept:,} of {counted(kept + len(dropped), 'candidate column')}. It dropped {why}."


def group_dropped(result: Assessment) -> dict[str, list[DroppedColumn]]:
    """Gather the dropped columns under their reasons, the redundant ones first."""
    groups = defaultdict(list)
    for each in sorted(result.dropped, key=lambda each: each.why == "weak"):
        groups[each.reason].append(each)
    return dict(groups)
