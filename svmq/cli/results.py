"""Printing a job's result in the terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from svmq.cli.outcomes import percent, show_bands, show_segments
from svmq.cli.terminal import Styled, say, show, show_facts, show_grid, show_table, table
from svmq.core.specs.wording import (
    HOW_NOT_TO_INHERIT,
    MARGIN_MEANINGS,
    METRIC_NAMES,
    describe_approvals,
    describe_dropped,
    describe_inherited,
    group_columns,
    leading_metric,
    list_special,
    provisional_metric,
    write_metric,
    write_number,
)

if TYPE_CHECKING:
    from rich.table import Table

    from svmq.core.specs.evidence import Metrics, OutOfTime, Standing, StatedRate
    from svmq.core.specs.results import (
        AdjustmentResult,
        Assessment,
        EvaluationResult,
        JobResult,
        ScoringResult,
        SearchResult,
        TrainingResult,
    )
    from svmq.core.specs.segments import Watched


SHOWN_CANDIDATES = 10
SHOWN_REJECTIONS = 5
SHOWN_MOVES = 6
SHOWN_IMPORTANCES = 5
_DRIFT_STYLES = {"drifted": "red", "shifting": "yellow", "not flagged": ""}
_MEASURED_BY = {
    "cross-validation": "Cross-validated",
    "selection": "Selection score",
    "test": "On this file",
    "none": "Validation",
}


def show_training(result: "TrainingResult") -> None:
    _show_registered(result)
    _suggest_promotion(result)


def show_search(result: "SearchResult") -> None:
    best = result.candidates[:SHOWN_CANDIDATES]
    show_grid(leaderboard(best, result.metric))
    errors = [entry.error or "" for entry in result.candidates if entry.state == "failed"]
    failures = f", of which {len(errors)} failed. {' '.join(dict.fromkeys(errors))}" if errors else ""
    show(f"{len(result.candidates)} candidates{failures}")
    if any(entry.state == "dropped" for entry in best):
        show(describe_dropped(result.candidates))
    show()
    _show_registered(result, result.metric)
    say("A selection score flatters the winner a little: confirm it on other rows with `svmq evaluate`.")
    _suggest_promotion(result)


def show_scoring(result: "ScoringResult") -> None:
    show(f"Scored {result.scored:,} of {result.rows:,} rows with {result.ref}.", "bold")
    watched = result.drift.watched()
    show_facts(
        {
            "Positive label": result.positive,
            "Predictions": ", ".join(f"{label}: {count:,}" for label, count in result.predictions.items()),
            "Mean prediction": None if (mean := result.mean_prediction) is None else write_number(mean),
            "Rejected": f"{result.rejected:,}",
            "With a note": f"{result.noted:,}" if result.noted else None,
            "Unfamiliar": ", ".join(f"{name} ({rows:,} rows)" for name, rows in result.unfamiliar.items()),
            "Score PSI": next((_describe_psi(each) for each in watched if each.column is None), None),
            "Drift": _describe_drift(watched),
            "Reasons": result.reasons,
        }
    )
    show_segments(result.segments)


def _describe_psi(score: "Watched") -> Styled:
    caveat = " (within chance for so few rows)" if score.drift.is_high_by_chance else ""
    return Styled(score.drift.printed_psi + caveat, _DRIFT_STYLES[score.verdict])


def _describe_drift(watched: Sequence["Watched"]) -> Styled:
    """List the score and columns that are drifted or shifting, in the colour of the most severe verdict."""
    moved = [each for each in watched if each.verdict != "not flagged"]
    if not moved:
        return Styled("none", "")
    names = ", ".join(f"{each.name} (PSI {each.drift.psi:.2f})" for each in moved)
    return Styled(names, _DRIFT_STYLES[moved[0].verdict])


def show_evaluation(result: "EvaluationResult") -> None:
    show(f"Evaluated {result.ref} on {result.scored:,} rows.", "bold")
    facts = model_facts(result)
    facts |= _stated_and_observed(result, result.risk)
    if against := result.against:
        facts[against.ref] = _describe_metrics(against.metrics)
    if against and (change := against.rmse_difference):
        value, low, high = (write_number(each, "+") for each in (change.value, change.low, change.high))
        facts["RMSE difference"] = f"{value} ({low} to {high})"
        facts["Predictions"] = f"{against.now_right:,} came closer, and {against.now_wrong:,} did worse"
    elif against:
        gain = against.gain
        facts["AUC difference"] = f"{gain.value:+.4f} ({gain.low:+.4f} to {gain.high:+.4f})"
        moves = "".join(f"; {move.old} to {move.new}: {move.rows:,}" for move in against.moves[:SHOWN_MOVES])
        facts["Decisions changed"] = f"{against.changed:,}{moves}"
    show_facts(facts)
    show_bands(result.evidence)
    show_tables(result)
    if any(each not in result.protected for each in result.segments):
        show_segments(result.segments)


def say_notes(result: "JobResult", warnings: Sequence[str]) -> None:
    if rejected := result.rejected:
        counted = f"{rejected:,} {'row was' if rejected == 1 else 'rows were'} rejected"
        say(counted + (":" if result.rejections else "."), style="yellow")
        for rejection in result.rejections[:SHOWN_REJECTIONS]:
            whose = f" (id {rejection.id})" if rejection.id else ""
            say(f"  row {rejection.row}{whose}, {rejection.cause}")
    for note in (*result.notes, *warnings):
        say(note, style="yellow")


def model_facts(model: "Assessment", extra_metric: str | None = None) -> dict[str, object]:
    """List the facts that a job's result and a registered version have in common."""
    tested, adjusted = model.out_of_time, model.adjusted
    description, fitting = model.description, model.settings.fitting
    baseline, ranked = model.evidence.baseline, sorted(model.importance.items(), key=lambda each: -each[1])
    link = model.link
    moving, plain = ("Prediction", "Linear regression") if link else ("Risk", "Logistic regression")
    return {
        "Positive label": model.positive,
        "Classes": len(model.labels) if len(model.labels) > 2 else None,
        "Predicts": link and f"{model.target}, {_describe_range(link.lowest, link.highest)}",
        "Reasons add up in": link and MARGIN_MEANINGS[link.name],
        **{title: ", ".join(names) for title, names in group_columns(model.columns).items()},
        "Model": description.headline,
        **{f"  {title}": settings for title, settings in description.settings},
        "Why": description.choice,
        "Also known as": description.known_as,
        f"{moving} never falls with": ", ".join(fitting.increasing),
        f"{moving} never rises with": ", ".join(fitting.decreasing),
        "Special values": "; ".join(list_special(fitting.special)),
        "Most important": ", ".join(f"{name} {share:.0%}" for name, share in ranked[:SHOWN_IMPORTANCES]),
        "Solver": description.solver,
        _MEASURED_BY[model.metrics_kind]: _describe_metrics(model.metrics, extra_metric),
        plain: baseline and _describe_metrics(baseline.metrics, extra_metric),
        **_stated_and_observed(model, model.evidence.means),
        "Validated on": model.validation if model.metrics and model.metrics_kind != "test" else None,
        "Adjusted": adjusted
        and f"from version {adjusted.version}: {'; '.join(adjusted.changes) or 'no change'}",
        "Cut-off": model.cutoff if model.evidence.cutoffs else None,
        "Approves": _describe_approvals(model, model.approval_rate, model.bad_rate),
        "Reason codes": len({each.code for each in model.reason_codes}) or None,
    } | (_out_of_time_facts(model, tested) if tested else {})


