"""Whole `svmq score` commands with an additive model of credit_default, against scripts with LightGBM.

    SVMQ_TEST_DATA=... python -m benchmarks.warehouse [files] [reasons] [database] [json]

The rows are drawn from the data set and given fresh ids. The scripts write three columns, and svmq ten.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.commands import SVMQ, Measured, fresh_home, run
from benchmarks.measure import hardware
from benchmarks.nightly import write_book
from benchmarks.peers.credit_model import train_lightgbm, train_ours
from tests.support.servers import Postgres

MILLION = 1_000_000
EXPLAINED_BY_THE_PEER = 20_000
SCRIPT = [sys.executable, "-m"]


def show(what: str, ours: Measured, theirs: float, peer: str) -> None:
    print(
        f"{what}: svmq {ours.seconds:.1f} s, {ours.peak_mb:.0f} MB; "
        f"{peer} {theirs:.1f} s: {theirs / ours.seconds:.2f}x",
        flush=True,
    )


def score(data: object, output: object, *options: str, **settings: object) -> Measured:
    return run(*SVMQ, "score", "credit", data, "--id", "ID", "-o", output, *options, **settings)


def by_script(data: Path, output: Path, *options: str) -> Measured:
    return run(*SCRIPT, "benchmarks.peers.polars_script", data.with_name("model"), data, output, *options)


def stored_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in (folder / "home/files").rglob("*") if path.is_file())


def files(folder: Path, book: Path) -> None:
    import polars as pl

    pl.scan_csv(book, infer_schema_length=10_000).sink_parquet(book.with_suffix(".parquet"))
    for ending in (".csv", ".parquet"):
        data, before = book.with_suffix(ending), stored_bytes(folder)
        ours, theirs = score(data, folder / f"ours{ending}"), by_script(data, folder / f"theirs{ending}")
        show(ending, ours, theirs.seconds, f"Polars and LightGBM, in {theirs.peak_mb:.0f} MB,")
        print(f"  stored: {(stored_bytes(folder) - before) / book.stat().st_size:.2f} of the CSV file")


def reasons(folder: Path, book: Path) -> None:
    """The script is timed on two small parts, so that its start-up is not multiplied."""
    lines = book.read_bytes().splitlines(keepends=True)
    seconds = []
    for rows in (10, EXPLAINED_BY_THE_PEER):
        (folder / "part.csv").write_bytes(b"".join(lines[: rows + 1]))
        seconds.append(by_script(folder / "part.csv", folder / "theirs.csv", "reasons").seconds)
    whole = seconds[0] + (seconds[1] - seconds[0]) * len(lines) / EXPLAINED_BY_THE_PEER
    del lines
    show("Five reasons a row", score(book, folder / "ours.csv", "--reasons", "all"), whole, "pred_contrib")


def database(folder: Path, book: Path) -> None:
    import psycopg

    with Postgres() as server:
        url, text = server.new_database(), book.read_text()
        columns = ", ".join(f'"{name}" integer' for name in text.partition("\n")[0].split(","))
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE TABLE book ({columns})")
            with connection.cursor().copy("COPY book FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(text)
            connection.execute("VACUUM ANALYZE book")
            connection.execute("CHECKPOINT")
        ours = score("sql://dw/book", "sql://dw/scores", connection_dw=url)
        theirs = run(*SCRIPT, "benchmarks.peers.sql_script", folder / "model", url)
        show("PostgreSQL to PostgreSQL", ours, theirs.seconds, "pandas and LightGBM")


def json(folder: Path, book: Path) -> None:
    import polars as pl

    pl.scan_csv(book, infer_schema_length=10_000).sink_ndjson(lines := book.with_suffix(".jsonl"))
    show("JSON Lines", score(lines, folder / "ours.csv"), score(book, folder / "ours.csv").seconds, "as CSV")


PARTS = {
    "files": (files, 10 * MILLION),
    "reasons": (reasons, 10 * MILLION),
    "database": (database, MILLION),
    "json": (json, MILLION),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    print(hardware())
    with fresh_home() as folder:
        table = train_ours(folder, ["--kernel", "additive"])
        train_lightgbm(folder)
        score(write_book(table, 70_000, folder / "warm.csv"), folder / "ours.csv", "--reasons", "all")
        for part, rows in map(PARTS.__getitem__, parser.parse_args().parts):
            book = folder / f"book-{rows}.csv"
            part(folder, book if book.exists() else write_book(table, rows, book))


if __name__ == "__main__":
    main()
