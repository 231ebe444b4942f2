"""What the service costs a small job: `svmq train` on German credit, against a script that does the same.

python -m benchmarks.small_job
"""

import statistics
import sys
from importlib.resources import files

from benchmarks.commands import SVMQ, fresh_home, run
from benchmarks.measure import hardware

REPEATS = 5


def main() -> None:
    data = files("svmq") / "data" / "german_credit.csv"
    with fresh_home() as folder:
        commands = {
            "script": [
                sys.executable,
                "-m",
                "benchmarks.peers.train_script",
                data,
                "creditability",
                folder / "model",
            ],
            "svmq train": [*SVMQ, "train", data, "--target", "creditability", "--name", "m"],
            "svmq --help": [*SVMQ, "--help"],
        }
        _warming, *rounds = (
            [run(*command).seconds for command in commands.values()] for _ in range(REPEATS + 1)
        )
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    print(f"{hardware()}\nMedian of {REPEATS}\n")
    for name, seconds in zip(commands, medians, strict=True):
        print(f"{name:12}{seconds:6.2f} s{seconds / medians[0]:6.2f}x")


if __name__ == "__main__":
    main()
