"""A property of the exports: whatever the types of a table's columns, they score it as svmq does."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import psycopg
import pyarrow.parquet as pq
import pytest

from tests.support.typed_books import DIALECTS, RARE_NAME, load, prepare, random_book, random_columns

# Each seed has a form of model, and a place from which it reads its training rows.
SEEDS = {
    1: ({"kernel": "additive", "interactions": 8}, "postgresql"),
    2: ({"kernel": "additive", "interactions": 0}, "csv"),
    3: ({"kernel": "linear", "C": 0.1}, "duckdb"),
    4: ({"kernel": "additive", "interactions": 0, "cv": 0}, "sqlite"),
}
# As text, "3 days" is no number, an array has other brackets, and 10.000 may be ten thousand.
NOT_DUMPED = {"days", "term code", "array", "domain code"}


@pytest.fixture(scope="module", params=SEEDS)
def trained(request, client, postgres, tmp_path_factory):
    """A model, and in each database a `book` of its training rows followed by later ones."""
    (form, source), rng = SEEDS[request.param], np.random.default_rng(request.param)
    folder, name, url = tmp_path_factory.mktemp("books"), f"typed-{request.param}", postgres.new_database()
    columns = random_columns(rng)
    books = {"training": random_book(columns, rng, 600), "later": random_book(columns, rng, 150, later=True)}
    books["later"]["id"] = [f"M{each}" for each in books["later"]["id"]]
    with (
        psycopg.connect(url, autocommit=True) as postgresql,
        closing(sqlite3.connect(folder / "dw.db", isolation_level=None)) as sqlite,
        duckdb.connect() as duck,
        pytest.MonkeyPatch.context() as patch,
    ):
        connections = dict(zip(DIALECTS, (postgresql, sqlite, duck), strict=True))
        for dialect, connection in connections.items():
            prepare(connection, dialect)
            for table, book in books.items():
                load(connection, dialect, table, columns, book)
            connection.execute("CREATE VIEW book AS SELECT * FROM training UNION ALL SELECT * FROM later")
        patch.setenv("SVMQ_CONNECTION_POSTGRESQL", url)
        patch.setenv("SVMQ_CONNECTION_SQLITE", f"sqlite:///{folder}/dw.db")

        def place(dialect, table):
            if dialect in ("postgresql", "sqlite"):
                return f"sql://{dialect}/{table}"
            if dialect == "csv":  # PostgreSQL writes t and f, $1,200.00 and 1.50 here.
                dumped = ", ".join(f'"{each}"' for each in books[table] if each not in NOT_DUMPED)
                with postgresql.cursor().copy(
                    f"COPY (SELECT {dumped} FROM {table}) TO STDOUT CSV HEADER"
                ) as dump:
                    (folder / "dump.csv").write_bytes(b"".join(dump))
                return folder / "dump.csv"
            days = "* REPLACE (EPOCH(days) / 86400 AS days)"
            duck.execute(f"COPY (SELECT {days} FROM {table}) TO '{folder}/{table}.parquet'")
            return folder / f"{table}.parquet"

        features = {*columns} - (NOT_DUMPED if source == "csv" else set())
        codes = sorted(each for each in features if "code" in each)
        options = {"cv": 2, "missing": ["-999", "-9.9"], "categorical": codes}
        if form["kernel"] == "additive":
            options["special"] = {"real": [999.99], "real domain": [-0.1]}
        client.train(place(source, "training"), "bad", name=name, id="id", **options | form).wait()
        jobs = {
            dialect: client.score(name, place(dialect, "book"), max_rejects=1, max_unfamiliar=1)
            for dialect in DIALECTS
        }
        scores = {dialect: job.wait().to_frame().set_index("id") for dialect, job in jobs.items()}
        assert {*client.models.get(name)["columns"]} == features
        yield SimpleNamespace(name=name, folder=folder, connections=connections, scores=scores, form=form)


def assert_scores_alike(found, ours):
    found, scored = found.set_index("id").loc[ours.index], ours.margin.notna()
    warnings = ours.note.fillna("").str.count('column "')

    assert ours.margin.std() > 0.3
    assert 0 < (~scored).sum() < 10 < (warnings > 0).sum() < len(ours) / 2
    assert found.margin.to_numpy(float) == pytest.approx(ours.margin.to_numpy(float), abs=1e-5, nan_ok=True)
    assert found.prediction.fillna("").tolist() == ours.prediction.fillna("").tolist()
    assert found.unfamiliar[scored].tolist() == warnings[scored].tolist()
    assert found.unfamiliar[~scored].min() > 0


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_sql_gives_the_margins_and_warnings_that_svmq_gives_the_same_table(client, trained, dialect):
    client.models.export(trained.name, path := trained.folder / "model.sql", from_="book", dialect=dialect)

    cursor = trained.connections[dialect].execute(path.read_text())

    found = pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description])
    assert_scores_alike(found, trained.scores[dialect])


def test_the_onnx_graph_gives_them_too(client, trained):
    client.models.export(trained.name, path := trained.folder / "model.onnx")
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    book = pq.read_table(trained.folder / "book.parquet").to_pandas()
    # A graph knows a new spelling only in lower, upper or title case.
    book = book.replace({"words": {"nEver": "Never"}, "name": {"äRZTIN": "ärztin"}})
    for name in ("domain code", "real code"):
        book[name] = [f"{float(code):.7g}" for code in book[name]]
    # A caller parses the amounts in a column that the graph takes as doubles.
    for name in ("amount as text", "dollars", "percent"):
        bare = book[name].str.replace("[$,]", "", regex=True).str.replace("%", "e-2")
        book[name] = pd.to_numeric(bare.replace("12 kg", "inf"), errors="coerce")
    feed = {
        each.name: book[each.name].astype(float).to_numpy()
        if "double" in each.type
        else np.array(["" if pd.isna(value) else str(value) for value in book[each.name].to_numpy()], object)
        for each in session.get_inputs()
    }

    found = dict(zip((each.name for each in session.get_outputs()), session.run(None, feed), strict=True))

    assert_scores_alike(pd.DataFrame(found).assign(id=book.id), trained.scores["duckdb"])


def test_no_export_names_a_rare_level_and_a_scorecard_names_each_word(client, trained):
    endings = ["sql", "onnx", *(["csv"] if trained.form["kernel"] == "additive" else [])]
    for ending in endings:
        client.models.export(trained.name, path := trained.folder / f"private.{ending}")

        assert RARE_NAME.lower().encode() not in path.read_bytes().lower()
        assert [
            each for each in ("silver", ">20", "never") if each.encode() not in path.read_bytes().lower()
        ] == []
