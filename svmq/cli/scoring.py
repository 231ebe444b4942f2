"""`svmq score`, `svmq evaluate` and `svmq backtest`."""

from dataclasses import dataclass
from typing import Annotated

import typer

import svmq
from svmq.cli import options
from svmq.cli.options import Group, Reading, Submitting, text, with_groups
from svmq.cli.waiting import check_report, follow
from svmq.core.errors import UsageError

commands = typer.Typer()


@dataclass
class Scoring(Group):
    id: options.IdColumn = None
    keep: Annotated[list[str] | None, text("COL", "A column to copy into the scores. Repeatable.")] = None
    reasons: Annotated[
        str | None,
        text(
            "positive|adverse|all", "Add the top five reasons. Adverse ones are what raises any row's risk."
        ),
    ] = None
    by: options.By = None
    reference: options.Reference = None
    max_rejects: options.MaxRejects = None
    max_unfamiliar: Annotated[
        float | None,
        text("SHARE", "Hold the run if more of a column is unlike the training values.  [default: 0.1]"),
    ] = None
    overwrite: options.Overwrite = False
    decimal_comma: options.DecimalComma = False
    max_psi: Annotated[
        float | None, text("X", "Hold the run if the PSI of the score or a column passes this.")
    ] = None


@commands.command()
@with_groups
def score(
    ref: options.Ref,
    data: options.DataFile,
    scoring: Scoring,
    reading: Reading,
    submitting: Submitting,
    output: Annotated[
        str | None,
        text(
            "OUT",
            "The scores: .csv, .parquet, .jsonl, a folder/ of parts or a sql:// table.",
            "--output",
            "-o",
        ),
    ] = None,
    as_of: Annotated[
        str | None, text("DATE", "The day that the file speaks of, for back-tests.  [default: today]")
    ] = None,
    trial: Annotated[
        bool, typer.Option("--trial", help="A what-if run, which back-tests and monitoring leave out.")
    ] = False,
    decision: Annotated[
        bool, typer.Option("--decision", help="A real run, although its version is not the champion.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Score a file, with one output row for each input row.

    The champion's runs are decisions, and any other version's are trials.

    \b
    Example:
      svmq score credit tonight.csv --id ID --reasons positive -o scores.csv
    """
    if output is None and not submitting.detach:
        raise UsageError("Name the scores file with -o, as in -o scores.csv.")
    asked = scoring.given() | reading.given() | submitting.given()
    asked |= {"trial": trial or None, "decision": decision or None}
    with svmq.Client() as client:
        follow(client.score(ref, options.source(data), output, as_of=as_of, **asked), json, submitting.detach)


@commands.command()
@with_groups
def evaluate(
    ref: options.Ref,
    data: options.DataFile,
    reading: Reading,
    submitting: Submitting,
    against: Annotated[str | None, text("REF", "Another version to compare with, on the same rows.")] = None,
    benchmark: options.Benchmark = None,
    target: Annotated[
        str | None, text("COL", "The labels' column, if it is not named as in training.")
    ] = None,
    weight: Annotated[
        str | None, text("COL", "The rows' weights.  [default: the column used in training]")
    ] = None,
    id: options.IdColumn = None,
    by: options.By = None,
    reference: options.Reference = None,
    max_rejects: options.MaxRejects = None,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Measure a model on labelled data.

    \b
    Example:
      svmq evaluate credit:2 last-quarter.csv --against credit --report review.html
    """
    check_report(report, data, submitting.detach, overwrite)
    asked = reading.given() | submitting.given() | {"target": target, "id": id, "weight": weight, "by": by}
    asked |= {"reference": reference, "benchmark": benchmark}
    with svmq.Client() as client:
        job = client.evaluate(ref, options.source(data), against=against, max_rejects=max_rejects, **asked)
        follow(job, json, submitting.detach, report, overwrite=overwrite)


@dataclass
class Backtesting(Group):
    id: options.IdColumn = None
    target: Annotated[str | None, text("COL", "The outcomes' column, if it is not named as in training.")] = (
        None
    )
    as_of: Annotated[
        str | None, text("COL", "Each outcome's date: it meets the last decision up to then.")
    ] = None
    since: Annotated[str | None, text("DATE", "Only decisions from this day on, such as 2026-01-01.")] = None
    until: Annotated[str | None, text("DATE", "Only decisions up to and including this day.")] = None
    by: options.By = None
    reference: options.Reference = None
    max_rejects: options.MaxRejects = None


@commands.command()
@with_groups
def backtest(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model, or a version such as credit:2 with its trials.")
    ],
    outcomes: Annotated[
        str, typer.Argument(metavar="OUTCOMES", help="A file of ids and what became of them.")
    ],
    backtesting: Backtesting,
    reading: Reading,
    submitting: Submitting,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Judge the decisions that were made, by what happened later.

    An outcome meets the first decision about its id. No features are needed.

    \b
    Example:
      svmq backtest credit outcomes.csv --id ID --target default --report backtest.html
    """
    check_report(report, outcomes, submitting.detach, overwrite)
    asked = backtesting.given() | reading.given() | submitting.given()
    with svmq.Client() as client:
        job = client.backtest(model, options.source(outcomes), **asked)
        follow(job, json, submitting.detach, report, overwrite=overwrite)
