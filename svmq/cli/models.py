"""`svmq models`."""

from pathlib import Path
from typing import Annotated

import typer

import svmq
from svmq.cli import options, results
from svmq.cli.jobs import show_jobs
from svmq.cli.options import Deciding, ModelName, Reading, Submitting, text, with_groups
from svmq.cli.outcomes import amount, percent
from svmq.cli.terminal import emit, local_time, say, show, show_facts, show_table
from svmq.cli.waiting import check_report, follow, wait_with_progress
from svmq.core.records import Json
from svmq.core.specs.wording import METRIC_NAMES, describe_leak, describe_validation, write_metric

commands = typer.Typer(
    help="List, adjust, promote, roll back, export and import model versions.", no_args_is_help=True
)

Force = Annotated[
    bool,
    typer.Option(
        "--force", help="Accept a withdrawn version, an unconverged fit, or columns or labels new to callers."
    ),
]


@commands.command("list")
def list_models(json: options.Json = False) -> None:
    """List the models with their aliases."""
    with svmq.Client() as client:
        emit(client.models.list(), json, _show_models)


def _show_models(models: list[Json]) -> None:
    rows = (
        (model["name"], model["latest_version"], ", ".join(f"{a}: {v}" for a, v in model["aliases"].items()))
        for model in models
    )
    show_table(["Model", "Versions", "Aliases"], rows, "No models yet: `svmq train` makes one.")


@commands.command("show")
def show_model(ref: options.Ref, json: options.Json = False) -> None:
    """Show a version, and list its model's others."""
    with svmq.Client() as client:
        emit(client.models.get(ref), json, _show_model)


def _show_model(model: Json) -> None:
    from svmq.cli.scorecards import show_card
    from svmq.core.specs.description import Description
    from svmq.core.specs.results import Assessment

    assessed = Assessment.model_validate({"model": model["name"]} | model, extra="ignore")
    marks = ["(withdrawn)"] if model["withdrawn"] else [f"@{alias}" for alias in model["aliases"]]
    show(" ".join([assessed.ref, *marks]), "bold")
    data = assessed.data
    show_facts(
        {"Target": assessed.target}
        | results.model_facts(assessed)
        | {"Data": f"{data.name}, {data.rows:,} rows, SHA-256 {data.sha256}"}
        | {"Warning": "; ".join(model["warnings"])}
    )
    results.show_tables(assessed)
    show_card(assessed)
    _warn([*map(describe_leak, assessed.leaks), *model["cautions"]])
    show()
    metric = "rmse" if assessed.link else "auc"
    rows = (
        (
            version["version"],
            "withdrawn" if version["withdrawn"] else ", ".join(version["aliases"]),
            Description.model_validate(version["description"], extra="ignore").brief,
            write_metric(metric, version["metrics"][metric]) if version["metrics"] else "",
            describe_validation(version),
            local_time(version["created_at"]),
        )
        for version in model["versions"]
    )
    show_table(
        ["Version", "Aliases", "Model", METRIC_NAMES[metric].brief, "Validated on", "Registered"], rows
    )
    if model["rollback_target"]:
        show(f"\nA rollback would restore version {model['rollback_target']}.")


