"""A whole `svmq score` of a large CSV file with an RBF model of credit_default, against a script.

    SVMQ_TEST_DATA=... python -m benchmarks.nightly [--rows 1000000] [--no-peer] [--no-tenfold]

The rows are drawn from the data set and given fresh ids. The script takes about ten minutes.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import SVMQ, Measured, fresh_home, run
from benchmarks.measure import hardware
from benchmarks.peers.credit_model import train_ours, train_theirs

REPEATS = 3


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
    """The median run."""
    command = [*SVMQ, "score", "credit", book, "--id", "ID", "-o", book.with_name("scores.csv")]
    return sorted((run(*command, workers=workers) for _ in range(repeats)), key=lambda found: found.seconds)[
        repeats // 2
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--no-tenfold", action="store_true")
    options = parser.parse_args()
    print(f"{hardware()}\n{options.rows:,} rows\n\n{'':32}seconds   ratio  peak MB of any process")
    with fresh_home() as folder:
        table = train_ours(folder)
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
            show(
                "svmq, ten times the rows",
                score(write_book(table, 10 * options.rows, folder / "large.csv"), 2, repeats=1),
            )
        if not options.no_peer:
            model = train_theirs(table, folder / "model")
            show(
                "pandas and scikit-learn",
                run(
                    sys.executable, "-m", "benchmarks.peers.score_script", model, book, folder / "theirs.csv"
                ),
            )


if __name__ == "__main__":
    main()
