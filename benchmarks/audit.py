"""How long an audit of one id takes among many nightly runs.

    SVMQ_TEST_DATA=... python -m benchmarks.audit [--runs 30] [--rows 1000000]

The same book is scored night after night. An audit recomputes each decision that it finds, with its reasons.
The times are those of `Client.audit` in a process that has audited before, as an API has.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
from sqlalchemy import select

import svmq
from benchmarks.books import to_score, write
from benchmarks.commands import fresh_home
from benchmarks.measure import hardware
from benchmarks.peers.credit_model import train_ours
from svmq.host.settings import Settings
from svmq.store.db.tables import Task
from svmq.store.store import Store

REPEATS = 3


def median_seconds(client: svmq.Client, ids: list[int], decisions: int) -> float:
    times = []
    for each in ids:
        started = time.perf_counter()
        found = client.audit("credit", each)
        times.append(time.perf_counter() - started)
        assert [decision["matches"] for decision in found] == [True] * decisions
    return statistics.median(times)


def forget_filters() -> None:
    """Leave the runs as an earlier release stored them."""
    store = Store.open(Settings.load())
    with store.database.write() as session:
        for task in session.scalars(select(Task).filter_by(step="score")):
            task.result = task.result | {"id_filter": None}
    store.close()


def measure(folder: Path, runs: int, rows: int) -> None:
    train_ours(folder, ["--kernel", "additive"])
    book = write(to_score(rows), folder / "book.parquet")
    present = np.random.default_rng(0).integers(rows, size=REPEATS).tolist()
    absent = [rows + each for each in present]
    with svmq.Client() as client:
        for _ in range(runs):
            client.score("credit", book).wait()
        client.audit("credit", 0)

        def both() -> list[float]:
            return [median_seconds(client, present, runs), median_seconds(client, absent, 0)]

        filtered = both()
        forget_filters()
        searched = both()
    print(f"{runs} runs of {rows:,} rows\n\n{'Seconds':22}With filters  Reading every row")
    for name, fast, slow in zip(("An id in every run", "An id in none"), filtered, searched, strict=True):
        print(f"{name:22}{fast:12.3f}{slow:19.3f}{slow / fast:7.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    print(hardware())
    with fresh_home() as folder:
        measure(folder, options.runs, options.rows)


if __name__ == "__main__":
    main()
