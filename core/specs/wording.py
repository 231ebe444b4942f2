"""Names and sentences that the terminal, the dashboard and the report share."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from svmq.core.specs.evidence import Standing


class MetricName(NamedTuple):
    """`title` heads a column or a tile, and `brief` goes in a line of the terminal."""

    title: str
    brief: str


METRIC_NAMES = {
    "auc": MetricName("AUC", "AUC"),
    "gini": MetricName("Gini", "Gini"),
    "ks": MetricName("KS", "KS"),
    "average_precision": MetricName("Average precision", "average precision"),
    "brier": MetricName("Brier score", "Brier"),
    "log_loss": MetricName("Log loss", "log loss"),
    "accuracy": MetricName("Accuracy", "accuracy"),
    "balanced_accuracy": MetricName("Balanced accuracy", "balanced accuracy"),
    "f1": MetricName("F1", "F1"),
    "rmse": MetricName("RMSE", "RMSE"),
    "mae": MetricName("MAE", "MAE"),
    "r2": MetricName("R squared", "R2"),
}
# These say what a regression's margin is, and so in which unit its reasons add up.
MARGIN_MEANINGS = {
    "identity": "the target's own unit",
    "logit": "the log odds of the prediction",
    "log": "the logarithm of the prediction",
}
COLUMN_TITLES = {"number": "Numbers", "category": "Categories", "sparse": "Sparse numbers"}
POINTS_OPTIONS = {"score": "points", "odds": "points-odds", "double": "points-double"}
HOW_NOT_TO_INHERIT = "--unset drops one of these, and --fresh inherits nothing."


def write_number(value: float, sign: str = "") -> str:
    """Write an amount in any unit to at least four significant digits. A `sign` of "+" is always shown."""
    return f"{value:{sign},.0f}" if 1_000 <= abs(value) < 1e15 else f"{value:{sign}.4g}"


def write_metric(name: str, value: float) -> str:
    return write_number(value) if name in ("rmse", "mae") else f"{value:.4f}"


def leading_metric(metrics: Mapping[str, float]) -> str:
    """Name the metric that stands for a model in a list. It has an interval, under NAME_low and NAME_high."""
    return "rmse" if "rmse" in metrics else "auc"


def describe_leading_metric(metrics: Mapping[str, float]) -> str:
    name = leading_metric(metrics)
    return f"{METRIC_NAMES[name].brief} {write_metric(name, metrics[name])}"


def provisional_metric(candidates: Sequence["Standing"]) -> str:
    """Return the metric that a running search ranks by, which is the only one that it reports."""
    return next((name for entry in candidates for name in entry.metrics), "auc")


def grid_axes(candidates: Sequence["Standing"]) -> list[str]:
    """Name the settings that place the candidates in their grids, such as C and gamma."""
    return sorted({name for entry in candidates for name in entry.description.numbers})


def describe_dropped(candidates: Sequence["Standing"]) -> str:
    dropped = [entry for entry in candidates if entry.state == "dropped"]
    early = sum(entry.folds != candidates[0].folds for entry in dropped)
    sentences = {
        f"Halving dropped {early} early; their scores come from fewer folds, and do not compare.": early,
        "A dropped blend gains too little on its tables, or no more than chance could.": len(dropped) - early,
    }
    return " ".join(sentence for sentence, count in sentences.items() if count)


def group_columns(columns: Mapping[str, str]) -> dict[str, list[str]]:
    """Group a model's columns under the title of each kind that it has."""
    return {
        title: names
        for kind, title in COLUMN_TITLES.items()
        if (names := [name for name in columns if columns[name] == kind])
    }


def group_inherited(inherited: Mapping[str, Any]) -> dict[str, list[str]]:
    """Write inherited settings as the command's options, each with its values."""
    options = {name: value for name, value in inherited.items() if name not in ("from", "points")}
    options |= {POINTS_OPTIONS[part]: value for part, value in inherited.get("points", {}).items()}
    if "labels" in options:
        options["labels"] = ",".join(options["labels"])
    for name in {"grades", "reason_codes", "bins"} & options.keys():
        options[name] = f"({len(options[name])} rows)"
    options |= {name: ",".join(options[name]) for name in {"only", "columns"} & options.keys()}
    if "scorecard" in options:
        options["scorecard"] = ""
    if "special" in options:
        options["special"] = list_special(options["special"])
    if "reference" in options:
        options["reference"] = [f"{column}={group}" for column, group in options["reference"].items()]
    if isinstance(weights := options.get("class_weight"), dict):
        options["class_weight"] = ",".join(f"{label}={weight:g}" for label, weight in weights.items())
    return {
        name.replace("_", "-"): [
            f"{each:g}" if isinstance(each, float) else str(each)
            for each in (value if isinstance(value, list) else [value])
        ]
        for name, value in options.items()
    }


def list_special(special: Mapping[str, Sequence[float]]) -> list[str]:
    """Write each column's special values as --special takes them."""
    return [f"{name}={','.join(f'{code:.15g}' for code in codes)}" for name, codes in special.items()]


def describe_inherited(inherited: Mapping[str, Any]) -> str:
    said = [
        f"{'-' if name == 'C' else '--'}{name} {each}".rstrip()
        for name, values in group_inherited(inherited).items()
        for each in values
        if name != "columns"
    ]
    said += ["its columns"] if "columns" in inherited else []
    return f"Inherited from {inherited['from']}: {', '.join(said)}."


def describe_progress(progress: Mapping[str, Any]) -> str:
    """Describe a running task's progress: its solver's gap, or an empty string if none is reported."""
    gap = progress.get("kkt_gap")
    return f"{progress.get('gap_name', 'KKT gap')} {gap:.3g}" if gap else ""


def describe_validation(version: Mapping[str, Any]) -> str:
    """Say how a version, as the API lists it, was validated."""
    tested, adjusted = version["out_of_time"], version["adjusted"]
    return "; ".join(
        [
            version["validation"],
            *(
                [f"{describe_leading_metric(tested['metrics'])} out of time, from {tested['since']}"]
                if tested
                else []
            ),
            *([f"adjusted from version {adjusted['version']}"] if adjusted else []),
        ]
    )


def describe_approvals(approval_rate: float | None, bad_rate: float | None) -> str:
    among = "" if bad_rate is None else f", with a bad rate of {bad_rate:.1%} among them"
    return "" if approval_rate is None else f"{approval_rate:.1%} of rows{among}"


def describe_leak(column: str) -> str:
    return (
        f'Column "{column}" gives the outcome away almost by itself. If it is only known after the outcome, '
        "the model will fail on new rows: leave it out with --ignore."
    )
