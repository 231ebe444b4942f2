"""A whole `svmq score` of a large CSV file with the default model of credit_default, against a script.

    SVMQ_TEST_DATA=... python -m benchmarks.nightly [--rows 1000000] [--no-tenfold] [--rbf]

The rows are drawn from the data set and given fresh ids. The script uses Polars and LightGBM. With --rbf both
have the textbook RBF model, and the script, with pandas and scikit-learn, takes about ten minutes.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import REPEATS, SVMQ, TEXTBOOK, Measured, fresh_home, median_run, run
from benchmarks.measure import hardware
from benchmarks.peers.credit_model import train_lightgbm, train_ours, train_rbf


def write_book(table: pd.DataFrame, rows: int, path: Path) -> Path:
    header, *lines = table.drop(columns=["ID", "default"]).to_csv(index=False).splitlines(keepends=True)
    with path.open("w") as file:
        file.write(f"ID,{header}")
        file.writelines(
            f"{number},{lines[at]}"
            for number, at in enumerate(np.random.default_rng(0).integers(len(lines), size=rows))
        )
    return path


def score(book: Path, workers: int, repeats: int = REPEATS) -> Measured:
    command = [*SVMQ, "score", "credit", book, "--id", "ID", "-o", book.with_name("scores.csv")]
    return median_run(command, repeats, workers=workers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--no-tenfold", action="store_true")
    parser.add_argument("--rbf", action="store_true")
    options = parser.parse_args()
    print(f"{hardware()}\n{options.rows:,} rows\n\n{'':32}seconds   ratio  peak MB of any process")
    with fresh_home() as folder:
        table = train_ours(folder, TEXTBOOK if options.rbf else [])
        book = write_book(table, options.rows, folder / "book.csv")
        ours = score(book, workers=2)

        def show(name: str, found: Measured) -> None:
            print(
                f"{name:32}{found.seconds:7.1f}{found.seconds / ours.seconds:7.2f}x{found.peak_mb:9.0f}",
                flush=True,
            )

        show("svmq, two workers", ours)
        show("svmq, one worker", score(book, workers=1))
        if not options.no_tenfold:
            large = write_book(table, 10 * options.rows, folder / "large.csv")
            show("svmq, ten times the rows", score(large, 2, repeats=1))
        script, files = [sys.executable, "-m"], [book, folder / "theirs.csv"]
        if options.rbf:
            command = [*script, "benchmarks.peers.score_script", train_rbf(table, folder), *files]
            show("pandas and scikit-learn", run(*command))
        else:
            command = [*script, "benchmarks.peers.polars_script", train_lightgbm(folder), *files]
            show("Polars and LightGBM", median_run(command))


if __name__ == "__main__":
    main()