@commands.command()
@with_groups
def promote(
    ref: options.Ref,
    reading: Reading,
    reason: options.Reason = "",
    alias: Annotated[
        str, typer.Option(metavar="NAME", help="The alias to move, such as challenger or fallback.")
    ] = "champion",
    gate: Annotated[
        str | None,
        text("DATA", "Only if, on this labelled file, it does as well as the champion."),
    ] = None,
    min_gain: Annotated[
        float | None, text("GAIN", "The rise in AUC, or fall in RMSE, that it needs there.  [default: 0]")
    ] = None,
    max_shift: Annotated[
        float | None, text("SHARE", "How far it may move the approval rate there.  [default: 0.05]")
    ] = None,
    force: Force = False,
    json: options.Json = False,
) -> None:
    """Make a version the champion, or give it another alias.

    \b
    Examples:
      svmq models promote credit:2 --alias challenger
      svmq models promote credit:2 --gate last-quarter.csv --reason "Approved by the risk committee"
    """
    with svmq.Client() as client:
        evaluation = None
        if gate is not None:
            champion = client.models.get(ref)["name"]
            job = client.evaluate(ref, options.source(gate), against=champion, **reading.given())
            wait_with_progress(job)
            evaluation = job.id
        asked = {
            "alias": alias,
            "reason": reason,
            "force": force,
            "evaluation": evaluation,
            "min_gain": min_gain,
            "max_shift": max_shift,
        }
        change = client.models.promote(ref, **asked)
    emit(change, json, _show_change)
    _warn(change["warnings"])


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        say(warning, "yellow")


def _show_change(change: Json) -> None:
    before = f", in place of version {change['previous_version']}" if change["previous_version"] else ""
    show(f"{change['model']}:{change['version']} is now the {change['alias']}{before}.")
    if change["reason"]:
        show(change["reason"])


def _show_rollback(change: Json) -> None:
    _show_change(change)
    show(f"{change['model']}:{change['previous_version']} is withdrawn, and has lost all its aliases.")
    if change["runs"]:
        show("\nThese runs published the withdrawn version's scores:")
        show_jobs(change["runs"])
    if change["pending"]:
        show("\nThese have published nothing, and are held or will be:")
        show_jobs(change["pending"])


@commands.command()
def canary(
    ref: options.Ref,
    share: Annotated[
        float | None, text("SHARE", "Of online requests, such as 0.1; 0 only ends the canary.")
    ] = None,
    hours: Annotated[int | None, text("N", "How far back to count.  [default: the canary, or 24]")] = None,
    force: Force = False,
    json: options.Json = False,
) -> None:
    """Send a share of online requests to a challenger, and compare it with the champion.

    \b
    Examples:
      svmq models canary credit:2 --share 0.1
      svmq models canary credit
    """
    with svmq.Client() as client:
        warnings = [] if share is None else client.models.canary(ref, share, force)["warnings"]
        traffic = client.models.traffic(client.models.get(ref)["name"], hours)
    emit(traffic | {"warnings": warnings}, json, _show_traffic)
    _warn(warnings)


def _show_traffic(traffic: Json) -> None:
    aliases, share = traffic["aliases"], traffic["canary_share"]
    show(
        f"{traffic['model']}:{aliases['challenger']} answers {share * 100:g}% of online requests."
        if share
        else f"{traffic['model']} has no canary."
    )
    figures = {
        title: (name, write)
        for title, name, write in (
            ("Mean score", "mean_score", percent),
            ("Positive", "positive_share", percent),
            ("Mean prediction", "mean_prediction", amount),
        )
        if any(version.get(name) is not None for version in traffic["versions"])
    }
    rows = (
        (
            version["version"],
            "withdrawn"
            if version["version"] in traffic["withdrawn"]
            else ", ".join(alias for alias, number in aliases.items() if number == version["version"]),
            *(version[name] for name in ("requests", "failures", "refused", "rows", "rejected_rows")),
            *(version[name] for name in ("p50_ms", "p95_ms", "p99_ms")),
            *(write(version[name]) for name, write in figures.values()),
        )
        for version in traffic["versions"]
    )
    headers = [
        "Version",
        "Aliases",
        "Requests",
        "Failed",
        "Refused",
        "Rows",
        "Rejected",
        "p50 ms",
        "p95 ms",
        "p99 ms",
        *figures,
    ]
    began = traffic["trial_since"]
    span = (
        f"since the canary began, {local_time(began)}" if began else f"in the last {traffic['hours']} hours"
    )
    show_table(headers, rows, f"No requests {span}.")
    if traffic["versions"]:
        say(f"These are the requests {span}.")