def _describe_range(lowest: float | None, highest: float | None) -> str:
    if lowest is None:
        return "a number"
    return (
        f"a number from {write_number(lowest)} {'up' if highest is None else f'to {write_number(highest)}'}"
    )


def _stated_and_observed(
    model: "Assessment", risk: "StatedRate | None", indent: str = ""
) -> dict[str, object]:
    title, write = ("Predicted, observed", write_number) if model.link else ("Stated, observed", percent)
    return {indent + title: f"{write(risk.stated)}, {write(risk.observed)}"} if risk else {}


def _describe_approvals(model: "Assessment", approval_rate: float | None, bad_rate: float | None) -> str:
    described = describe_approvals(approval_rate, bad_rate)
    refusals_imputed = model.metrics_kind != "test" and model.adjusted and model.adjusted.approved_only
    return described.replace("of rows", "of applicants") if refusals_imputed else described


def _out_of_time_facts(model: "Assessment", tested: "OutOfTime") -> dict[str, object]:
    return {
        "Out-of-time test": f"{tested.rows:,} rows from {tested.since}: {_describe_metrics(tested.metrics)}",
        **_stated_and_observed(model, tested.risk, "  "),
        "  Approves": describe_approvals(tested.approval_rate, tested.bad_rate),
    }


def show_tables(model: "Assessment") -> None:
    from svmq.cli.scorecards import show_evidence

    show_evidence(model)
    if bands := model.evidence.grades:
        show()
        rows = ((band.grade, *map(percent, (band.share, band.stated, band.observed))) for band in bands)
        show_table(["Grade", "Share", "Stated", "Observed"], rows)
    show_segments(model.protected)


