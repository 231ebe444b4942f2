"""Project any command onto more cores. Nothing else may run meanwhile, apart from servers that work for it.

    python -m benchmarks.projection 16 svmq score credit night.csv -o scores.csv

The command gets that many workers, or Polars and OpenMP threads. ready_threads.py explains the method.
"""

import argparse

from benchmarks.commands import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cores", type=int)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    found, cores = run(*options.command, cores=options.cores), options.cores
    print(f"Here: {found.seconds:.2f} s, {found.ready.cpu_seconds():.2f} CPU s, {found.peak_mb:,.0f} MB")
    print(f"Projected onto {cores} cores: {found.ready.projected(cores):.2f} s, of which")
    spans = {
        "no thread": range(1),
        "one thread": range(1, 2),
        "up to half the cores": range(2, cores // 2 + 1),
        "more": range(max(2, cores // 2 + 1), max(found.ready.seconds) + 1),
    }
    for name, when in spans.items():
        print(f"{found.ready.projected(cores, when):8.2f} s with work for {name}")


if __name__ == "__main__":
    main()
