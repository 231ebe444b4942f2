"""How a back-test's time and memory go with the rows that it reads.

    python -m benchmarks.backtest [--runs 30] [--rows 1000000]

The same book is scored night after night, and then tested against an outcome for each of its ids.
"""

import argparse
from datetime import date, timedelta

import numpy as np
import polars as pl

import svmq
from benchmarks.commands import SVMQ, fresh_home, run
from benchmarks.measure import hardware

FIRST_NIGHT = date(2026, 1, 15)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    debt = rng.random(options.rows).round(4)
    book = pl.DataFrame({"id": [f"L{row:09}" for row in range(options.rows)], "debt": debt})
    book = book.with_columns(bad=(5 * debt - 5 + rng.logistic(size=options.rows) > 0).astype(int))
    with fresh_home() as folder:
        book.drop("bad").write_csv(folder / "book.csv")
        book.drop("debt").write_csv(folder / "outcomes.csv")
        with svmq.Client() as client:
            client.train(book[:20_000], "bad", name="m", id="id", kernel="additive").wait()
            for night in range(options.runs):
                client.score("m", folder / "book.csv", as_of=FIRST_NIGHT + timedelta(night)).wait()
        print(f"{hardware()}\n\n Runs  Decisions  Seconds  Peak MB of any process")
        for runs in (1, *(options.runs * tenths // 10 for tenths in (1, 3, 10))):
            last = FIRST_NIGHT + timedelta(runs - 1)
            found = run(*SVMQ, "backtest", "m", folder / "outcomes.csv", "--until", last, "--json")
            assert found.json()["result"]["matched"] == options.rows
            print(f"{runs:5}{runs * options.rows:11,}{found.seconds:9.1f}{found.peak_mb:9.0f}", flush=True)


if __name__ == "__main__":
    main()