def show_adjustment(result: "AdjustmentResult") -> None:
    from svmq.cli.scorecards import show_moves

    show(f"Registered {result.ref}{', the champion' if result.champion else ''}.", "bold")
    facts = model_facts(result)
    shown = {name: facts[name] for name in ("Adjusted", "Cut-off", "Approves", "Reason codes")}
    if adjusted := result.adjusted:
        shown["Measured on"] = None if result.link else adjusted.rows
        if (before := adjusted.before) and (after := adjusted.after):
            shown["Stated, observed"] = f"{after.stated:.1%}, {after.observed:.1%}"
            approves = _describe_approvals(result, before.approval_rate, before.bad_rate)
            shown[f"Version {adjusted.version}"] = f"states {before.stated:.1%}; approves {approves}"
    show_facts(shown)
    show_tables(result)
    if result.differences:
        show_moves(result.differences)
    _suggest_promotion(result)


def leaderboard(candidates: Sequence["Standing"], metric: str | None = None) -> "Table":
    metric = metric or provisional_metric(candidates)
    rows = (
        (
            place,
            entry.description.candidate,
            write_metric(metric, entry.metrics[metric]) if metric in entry.metrics else "",
            entry.folds,
            entry.state if entry.state in ("dropped", "failed") else "",
        )
        for place, entry in enumerate(candidates, 1)
    )
    return table(["#", "Candidate", METRIC_NAMES[metric].brief, "Folds", ""], rows)


def _show_registered(result: "TrainingResult", extra_metric: str | None = None) -> None:
    from svmq.cli.scorecards import show_moves

    champion = ", the champion" if result.champion else ""
    show(f"Registered {result.ref}{champion}, from {result.rows:,} rows.", "bold")
    show_facts(model_facts(result, extra_metric))
    show_tables(result)
    if differences := result.differences:
        show()
        if facts := differences.facts():
            show(f"What differs from {differences.against}:", "bold")
            show_facts(dict(facts))
        else:
            show(f"It has the same columns and settings as {differences.against}.")
        show_moves(differences)
    if result.inherited:
        show(f"{describe_inherited(result.inherited)} {HOW_NOT_TO_INHERIT}")


def _suggest_promotion(result: "TrainingResult") -> None:
    if not result.champion and not result.warnings:
        say(f"To make it the champion: svmq models promote {result.ref}")


def _describe_metrics(metrics: "Metrics", extra: str | None = None) -> str:
    if not metrics:
        return "none"
    lead = leading_metric(metrics)
    value, low, high = (write_metric(lead, metrics[lead + end]) for end in ("", "_low", "_high"))
    names = (
        ("gini", "ks", "average_precision", "brier", "accuracy")
        if "gini" in metrics
        else ("accuracy", "balanced_accuracy", "log_loss", "mae", "r2")
    )
    shown = [name for name in dict.fromkeys((*names, extra)) if name and name in metrics and name != lead]
    others = (f"{METRIC_NAMES[name].brief} {write_metric(name, metrics[name])}" for name in shown)
    return ", ".join([f"{METRIC_NAMES[lead].brief} {value} ({low} to {high})", *others])
