"""`svmq train` and `svmq search`."""

from dataclasses import dataclass
from typing import Annotated

import typer

import svmq
from svmq.cli import options
from svmq.cli.options import Deciding, Group, Reading, Submitting, text, with_groups
from svmq.cli.waiting import check_report, follow

commands = typer.Typer()

Text = str | None
Columns = list[str] | None


@dataclass(kw_only=True)
class Training(Group):
    name: Annotated[str, text("MODEL", "The model to add a version to.")]
    target: Annotated[Text, text("COL", "The column to predict. LIBSVM text needs none.")] = None
    task: Annotated[
        Text, text("NAME", "classification (default), or regression if the target is a number.")
    ] = None
    id: options.IdColumn = None
    only: Annotated[Columns, text("COL,COL", "These columns and no others are features. Repeatable.")] = None
    ignore: Annotated[Columns, text("COL", "A column to leave out. Repeatable.")] = None
    categorical: Annotated[Columns, text("COL", "Treat this column's values as names. Repeatable.")] = None
    numeric: Annotated[Columns, text("COL", "Use this column as numbers, even if it looks like an id.")] = (
        None
    )
    weight: Annotated[Text, text("COL", "Row weights, or counts of loans. 0 leaves a row out.")] = None
    fresh: Annotated[bool, typer.Option("--fresh", help="Inherit nothing from the model's champion.")] = False
    unset: Annotated[
        Columns, text("OPTION[=COL]", "Do not inherit this, such as cutoff or increasing=debt. Repeatable.")
    ] = None
    labels: Annotated[Text, text("A,B,...", "The classes. A row with any other label is rejected.")] = None
    positive: Annotated[Text, text("LABEL", "The risky label.")] = None
    protected: Annotated[
        Columns, text("COL", "Never a feature. Its groups get their own evidence. Repeatable.")
    ] = None
    reference: options.Reference = None
    benchmark: options.Benchmark = None

    scorecard: Annotated[
        bool | None,
        typer.Option(
            "--scorecard/--no-scorecard",
            help="A card to read and sign: additive, with 15 columns, 8 bins for each, and whole points.",
            show_default=False,
        ),
    ] = None
    max_columns: Annotated[int | None, text("N", "Choose at most this many features.")] = None
    max_bins: Annotated[
        int | None, text("N", "The most bins for each column, besides its missing and special values.")
    ] = None
    bins: Annotated[
        Text, text("FILE", "Bins set by hand, such as an exported scorecard that you edited.")
    ] = None

    increasing: Annotated[Columns, text("COL", "Risk never falls as this number rises. Repeatable.")] = None
    decreasing: Annotated[Columns, text("COL", "Risk never rises as this number rises. Repeatable.")] = None
    special: Annotated[Columns, text("COL=A,B", "Values that are codes, not amounts. Repeatable.")] = None

    kernel: Annotated[
        Text, text("NAME", "auto (default), additive, laplacian, rbf, linear, poly, sigmoid or a plug-in.")
    ] = None
    interactions: Annotated[
        Text, text("N", "The most tables of pairs and triples; 0 for none.  [default: 200]")
    ] = None
    C: Annotated[Text, text("X", "The cost of a margin violation; inf is the hard margin.", "-C")] = None
    gamma: Annotated[Text, text("X", "The kernel's width.  [default: from the data]")] = None
    degree: Annotated[Text, text("N", "For the poly kernel.  [default: 3]")] = None
    coef0: Annotated[float | None, text("X", "For the poly and sigmoid kernels.  [default: 0]")] = None
    loss: Annotated[
        Text,
        text(
            "NAME",
            "squared (default) or hinge; for additive, logistic (default) or squared. "
            "With regression and tables: squared, logistic for a share, or poisson for an amount.",
        ),
    ] = None
    epsilon: Annotated[
        Text, text("X", "With regression and a named kernel: errors this small cost nothing.")
    ] = None
    scale: Annotated[Text, text("NAME", "rank (default), standard, minmax, unit or none.")] = None
    class_weight: Annotated[Text, text("RULE", "balanced (default), none, or label=weight,...")] = None
    tol: Annotated[float | None, text("X", "The KKT gap at which a fit has converged.  [default: 0.001]")] = (
        None
    )

    cv: Annotated[
        Text, text("K", "Folds: a number, loo, or 0 for no validation or probabilities.  [default: 5]")
    ] = None
    group: Annotated[Text, text("COL", "Rows that share this value never straddle folds.")] = None
    time: Annotated[Text, text("COL", "Validate forward in this date or number.")] = None
    test_from: Annotated[Text, text("DATE", "With --time: later rows only test the model.")] = None
    seed: Annotated[int | None, text("N", "Decides the folds.  [default: 0]")] = None
    time_budget: Annotated[
        float | None, text("SECONDS", "Working time for the whole job.  [default: 3600]")
    ] = None
    max_rejects: options.MaxRejects = None


@commands.command()
@with_groups
def train(
    data: options.DataFile,
    training: Training,
    deciding: Deciding,
    reading: Reading,
    submitting: Submitting,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Cross-validate, fit, calibrate and register a model version.

    A later version inherits the champion's risky label, policy, missing values, the parts that its
    columns play, and whatever was named of its kernel, wherever they are not said again.

    With no --kernel given or inherited, naming -C, --gamma, --loss or --scale means laplacian.

    \b
    Examples:
      svmq train loans.csv --target default --id ID --name credit
      svmq train loans.csv --target default --name card --scorecard --benchmark bureau_score
      svmq train defaults.csv --target lgd --task regression --name lgd
    """
    check_report(report, data, submitting.detach, overwrite)
    with svmq.Client() as client:
        job = client.train(
            options.source(data),
            **training.given(),
            **deciding.given(),
            **reading.given(),
            **submitting.given(),
        )
        follow(job, json, submitting.detach, report, overwrite=overwrite)


@commands.command()
@with_groups
def search(
    data: options.DataFile,
    training: Training,
    deciding: Deciding,
    reading: Reading,
    submitting: Submitting,
    metric: Annotated[
        Text,
        text("NAME", "Ranks by auc, accuracy, balanced-accuracy, f1, log-loss or brier; rmse, mae or r2."),
    ] = None,
    halving: Annotated[
        bool, typer.Option("--halving", help="Drop hopeless candidates after a fold or two.")
    ] = False,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Compare a grid of candidates and register the best.

    With no grid, it searches the default recipe more widely. --kernel, -C, --gamma, --degree, --loss,
    --epsilon and --interactions take comma lists. Where -C or --gamma is not given, a range around the data's
    own scale is tried.

    \b
    Examples:
      svmq search loans.csv --target default --name credit
      svmq search loans.csv --target default --name credit --kernel rbf -C 0.1,1,10 --gamma 0.01,0.1
    """
    check_report(report, data, submitting.detach, overwrite)
    asked = training.given() | deciding.given() | reading.given() | submitting.given()
    with svmq.Client() as client:
        job = client.search(options.source(data), metric=metric, halving=halving, **asked)
        follow(job, json, submitting.detach, report, overwrite=overwrite)
