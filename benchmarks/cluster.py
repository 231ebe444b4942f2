"""How a cluster's tasks and bytes spread over three workers, each in a network namespace of its own.

    SVMQ_TEST_DATA=... python -m benchmarks.cluster [--rows 3000000] [--training-rows 200000]

It needs root, and starts its own servers. tests/support/separate_hosts.py describes the network.
"""

import argparse

from benchmarks.books import draw, to_score, write
from benchmarks.commands import fresh_home
from benchmarks.measure import hardware
from tests.support.separate_hosts import ADDRESSES, run_cluster, why_impossible

MOST_SECONDS = 1800


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--training-rows", type=int, default=200_000)
    options = parser.parse_args()
    if reason := why_impossible():
        raise SystemExit(reason)
    with fresh_home() as folder:
        training = write(draw(options.training_rows), folder / "training.csv")
        book = write(to_score(options.rows, seed=1), folder / "book.csv")
        print(
            f"{hardware()}\n{options.rows:,} rows to score, in {book.stat().st_size / 1e6:,.0f} MB",
            flush=True,
        )
        alone, together = run_cluster(training, {"target": "default", "id": "ID"}, book, MOST_SECONDS)
    for job, spread in together["jobs"].items():
        print(f"\n{job:12}Tasks  MB received  MB sent")
        for host in ADDRESSES:
            tasks, received, sent = (spread[what].get(host, 0) for what in ("tasks", "received", "sent"))
            print(f"{host:12}{tasks:5}{received / 1e6:13.1f}{sent / 1e6:9.1f}")
    if differing := [what for what in ("model", "scores") if together[what] != alone[what]]:
        raise SystemExit(f"\nThese differ from one worker's: {', '.join(differing)}.")
    print("\nThe model and the scores are those of one worker.")


if __name__ == "__main__":
    main()
