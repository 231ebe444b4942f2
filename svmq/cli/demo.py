"""`svmq demo`."""

import csv
import itertools
import os
import random
import shutil
import sys
import tempfile
import time
from importlib.resources import as_file, files
from pathlib import Path
from typing import Annotated, Any

import typer

import svmq
from svmq.cli import options
from svmq.cli.answers import read_job
from svmq.cli.terminal import emit, say, show, show_table
from svmq.cli.waiting import wait_with_progress

commands = typer.Typer()

TARGET = "creditability"
SHOWN_ROWS = 5
# These are rules such as a credit committee would lay down.
RULES: dict[str, Any] = {
    "increasing": [
        "duration_in_month",
        "credit_amount",
        "installment_rate_in_percentage_of_disposable_income",
        "number_of_existing_credits_at_this_bank",
    ],
    "ignore": [
        "personal_status_and_sex",
        "number_of_people_being_liable_to_provide_maintenance_for",
        "age_in_years",
        "foreign_worker",
        "present_residence_since",
    ],
    "approve": 0.7,
}


@commands.command()
def demo(
    rows: Annotated[int, typer.Option(min=1, metavar="N", help="How many applicants to score.")] = 250_000,
    json: options.Json = False,
) -> None:
    """Train on bundled credit data, and score a large file."""
    from svmq.cli.kinds import show_result

    with (
        as_file(files("svmq") / "data" / "german_credit.csv") as loans,
        as_file(files("svmq") / "data" / "reason_codes.csv") as wording,
        tempfile.TemporaryDirectory(prefix="svmq-demo-") as folder,
        svmq.Client() as client,
    ):
        say(
            "1. Training on 1,000 German loans. The first run on a computer also compiles the solver.", "bold"
        )
        say(
            "Risk may never fall with more, larger or longer loans. Sex, family, age and origin are left out."
        )
        training = client.train(loans, TARGET, name="demo", reason_codes=wording, **RULES)
        wait_with_progress(training)
        if not json:
            show_result(training.data)

        say(f"\n2. Scoring {rows:,} applicants, resampled from those loans.", "bold")
        applicants, scores = Path(folder, "applicants.csv"), Path(folder, "scores.csv")
        _resample(loans, applicants, rows)
        started = time.monotonic()
        scoring = client.score(
            f"demo:{read_job(training.data).version}",
            applicants,
            scores,
            id="applicant",
            reasons="adverse",
            decision=True,
        )
        wait_with_progress(scoring)
        seconds = time.monotonic() - started
        emit(
            {"train": training.data, "score": scoring.data},
            json,
            lambda _: _show_scores(scoring, scores, seconds),
        )


def _resample(loans: Path, applicants: Path, rows: int) -> None:
    header, *lines = (line.rpartition(",")[0] for line in loans.read_text().splitlines())
    with applicants.open("w") as file:
        file.write(f"applicant,{header}\n")
        drawn = random.Random(0).choices(lines, k=rows)
        file.writelines(f"A{number:07},{line}\n" for number, line in enumerate(drawn, 1))


def _show_scores(job: "svmq.Job", scores: Path, seconds: float) -> None:
    from svmq.cli.kinds import show_result

    show_result(job.data)
    show(f"It took {seconds:.1f} seconds, in {read_job(job.data).tasks.total} Celery tasks.\n")
    with scores.open(newline="") as file:
        rows = list(itertools.islice(csv.DictReader(file), 100))
    first = sorted(rows, key=lambda row: float(row["p_bad"]))[:: max(1, (len(rows) - 1) // (SHOWN_ROWS - 1))]
    show_table(
        ["Applicant", "Prediction", "P(bad)", "Points", "What counts against them"],
        (
            (
                row["applicant"],
                row["prediction"],
                f"{float(row['p_bad']):.1%}",
                f"{float(row['points']):.0f}",
                "; ".join(filter(None, (row["reason_text_1"], row["reason_text_2"]))),
            )
            for row in first
        ),
    )
    # `make demo` runs it from an environment that is not on the path.
    command = "svmq" if shutil.which("svmq") else os.path.relpath(Path(sys.executable).with_name("svmq"))
    steps = {
        f"audit demo {first[-1]['applicant']}": "One decision, with its inputs and reasons",
        f"jobs download {job.id} -o scores.csv": "All the scores",
        "up": "The dashboard",
        "train FILE --target COL --name MODEL": "Your own data",
    }
    show("\nNext:", "bold")
    show_table(["", ""], ((f"  {command} {step}", meaning) for step, meaning in steps.items()))
