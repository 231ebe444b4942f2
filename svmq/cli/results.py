"""A job's result, for people."""

from typing import TYPE_CHECKING

from svmq.cli.terminal import plain, say, show, show_facts, show_grid, table
from svmq.core.records import Json
from svmq.core.specs.wording import describe_inherited

if TYPE_CHECKING:
    from rich.table import Table


SHOWN_CANDIDATES = 10
SHOWN_REJECTIONS = 5
_METRIC_NAMES = {
    "auc": "AUC",
    "gini": "Gini",
    "ks": "KS",
    "brier": "Brier",
    "log_loss": "log loss",
    "f1": "F1",
}
_MEASURED_BY = {
    "cross-validation": "Cross-validated",
    "selection": "Selection score",
    "test": "On this file",
    "none": "Validation",
}


def show_result(job: Json) -> None:
    result = job["result"]
    {"score": _show_scoring, "evaluate": _show_evaluation}.get(job["kind"], _show_training)(result)
    say_notes(result)


def show_unpublished(job: Json) -> None:
    if job["state"] == "held":
        show_result(job)


def say_notes(result: Json) -> None:
    if rejected := result.get("rejected"):
        say(f"{rejected:,} {'row was' if rejected == 1 else 'rows were'} rejected:", style="yellow")
        for rejection in result.get("rejections", [])[:SHOWN_REJECTIONS]:
            say(f"  row {rejection['row']}, {rejection['cause']}")
    for note in (*result.get("notes", ()), *result.get("warnings", ())):
        say(note, style="yellow")


def describe_params(params: Json) -> str:
    numbers = [
        f"{name} {plain(params[name])}" for name in ("C", "gamma", "degree", "coef0") if name in params
    ]
    return ", ".join([params["kernel"], f"{params['loss']} loss", *numbers])


def describe_metrics(metrics: Json, also: str | None = None) -> str:
    if not metrics:
        return "none"
    auc = f"AUC {metrics['auc']:.4f} ({metrics['auc_low']:.4f} to {metrics['auc_high']:.4f})"
    names = (
        ("gini", "ks", "brier", "accuracy")
        if "gini" in metrics
        else ("accuracy", "balanced_accuracy", "log_loss")
    )
    shown = [name for name in dict.fromkeys((*names, also)) if name in metrics and name != "auc"]
    return ", ".join([auc, *(f"{metric_name(name)} {metrics[name]:.4f}" for name in shown if name)])


def metric_name(metric: str) -> str:
    return _METRIC_NAMES.get(metric, metric.replace("_", " "))


def model_facts(model: Json) -> dict[str, object]:
    """What a job's result and a registered version have in common."""
    fits, baseline = model["fits"], model["evidence"].get("baseline")
    state = "converged" if all(fit["converged"] for fit in fits) else "NOT converged"
    gap = max(float("inf") if fit["kkt_gap"] is None else fit["kkt_gap"] for fit in fits)
    size = (
        f"{fits[0]['support_vectors']:,} support vectors"
        if len(fits) == 1
        else f"{len(fits)} one-vs-rest fits"
    )
    return {
        "Positive label": model["positive"],
        "Classes": None if model["positive"] else len(model["labels"]),
        **_columns_by_kind(model["columns"]),
        "Model": describe_params(model["params"]),
        "Solver": f"{state}, KKT gap {gap:.2g}, {size}",
        _MEASURED_BY[model["metrics_kind"]]: describe_metrics(model["metrics"], model.get("metric")),
        "Logistic regression": baseline and describe_metrics(baseline["metrics"], model.get("metric")),
    }


def _columns_by_kind(columns: dict[str, str]) -> dict[str, str]:
    titles = {"number": "Numbers", "category": "Categories", "sparse": "Sparse numbers"}
    return {
        title: ", ".join(name for name in columns if columns[name] == kind) for kind, title in titles.items()
    }


def leaderboard(candidates: list[Json], metric: str | None = None) -> "Table":
    metric = metric or next(iter(candidates[0]["metrics"]), "auc")
    rows = (
        (
            place,
            describe_params(entry["params"]),
            f"{entry['metrics'][metric]:.4f}" if metric in entry["metrics"] else "",
            entry.get("folds"),
            entry["state"] if entry["state"] in ("dropped", "failed") else "",
        )
        for place, entry in enumerate(candidates, 1)
    )
    return table(["#", "Candidate", metric_name(metric), "Folds", ""], rows)


def _show_training(result: Json) -> None:
    ref = f"{result['model']}:{result['version']}"
    if candidates := result.get("candidates"):
        show_grid(leaderboard(candidates[:SHOWN_CANDIDATES], result["metric"]))
        failed = [entry for entry in candidates if entry["state"] == "failed"]
        causes = " ".join(dict.fromkeys(entry["error"] for entry in failed))
        show(
            f"{len(candidates)} candidates" + (f", of which {len(failed)} failed. {causes}" if failed else "")
        )
        if any(entry["state"] == "dropped" for entry in candidates[:SHOWN_CANDIDATES]):
            show("A dropped candidate's figure is from fewer folds, so it does not compare with the others.")
        show()
    show(
        f"Registered {ref}{', the champion' if result['champion'] else ''}, from {result['rows']:,} rows.",
        "bold",
    )
    show_facts(model_facts(result))
    if inherited := result.get("inherited"):
        show(f"{describe_inherited(inherited)} --fresh inherits nothing.")
    if candidates:
        say("A selection score flatters the winner a little: confirm it on other rows with `svmq evaluate`.")
    if not result["champion"] and not result["warnings"]:
        say(f"To make it the champion: svmq models promote {ref}")


def _show_scoring(result: Json) -> None:
    show(
        f"Scored {result['scored']:,} of {result['rows']:,} rows with {result['model']}:{result['version']}.",
        "bold",
    )
    drift = result["drift"]
    watched = ({"the score": drift["score"]} if drift["score"] else {}) | drift["columns"]
    flagged = sorted(
        (name for name in watched if watched[name]["flagged"]), key=lambda name: -watched[name]["psi"]
    )
    show_facts(
        {
            "Positive label": result["positive"],
            "Predictions": ", ".join(f"{label}: {count:,}" for label, count in result["predictions"].items()),
            "Rejected": f"{result['rejected']:,}",
            "With a note": f"{result['noted']:,}" if result.get("noted") else None,
            "Unfamiliar": ", ".join(
                f"{name} ({rows:,} rows)" for name, rows in result.get("unfamiliar", {}).items()
            ),
            "Drift": ", ".join(f"{name} (PSI {watched[name]['psi']:.2f})" for name in flagged) or "none",
            "Reasons": result.get("reasons"),
        }
    )


def _show_evaluation(result: Json) -> None:
    show(f"Evaluated {result['model']}:{result['version']} on {result['scored']:,} rows.", "bold")
    facts = model_facts(result)
    if risk := result.get("risk"):
        facts["Stated, observed"] = f"{risk['stated']:.1%}, {risk['observed']:.1%}"
    if result.get("approval_rate") is not None:
        facts["Approves"] = f"{result['approval_rate']:.1%}"
    if against := result.get("against"):
        gain = against["auc_difference"]
        facts[f"{against['model']}:{against['version']}"] = describe_metrics(against["metrics"])
        facts["AUC difference"] = f"{gain['value']:+.4f} ({gain['low']:+.4f} to {gain['high']:+.4f})"
        moves = "".join(
            f"; {move['from']} to {move['to']}: {move['rows']:,}" for move in against["moves"][:6]
        )
        facts["Decisions changed"] = f"{against['changed']:,}{moves}"
    show_facts(facts)