@commands.command()
def rollback(ref: options.Ref, reason: options.Reason = "", json: options.Json = False) -> None:
    """Withdraw the champion, restore the one before it, and list the runs that used the withdrawn one.

    `svmq models show` names the version that would return.
    Given as credit:3, it acts only if that version is still the champion.
    """
    with svmq.Client() as client:
        change = client.models.rollback(ref, reason)
    emit(change, json, _show_rollback)
    _warn(change["warnings"])


@commands.command()
def history(name: ModelName, json: options.Json = False) -> None:
    """Show who moved a model's aliases, when and why."""
    with svmq.Client() as client:
        emit(client.models.history(name), json, _show_history)


def _show_history(changes: list[Json]) -> None:
    rows = (
        (
            local_time(change["created_at"]),
            *(change[field] for field in ("action", "alias", "previous_version")),
            None if change["action"] == "remove" else change["version"],
            change["actor"],
            change["reason"],
        )
        for change in changes
    )
    show_table(["When", "Action", "Alias", "From", "To", "Who", "Why"], rows, "No alias has been set yet.")


@commands.command()
@with_groups
def adjust(
    ref: options.Ref,
    deciding: Deciding,
    reading: Reading,
    submitting: Submitting,
    calibrate_on: Annotated[
        str | None, text("DATA", "Fit the probabilities again, on these labelled rows.")
    ] = None,
    target: Annotated[
        str | None, text("COL", "Their labels' column, if it is not named as in training.")
    ] = None,
    weight: Annotated[
        str | None, text("COL", "Their weights.  [default: the column used in training]")
    ] = None,
    max_rejects: options.MaxRejects = None,
    reason: options.Reason = "",
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Register a version again with another policy. Its margins stay, and it waits for `promote`.

    \b
    Examples:
      svmq models adjust credit --approve 0.8 --grades grades.csv --reason-codes codes.csv
      svmq models adjust credit --calibrate-on last-quarter.csv --reason "Rates have risen"
    """
    check_report(report, calibrate_on or "", submitting.detach, overwrite)
    asked = deciding.given() | reading.given() | submitting.given()
    asked |= {"target": target, "weight": weight, "max_rejects": max_rejects, "reason": reason}
    with svmq.Client() as client:
        job = client.models.adjust(
            ref, None if calibrate_on is None else options.source(calibrate_on), **asked
        )
        follow(job, json, submitting.detach, report, overwrite=overwrite)


@commands.command()
def export(
    ref: options.Ref,
    output: Annotated[
        Path, text("FILE", "Ending in .json, .sql, .onnx or, for a scorecard, .csv.", "--output", "-o")
    ],
    source: Annotated[
        str | None, text("NAME", "The table that SQL reads.  [default: the model's name]", "--from")
    ] = None,
    dialect: Annotated[str | None, text("NAME", "postgresql (default), sqlite or duckdb.")] = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write a version as one file. Its JSON holds customers' rows, if it has support vectors.

    \b
    Examples:
      svmq models export credit -o credit.json
      svmq models export credit -o credit.sql --from risk.book --dialect postgresql
    """
    with svmq.Client() as client:
        client.models.export(ref, output, overwrite, from_=source, dialect=dialect)
        emit({"path": str(output)}, json, lambda _: say(f"Wrote {output}"))


@commands.command("import")
def import_model(
    file: Annotated[Path, typer.Argument(metavar="FILE.json")],
    name: Annotated[
        str | None, text("MODEL", "The model to add it to.  [default: the name in the file]")
    ] = None,
    json: options.Json = False,
) -> None:
    """Register an exported file as a new version."""
    with svmq.Client() as client:
        registered = client.models.import_file(file, name)
        cautions = client.models.get(f"{registered['model']}:{registered['version']}")["cautions"]
    champion = ", the champion" if registered["champion"] else ""
    emit(registered, json, lambda new: show(f"Registered {new['model']}:{new['version']}{champion}."))
    _warn([*registered["warnings"], *cautions])
