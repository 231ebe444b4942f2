"""Large inputs, drawn from credit_default with fresh ids. Amounts are jittered, and have two decimals."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
import psycopg
import pyarrow.parquet as pq

from benchmarks.datasets import data_path

ROWS_AT_ONCE = 250_000
JITTER = 0.1


def draw(rows: int, seed: int = 0) -> Iterator[pl.DataFrame]:
    table = pl.read_csv(data_path("credit_default.csv"), infer_schema_length=None)
    amounts = [name for name in table.columns if "AMT" in name or name == "LIMIT_BAL"]
    rng = np.random.default_rng(seed)
    for first in range(0, rows, ROWS_AT_ONCE):
        count = min(ROWS_AT_ONCE, rows - first)
        yield table[rng.integers(len(table), size=count)].with_columns(
            *((pl.col(name) * rng.normal(1, JITTER, count)).round(2) for name in amounts),
            ID=np.arange(first, first + count),
        )


def to_score(rows: int, seed: int = 0) -> Iterator[pl.DataFrame]:
    return (piece.drop("default") for piece in draw(rows, seed))


def to_train(rows: int) -> Iterator[pl.DataFrame]:
    """Add a category and a number, which makes 25 columns beside the id and the label."""
    rng, branches = np.random.default_rng(1), pl.Series([f"branch {number}" for number in range(40)])
    for piece in draw(rows):
        yield piece.rename({"default": "label"}).with_columns(
            branch=branches[rng.integers(len(branches), size=len(piece))],
            tenure=rng.integers(240, size=len(piece)),
        )


def write(pieces: Iterable[pl.DataFrame], path: Path) -> Path:
    """Write the format that the path's ending names. A path with no ending is a folder of Parquet parts."""
    if not path.suffix:
        path.mkdir()
        for number, piece in enumerate(pieces):
            piece.write_parquet(path / f"part-{number:05}.parquet", compression="snappy")
    elif path.suffix == ".parquet":
        tables = (piece.to_arrow() for piece in pieces)
        with pq.ParquetWriter(path, (first := next(tables)).schema) as writer:
            for table in chain([first], tables):
                writer.write_table(table)
    else:
        with path.open("wb") as file:
            for number, piece in enumerate(pieces):
                if path.suffix == ".jsonl":
                    piece.write_ndjson(file)
                else:
                    piece.write_csv(file, include_header=not number)
    return path


def load_table(url: str, name: str, csv: Path) -> None:
    kinds = {pl.Int64: "bigint", pl.Float64: "double precision", pl.Boolean: "boolean", pl.String: "text"}
    schema = pl.scan_csv(csv, infer_schema_length=10_000).collect_schema()
    columns = ", ".join(f'"{column}" {kinds[type(kind)]}' for column, kind in schema.items())
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE TABLE {name} ({columns})")
        with connection.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(csv.read_bytes())
        connection.execute(f"VACUUM ANALYZE {name}")
        connection.execute("CHECKPOINT")
