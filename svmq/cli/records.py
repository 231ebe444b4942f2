"""`svmq audit` and `svmq prune`: the record of past decisions, and how long it is kept."""

from typing import TYPE_CHECKING, Annotated

import typer

import svmq
from svmq.cli import options
from svmq.cli.answers import read_decision
from svmq.cli.options import text
from svmq.cli.terminal import emit, local_time, plain, show, show_facts, show_table
from svmq.core.errors import NotFoundError, SvmqError, UnreachableError
from svmq.core.records import Json

if TYPE_CHECKING:
    from svmq.api.views.audit_answers import Decision

commands = typer.Typer()


@commands.command()
def audit(
    model: options.ModelName,
    id: Annotated[str, typer.Argument(metavar="ID", help="As it stood in the id column.")],
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the latest so many.")] = None,
    json: options.Json = False,
) -> None:
    """Show and recompute the past decisions and trials about one id.

    \b
    Example:
      svmq audit credit 24017
    """
    with svmq.Client() as client:
        decisions = client.audit(model, id, limit)
    if not decisions:
        raise NotFoundError(
            f'No retained run of "{model}" has the id "{id}". Only published runs with an id column '
            "are searched, and with a key of the role `score` only its own."
        )
    emit(decisions, json, _show_decisions)
    verdicts, error = [read_decision(answer).matches for answer in decisions], None
    if differing := verdicts.count(False):
        error = SvmqError(f"{differing} of these decisions came out differently when made again.")
    elif unchecked := verdicts.count(None):
        error = UnreachableError(
            f"{unchecked} of these could not be checked: mend the cause and audit again."
        )
    if error is not None:
        vars(error)["shown"] = True
        raise error


def _show_decisions(decisions: list[Json]) -> None:
    for decision in map(read_decision, decisions):
        stored, again = decision.stored, decision.recomputed
        when, ref = local_time(decision.decided_at), f"{decision.model}:{decision.model_version}"
        if not stored:
            show(f"{when}: not searched, by {ref}", "bold")
            show_facts({"Source": f"{decision.file}, job {decision.job}", "Damaged": decision.damage})
            show()
            continue
        predicted = "rejected" if stored["prediction"] is None else stored["prediction"]
        show(f"{when}: {predicted}, by {ref}{_standing(decision)}", "bold")
        figures = (name for name in stored if name.startswith("p_") or name in ("margin", "points", "grade"))
        differences = (f"{name} was {stored[name]} and is {again[name]}" for name in decision.differences)
        verdicts = {True: "the same", False: f"DIFFERENT: {'; '.join(differences)}", None: None}
        show_facts(
            {
                "Source": f"{decision.file}, row {decision.row:,}, job {decision.job}",
                "Score": ", ".join(
                    f"{name} {plain(stored[name])}" for name in figures if stored[name] is not None
                ),
                "Delivery": decision.delivery,
                "Note": stored["note"],
                "Recomputed": verdicts[decision.matches],
                "Damaged": decision.damage,
            }
        )
        show()
        pushes = {reason.column: f"{reason.contribution:+.4f}" for reason in decision.reasons}
        columns = dict.fromkeys([*pushes, *decision.inputs])
        heading = "Top reasons" if decision.exact_reasons is not False else "Top reasons (estimated)"
        show_table(
            ["Column", "Value", heading],
            ((name, decision.inputs.get(name), pushes.get(name)) for name in columns),
        )
        for warning in decision.warnings:
            show(warning, "yellow")
        show()


def _standing(decision: "Decision") -> str:
    if decision.replaced_by:
        return f" (replaced by job {decision.replaced_by})"
    return " (a trial, not a decision)" if decision.trial else ""


@commands.command()
def prune(
    keep_days: Annotated[
        float | None, text("DAYS", "Keep the files that no decision needs this long.  [default: 30]")
    ] = None,
    keep_decisions: Annotated[
        float | None, text("DAYS", "Keep published scores and their inputs this long.  [default: for ever]")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    take_over: Annotated[
        bool, typer.Option("--take-over", help="No other database needs the stored files any more.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Free old files. Models stay, and so does what a retained decision needs.

    \b
    Example:
      svmq prune --keep-decisions 2555 --dry-run
    """
    with svmq.Client() as client:
        emit(client.prune(keep_days, keep_decisions, dry_run, take_over), json, _show_pruned)


def _show_pruned(pruned: Json) -> None:
    show(
        f"{'Would free' if pruned['dry_run'] else 'Freed'} {pruned['bytes'] / 1e6:,.1f} MB "
        f"in {pruned['files']:,} files (jobs: {pruned['jobs']:,}, data sets: {pruned['datasets']:,})."
    )
    if runs := pruned["unauditable_runs"]:
        show(f"Published runs that {'could' if pruned['dry_run'] else 'can'} no longer be audited: {runs:,}")
