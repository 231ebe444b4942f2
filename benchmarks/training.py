"""Whole training commands, against scripts that do the same five folds and final fit with gradient boosting.

    SVMQ_TEST_DATA=... python -m benchmarks.training PART... [--rows N] [--cores 16] [--only real|projected]

additive   --kernel additive against LightGBM, here and projected onto more cores
default    the default recipe, projected with many workers and with one
memory     the default recipe on very many rows, with the peak memory of any process
public     the default on the public sets of over 70,000 rows, against CatBoost. Only its final fit is timed,
           and the folds count as four more
"""

from argparse import Namespace
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from benchmarks.books import to_train, write
from benchmarks.commands import PYTHON, SVMQ, Measured, run
from benchmarks.comparing import MILLION, against_one_worker, against_peer, run_parts
from benchmarks.ranking_sets import LARGE, splits

WARMING_ROWS = 3_000


def ours(data: Path, *options: str, **settings: object) -> Measured:
    named = ("--target", "label", "--positive", 1, "--name", "m", "--fresh", "--json")
    found = run(*SVMQ, "train", data, *named, *options, **settings)
    result = found.json()["result"]
    model = f"{result['params']['kernel']}, {result['fits'][0].get('tables')} tables"
    print(f"  svmq on {data.name}: {model}, AUC {result['metrics']['auc']:.6f}", flush=True)
    return found


def theirs(peer: str, data: Path, folds: int, cores: int | None = None) -> Measured:
    script = [*PYTHON, "benchmarks.peers.boost_script"]
    found = run(*script, peer, data, "label", data.with_name("model"), folds, cores=cores)
    if folds:
        print(f"  {peer} on {data.name}: AUC {float(found.output):.6f}", flush=True)
    return found


def warm_up(folder: Path) -> None:
    """Train on a few rows, which compiles the loops once for each installation."""
    ours(write(to_train(WARMING_ROWS), folder / "warm.csv"))


def additive(folder: Path, options: Namespace) -> None:
    warm_up(folder)
    book = write(to_train(options.rows), folder / "book.csv")
    peer = partial(theirs, "lightgbm", book, 5)
    against_peer(partial(ours, book, "--kernel", "additive"), peer, "LightGBM", options)


def default(folder: Path, options: Namespace) -> None:
    warm_up(folder)
    book = write(to_train(options.rows), folder / "book.csv")
    against_one_worker(lambda workers: ours(book, cores=options.cores, workers=workers), options.cores)


def memory(folder: Path, options: Namespace) -> None:
    warm_up(folder)
    found = ours(write(to_train(options.rows), folder / "book.csv"))
    print(f"Measured: {found.seconds:.1f} s, and {found.peak_mb:,.0f} MB in the largest process")


def public(folder: Path, _: Namespace) -> None:
    warm_up(folder)
    ratios = []
    for name in LARGE:
        splits(name)[0].labelled().to_csv(data := folder / f"{name}.csv", index=False)
        found, seconds = ours(data), 5 * theirs("catboost", data, 0).seconds
        ratios.append(seconds / found.seconds)
        print(f"{name}: svmq {found.seconds:.1f} s, CatBoost {seconds:.0f} s: {ratios[-1]:.1f}x", flush=True)
    print(f"Geometric mean: {geometric_mean(ratios):.1f} times as fast")


PARTS = {
    "additive": (additive, 2 * MILLION),
    "default": (default, 2 * MILLION),
    "memory": (memory, 30 * MILLION),
    "public": (public, None),
}

if __name__ == "__main__":
    run_parts(__doc__, PARTS)
