"""Folders, data frames and oversized files as a job's input."""

import gzip
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from deltalake import write_deltalake

from svmq import InputError, UsageError
from tests.support.data import loans, read_rows
from tests.support.nights import Night

BOOK = loans(60, seed=3).drop(columns="outcome").assign(income=lambda frame: frame.income.round())
FRAMES = {
    "polars": lambda: pl.from_pandas(BOOK),
    "lazy": lambda: pl.from_pandas(BOOK).lazy(),
    "categorical": lambda: pl.from_pandas(BOOK).cast(
        {"region": pl.Categorical, "debt": pl.Float32, "income": pl.UInt64}
    ),
    "enum": lambda: pl.from_pandas(BOOK).cast(
        {"region": pl.Enum(["west", "north", "south"]), "debt": pl.Decimal(38, 10)}
    ),
    "polars extras": lambda: pl.from_pandas(BOOK).with_columns(
        a=pl.lit([1, 2]),
        b=pl.lit(None),
        c=pl.struct("id"),
        d=pl.duration(days=1),
        e=pl.time(1),
        f=pl.lit(b"\xff"),
    ),
    "arrow views": lambda: pa.table(BOOK).cast(
        pa.schema(
            {
                "id": pa.string_view(),
                "income": pa.float64(),
                "debt": pa.float64(),
                "region": pa.large_string(),
            }
        )
    ),
    "arrow reader": lambda: pa.table(BOOK).to_reader(),
    "arrow dtypes": lambda: BOOK.convert_dtypes(dtype_backend="pyarrow"),
    "nullable": lambda: BOOK.convert_dtypes().astype({"region": "category"}),
    "objects": lambda: BOOK.astype(object).assign(debt=BOOK.debt.map(lambda x: Decimal(f"{x:.10f}"))),
    "float32 objects": lambda: BOOK.assign(
        debt=pd.Series(list(BOOK.debt.to_numpy(np.float32)), dtype=object)
    ),
    "sparse": lambda: BOOK.astype({"income": "Sparse[float]"}),
    "indexed": lambda: BOOK.set_index(["id", "region"]),
    "pandas extras": lambda: BOOK.assign(
        a=1j,
        b=pd.Period("2024-01"),
        c=pd.cut(BOOK.debt, 3),
        d=np.float16(1),
        e=pd.Timestamp("2024-01-01", tz="Asia/Tokyo"),
        f=[[1]] * 60,
        g=np.longdouble(1),
        h=None,
    ),
    "records": lambda: BOOK.to_records(index=False),
    "mapping": lambda: {name: BOOK[name].to_numpy() for name in BOOK},
}


@pytest.fixture(scope="module")
def expected(client, credit):
    return client.score("credit", io.BytesIO(BOOK.to_csv(index=False).encode())).wait().to_frame()


@pytest.mark.parametrize("kind", FRAMES)
def test_every_kind_of_frame_gives_the_scores_of_the_file(client, expected, kind):
    scores = client.score("credit", FRAMES[kind]()).wait().to_frame().reset_index(drop=True)

    assert scores.equals(expected)
    if kind != "mapping":  # Which is one row, online.
        assert [
            each["margin"] for each in client.predict("credit", FRAMES[kind]())["predictions"]
        ] == expected.margin.tolist()


def test_numpys_scalars_mean_what_they_print_as(client, expected):
    row = {
        "income": np.int32(BOOK.income[0]),
        "debt": np.float32(BOOK.debt[0]),
        "region": np.str_(BOOK.region[0]),
        "day": np.datetime64("2024-01-01T00:00:00.000000000"),
    }

    assert client.predict("credit", row)["predictions"][0]["margin"] == expected.margin[0]


@pytest.mark.parametrize(
    "data", [BOOK.to_numpy(), BOOK.debt, 5, pd.concat({"top": BOOK}, axis=1), pd.DataFrame()], ids=range(5)
)
def test_what_has_no_named_columns_is_refused(client, credit, data):
    with pytest.raises(UsageError, match="columns"):
        client.score("credit", data)


@pytest.mark.parametrize("options", [{}, {"categorical": "owner"}])
def test_a_model_of_ones_and_zeros_takes_true_and_false(client, name, options):
    frame = loans(300).assign(owner=lambda f: (f.debt > 0.5).astype(int))
    client.train(frame, "outcome", name=name, id="id", cv=2, kernel="linear", **options).wait()

    digits, words = (
        client.score(name, each).wait().to_frame() for each in (frame, frame.astype({"owner": bool}))
    )

    assert words.equals(digits)
    with pytest.raises(InputError, match="is not a number"):
        client.predict(name, {"income": True, "debt": 0.5, "region": "north", "owner": 1})


def test_a_schedule_takes_a_folder_of_parts_once_it_is_marked_as_whole(
    client, expected, scheduler, name, tmp_path
):
    (folder := tmp_path / "book").mkdir()
    BOOK[:25].to_parquet(folder / "part-00000.parquet")
    client.schedules.add(
        name, "credit", cron="0 0 1 1 *", input=folder, output=tmp_path / "out.csv", settle_seconds=0
    )
    night = Night(client, name, tmp_path, None)
    run = night.wait_until(client.schedules.run(name)["id"], error="has not arrived")

    BOOK[25:].to_parquet(folder / "part-00001.parquet")
    (folder / ".part-00001.parquet.crc").write_bytes(b"crc")
    (folder / "_SUCCESS").touch()

    night.wait_until(run["id"], state="published")
    client.schedules.remove(name)
    assert [row["id"] for row in read_rows(tmp_path / "out.csv")] == BOOK.id.tolist()
    assert client.score("credit", folder).wait().to_frame().equals(expected)


def test_a_schedule_takes_the_current_rows_of_a_delta_table(client, expected, scheduler, name, tmp_path):
    for rows in (BOOK[:40], BOOK):
        write_deltalake(table := tmp_path / "book", rows, mode="overwrite")
    client.schedules.add(
        name, "credit", cron="0 0 1 1 *", input=table, output=tmp_path / "out.csv", settle_seconds=0
    )

    Night(client, name, tmp_path, None).wait_until(client.schedules.run(name)["id"], state="published")

    client.schedules.remove(name)
    assert [row["id"] for row in read_rows(tmp_path / "out.csv")] == BOOK.id.tolist()
    assert client.score("credit", table).wait().to_frame().equals(expected)


def test_reading_stops_at_the_row_limit_and_stores_nothing(client, service, name, tmp_path):
    (path := tmp_path / "huge.csv.gz").write_bytes(
        gzip.compress(b"x,y\n") + gzip.compress(b"1,0\n2,1\n" * 1_000_000) * 100
    )
    before = set(service.settings["home"].glob("files/datasets/*"))

    with pytest.raises(
        InputError, match=r"has at least 40,0..,... rows of 2 columns, and training is limited"
    ):
        client.train(path, "y", name=name)

    assert set(service.settings["home"].glob("files/datasets/*")) == before


def test_one_huge_libsvm_index_costs_nothing(client, service, name, tmp_path):
    lines = [f"{row % 2} 1:{row % 2 + row % 7 / 5} 2:{row % 3}" for row in range(300)]
    (path := tmp_path / "wide.svm").write_text("\n".join(lines) + " 10000000:1\n")

    result = client.train(path, name=name, cv=2).wait().result

    client.models.export(name, tmp_path / "model.json")
    assert result["evidence"]["baseline"]["metrics"]["auc"] > 0.9
    assert (tmp_path / "model.json").stat().st_size < 1e6
