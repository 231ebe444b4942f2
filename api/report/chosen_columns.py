"""The words for a choice of columns: how many were kept, and why the others were dropped."""

from collections import Counter, defaultdict

from svmq.api.report.wording import counted
from svmq.core.specs.results import Assessment
from svmq.core.specs.scorecards import DroppedColumn, Why

_WHY: dict[Why, str] = {
    "weak": "as weaker than those kept",
    "redundant": "for saying much the same as a kept column",
    "rare": "as too rare to fill a bin",
    "unapproved": "only to keep the earlier version's columns",
}


def describe_choice(result: Assessment) -> str:
    """Count the columns kept and dropped, or give an empty string if none was dropped."""
    if not (dropped := result.dropped):
        return ""
    kept, counts = len(result.columns), Counter(each.why for each in dropped)
    *first, last = (f"{counts[why]:,} {words}" for why, words in _WHY.items() if counts[why])
    why = ", ".join([*first, f"and {last}" if first else last])
    return f"It kept {kept:,} of {counted(kept + len(dropped), 'candidate column')}. It dropped {why}."


def group_dropped(result: Assessment) -> dict[str, list[DroppedColumn]]:
    """Gather the dropped columns under their reasons, the weak ones last."""
    groups = defaultdict(list)
    for each in sorted(result.dropped, key=lambda each: each.why == "weak"):
        groups[each.reason].append(each)
    return dict(groups)
