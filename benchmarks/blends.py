"""Whole `svmq score` commands with the default models of sets on which those are blends.

    SVMQ_TEST_DATA=... python -m benchmarks.blends SET... [--rows N]

Scores alone are timed against Polars and LightGBM, and five reasons for each row against the last release's
own default model. The rows are drawn from the set, and LightGBM reads its categories as numbers.
"""

from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.commands import PYTHON, SVMQ, run
from benchmarks.comparing import MILLION, run_parts
from benchmarks.peers.release import VERSION, release_command
from benchmarks.ranking_sets import splits

SETS = ("hmeq", "electricity", "credit_default", "hotel_bookings")
WARMING_ROWS = 300_000


def write_book(table: pd.DataFrame, rows: int, path: Path) -> Path:
    drawn = np.random.default_rng(rows).integers(len(table), size=rows)
    pl.from_pandas(table)[drawn].with_columns(ID=np.arange(rows)).write_csv(path)
    return path


def compare(name: str, folder: Path, options: Namespace) -> None:
    split = splits(name)[0]
    table, cut = pd.concat([split.train, split.test]), len(split.train)
    categories = list(table.select_dtypes("category"))
    table = table.assign(**{column: table[column].cat.codes for column in categories})
    labelled, model, scores = folder / "train.csv", folder / "model", folder / "scores.csv"
    table[:cut].assign(ID=np.arange(cut), label=split.known).to_csv(labelled, index=False)
    book = write_book(table, options.rows, folder / "book.csv")
    warm = write_book(table, min(options.rows // 2, WARMING_ROWS), folder / "warm.csv")

    def score(svmq: list, data: Path, *reasons: str) -> float:
        scores.unlink(missing_ok=True)
        return run(*svmq, "score", "m", data, "--id", "ID", "-o", scores, *reasons).seconds

    train = ["train", labelled, "--target", "label", "--positive", "1", "--id", "ID", "--name", "m", "--json"]
    train += [word for column in categories for word in ("--categorical", column)]
    release, reasons = release_command(folder), ("--reasons", "all")
    for who, svmq in (("svmq", SVMQ), (VERSION, release)):
        print(f"{who} chose: {run(*svmq, *train).json()['result']['params']['kernel']}", flush=True)
        score(svmq, warm, *reasons)  # This compiles the loops, once for each installation.
    run(*PYTHON, "benchmarks.peers.boost_script", "lightgbm", labelled, "label", model, 0)

    ours, theirs = (
        score(SVMQ, book),
        run(*PYTHON, "benchmarks.peers.polars_script", model, book, scores).seconds,
    )
    print(f"Scores: svmq {ours:.1f} s; Polars and LightGBM {theirs:.1f} s: {theirs / ours:.2f}x", flush=True)
    ours, theirs = score(SVMQ, book, *reasons), score(release, book, *reasons)
    print(f"With reasons: svmq {ours:.1f} s; {VERSION} {theirs:.1f} s: {theirs / ours:.2f}x")


if __name__ == "__main__":
    run_parts(__doc__, {name: (partial(compare, name), MILLION) for name in SETS})
