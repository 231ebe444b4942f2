"""Whole training commands, against scripts that do the same five folds and final fit with gradient boosting.

    SVMQ_TEST_DATA=... python -m benchmarks.training million|large|tenfold [--one-fit]

million   --kernel additive on 1,000,000 rows, against LightGBM
large     the default on the six public sets of over 70,000 rows, against CatBoost, which takes half an hour.
          With --one-fit only its final fit is timed, and the folds count as four more
tenfold   the default on 1,000,000 and 10,000,000 rows by 25 columns
"""

import argparse
import sys
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import polars as pl

from benchmarks.commands import SVMQ, Measured, fresh_home, run
from benchmarks.datasets import data_path
from benchmarks.measure import hardware
from benchmarks.ranking_sets import LARGE, splits

ROWS_AT_ONCE = 500_000
JITTER = 0.1


def write_book(rows: int, path: Path) -> Path:
    """Rows of credit_default, drawn again and again with their amounts jittered, and two more columns."""
    table, rng = (
        pl.read_csv(data_path("credit_default.csv"), infer_schema_length=None),
        np.random.default_rng(0),
    )
    amounts = [name for name in table.columns if "AMT" in name]
    with path.open("wb") as file:
        for first in range(0, rows, ROWS_AT_ONCE):
            count = min(ROWS_AT_ONCE, rows - first)
            table[rng.integers(len(table), size=count)].rename({"default": "label"}).with_columns(
                *((pl.col(name) * rng.lognormal(0, JITTER, count)).cast(pl.Int64) for name in amounts),
                pl.col("LIMIT_BAL").cast(pl.Int64),
                ID=np.arange(first, first + count),
                branch=pl.Series([f"branch {number}" for number in range(40)])[rng.integers(40, size=count)],
                tenure=rng.integers(240, size=count),
            ).write_csv(file, include_header=not first)
    return path


def ours(data: Path, *options: str) -> Measured:
    return run(
        *SVMQ,
        "train",
        data,
        "--target",
        "label",
        "--positive",
        1,
        "--name",
        "m",
        "--fresh",
        "--json",
        *options,
    )


def theirs(peer: str, data: Path, folds: int = 5) -> Measured:
    return run(
        sys.executable,
        "-m",
        "benchmarks.peers.boost_script",
        peer,
        data,
        "label",
        data.with_name("model"),
        folds,
    )


def describe(found: Measured) -> str:
    result = found.json()["result"]
    model = f"{result['params']['kernel']}, {result['fits'][0].get('tables')} tables"
    return f"{found.seconds:.1f} s, {found.peak_mb:,.0f} MB ({model}, AUC {result['metrics']['auc']:.4f})"


def million(folder: Path, _: argparse.Namespace) -> None:
    data = write_book(1_000_000, folder / "book.csv")
    found, peer = ours(data, "--kernel", "additive"), theirs("lightgbm", data)
    print(
        f"svmq {describe(found)}\n"
        f"LightGBM {peer.seconds:.1f} s, {peer.peak_mb:,.0f} MB (AUC {float(peer.output):.4f})"
    )
    print(f"{peer.seconds / found.seconds:.2f} times as fast")


def large(folder: Path, options: argparse.Namespace) -> None:
    ratios = []
    for name in LARGE:
        splits(name)[0].labelled().to_csv(data := folder / f"{name}.csv", index=False)
        found = ours(data)
        seconds = (
            5 * theirs("catboost", data, 0).seconds if options.one_fit else theirs("catboost", data).seconds
        )
        ratios.append(seconds / found.seconds)
        print(f"{name}: svmq {describe(found)}, CatBoost {seconds:.0f} s: {ratios[-1]:.1f}x", flush=True)
    print(f"Geometric mean: {geometric_mean(ratios):.1f} times as fast")


def tenfold(folder: Path, _: argparse.Namespace) -> None:
    seconds = []
    for rows in (1_000_000, 10_000_000):
        found = ours(write_book(rows, folder / "book.csv"))
        seconds.append(found.seconds)
        print(f"{rows:,} rows: {describe(found)}", flush=True)
    print(f"{seconds[1] / seconds[0]:.1f} times as long")


def main() -> None:
    parts = {part.__name__: part for part in (million, large, tenfold)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--one-fit", action="store_true")
    options = parser.parse_args()
    print(hardware())
    with fresh_home() as folder:
        ours(write_book(3_000, folder / "book.csv"))  # This compiles the loops, once for each installation.
        parts[options.part](folder, options)


if __name__ == "__main__":
    main()
