"""Whole `svmq score` commands with an additive model of credit_default, against scripts with LightGBM.

    SVMQ_TEST_DATA=... python -m benchmarks.scoring PART... [--rows N] [--cores 16] [--only real|projected]

csv, parquet   a file to a file, against Polars and LightGBM, here and projected onto more cores
parts          a folder of parts to another, through an API on PostgreSQL and Redis: many workers against one
reasons        five reasons for each row, against pred_contrib
database       PostgreSQL to PostgreSQL, against pandas
json           JSON Lines, against the same rows as CSV
rbf            the textbook RBF model, against scikit-learn, which takes about ten minutes

The scripts write three columns, and svmq ten.
"""

import shutil
from argparse import Namespace
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.books import load_table, to_score, write
from benchmarks.commands import PYTHON, SVMQ, TEXTBOOK, Measured, run
from benchmarks.comparing import MILLION, against_one_worker, against_peer, run_parts
from benchmarks.peers.credit_model import train_lightgbm, train_ours, train_rbf
from svmq.core.limits import MAX_SHARD_ROWS
from tests.support.servers import Postgres, Redis
from tests.support.site import Site

EXPLAINED_BY_THE_PEER = 20_000
WARMING_ROWS = 300_000


def score(data: object, output: object, *options: str, **settings: object) -> Measured:
    return run(*SVMQ, "score", "credit", data, "--id", "ID", "-o", output, *options, **settings)


def by_script(data: Path, output: Path, *options: str, cores: int | None = None) -> Measured:
    model = data.with_name("model")
    return run(*PYTHON, "benchmarks.peers.polars_script", model, data, output, *options, cores=cores)


def prepare(folder: Path, ending: str, *options: str) -> None:
    """Train both models, and score a little, which compiles the loops once for each installation."""
    train_ours(folder, ["--kernel", "additive"])
    train_lightgbm(folder)
    score(
        write(to_score(WARMING_ROWS, seed=1), folder / f"warm{ending}"), folder / f"warmed{ending}", *options
    )


def show(ours: Measured, theirs: float, peer: str) -> None:
    ratio = theirs / ours.seconds
    print(f"svmq {ours.seconds:.1f} s, {ours.peak_mb:,.0f} MB; {peer} {theirs:.1f} s: {ratio:.2f}x")


def stored_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in (folder / "home/files").rglob("*") if path.is_file())


def one_file(ending: str, folder: Path, options: Namespace) -> None:
    prepare(folder, ending)
    book, before = write(to_score(options.rows), folder / f"book{ending}"), stored_bytes(folder)
    stored = []

    def ours(cores: int | None) -> Measured:
        found = score(book, folder / f"ours-{cores}{ending}", cores=cores)
        stored.append(stored_bytes(folder) - before)
        return found

    against_peer(ours, partial(by_script, book, folder / f"theirs{ending}"), "Polars and LightGBM", options)
    print(f"svmq stored {stored[0] / book.stat().st_size:.2f} of the file's size for a run")


def parts(folder: Path, options: Namespace) -> None:
    book = write(to_score(options.rows), folder / "book")
    warm = write(to_score(min(options.rows, 2 * options.cores * MAX_SHARD_ROWS), seed=1), folder / "warm")
    with Postgres() as postgres, Redis() as redis:

        def with_workers(workers: int) -> Measured:
            (place := folder / f"site-{workers}").mkdir()
            redis.client.flushall()
            with Site(place, database_url=postgres.new_database(), broker_url=redis.url) as site:
                site.start("scheduler")
                site.start_worker(workers=workers)
                remote = {"url": site.start_api(workers=workers).url, "api_key": site.key()}
                train_ours(folder, ["--kernel", "additive"], **remote)
                score(warm, f"{place}/warmed/", **remote)  # A service's processes have loaded the model.
                found = score(book, f"{place}/scores/", cores=options.cores, **remote)
            assert (
                pl.scan_parquet(place / "scores/*.parquet").select(pl.len()).collect().item() == options.rows
            )
            shutil.rmtree(place)
            return found

        against_one_worker(with_workers, options.cores)


def reasons(folder: Path, options: Namespace) -> None:
    """The script is timed on two small files, so that its start-up is not multiplied."""
    prepare(folder, ".csv", "--reasons", "all")
    starting, explaining = (
        by_script(write(to_score(rows), folder / "part.csv"), folder / "theirs.csv", "reasons").seconds
        for rows in (10, EXPLAINED_BY_THE_PEER)
    )
    whole = starting + (explaining - starting) * options.rows / EXPLAINED_BY_THE_PEER
    book = write(to_score(options.rows), folder / "book.csv")
    show(score(book, folder / "ours.csv", "--reasons", "all"), whole, "pred_contrib")


def database(folder: Path, options: Namespace) -> None:
    prepare(folder, ".csv")
    with Postgres() as server:
        load_table(url := server.new_database(), "book", write(to_score(options.rows), folder / "book.csv"))
        ours = score("sql://dw/book", "sql://dw/scores", connection_dw=url)
        theirs = run(*PYTHON, "benchmarks.peers.sql_script", folder / "model", url)
        show(ours, theirs.seconds, "pandas and LightGBM")


def json_lines(folder: Path, options: Namespace) -> None:
    prepare(folder, ".csv")
    lines, csv = (write(to_score(options.rows), folder / name) for name in ("book.jsonl", "book.csv"))
    show(score(lines, folder / "ours.csv"), score(csv, folder / "again.csv").seconds, "as CSV")


def rbf(folder: Path, options: Namespace) -> None:
    model = train_rbf(train_ours(folder, TEXTBOOK), folder)
    book = write(to_score(options.rows), folder / "book.csv")
    theirs = run(*PYTHON, "benchmarks.peers.score_script", model, book, folder / "theirs.csv")
    show(score(book, folder / "ours.csv"), theirs.seconds, "pandas and scikit-learn")


PARTS = {
    "csv": (partial(one_file, ".csv"), 10 * MILLION),
    "parquet": (partial(one_file, ".parquet"), 10 * MILLION),
    "parts": (parts, 10 * MILLION),
    "reasons": (reasons, 10 * MILLION),
    "database": (database, MILLION),
    "json": (json_lines, MILLION),
    "rbf": (rbf, MILLION),
}

if __name__ == "__main__":
    run_parts(__doc__, PARTS)
