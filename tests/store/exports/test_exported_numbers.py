"""A regression gives svmq's own predictions in every export."""

import math
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import psycopg
import pytest

from tests.core.parts.tables.cases import dealerships
from tests.store.exports.test_exported_crossings import entry, frame_of
from tests.store.exports.test_exports import filled

# Each has its target, made from a signal, and its options. Their units range from millionths to billions.
MODELS = {
    "share": (lambda signal: (0.4 + signal / 3).clip(0, 1), {"loss": "logistic"}),
    "amount": (lambda signal: 3e9 * np.exp(signal), {"loss": "poisson"}),
    "number": (lambda signal: 2e-6 * (signal - 1), {"loss": "squared"}),
    "linear": (lambda signal: (0.4 + signal / 3).clip(0, 1), {"kernel": "linear", "scale": "standard"}),
}
TABLES = ["share", "amount", "number"]


@pytest.fixture(scope="module")
def new():
    """It has an unseen level, a gap, and debts that take a straight line beyond both limits."""
    frame = frame_of(dealerships(60, seed=1)[0])
    frame.loc[::5, "product"], frame.loc[1, "dealer"], frame.loc[2, "product"] = "product 7", "moon", None
    frame.loc[3:4, "debt"] = -9, 9
    return frame.assign(id=[f"L{row:02}" for row in range(60)])


@pytest.fixture(scope="module", params=MODELS)
def model(request, client, new):
    (table, risky), (target, options) = dealerships(), MODELS[request.param]
    book, name = frame_of(table), f"exported-{request.param}"
    book = book.assign(y=target(book.debt / 2 + 1.5 * risky - 0.75), id=book.index)
    client.train(
        book, "y", name=name, task="regression", id="id", cv=0, **{"kernel": "additive"} | options
    ).wait()
    return name, client.score(name, new, max_unfamiliar=1).wait().to_frame()


def assert_agrees(found, ours):
    for name in ("margin", "prediction"):
        assert found[name].to_numpy() == pytest.approx(ours[name], abs=1e-5 * ours[name].std(), rel=0)


@pytest.mark.parametrize("dialect", ["postgresql", "sqlite", "duckdb"])
def test_the_sql_predicts_as_svmq_does(request, client, model, new, tmp_path, dialect):
    if dialect == "postgresql":
        url = request.getfixturevalue("postgres").new_database().replace("+psycopg", "")
        connection = filled(psycopg.connect(url), new, "%s")
    else:
        connection = filled((sqlite3 if dialect == "sqlite" else duckdb).connect(":memory:"), new, "?")
    client.models.export(model[0], path := tmp_path / "model.sql", from_="my book", dialect=dialect)
    infinity = "9e999" if dialect == "sqlite" else "'Infinity'"

    with closing(connection):
        connection.execute(f"""INSERT INTO "my book" (id, debt) VALUES ('unreadable', {infinity})""")
        cursor = connection.execute(path.read_text())
        found = pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description]).set_index(
            "id"
        )

    assert list(found) == ["margin", "prediction", "unfamiliar"]
    assert found.loc["unreadable", ["margin", "prediction"]].isna().all()
    assert_agrees(found.loc[new.id], model[1])
    if model[0] == "exported-linear":
        assert found.prediction[["L03", "L04"]].tolist() == [0, 1]


def test_the_onnx_graph_predicts_as_svmq_does(client, model, new, tmp_path):
    client.models.export(model[0], path := tmp_path / "model.onnx")
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    rows = pd.concat([new, new[:1].assign(debt=np.inf)]).drop(columns="id")
    feed = {name: rows[name].fillna("").to_numpy(float if name == "debt" else object) for name in rows}

    found = pd.DataFrame(
        dict(zip(("margin", "prediction"), session.run(["margin", "prediction"], feed), strict=True))
    )

    assert found.iloc[-1].isna().all()
    assert_agrees(found[:-1], model[1])


@pytest.mark.parametrize("model", TABLES, indirect=True)
def test_the_scorecard_alone_gives_the_prediction(client, model, new, tmp_path):
    client.models.export(model[0], path := tmp_path / "card.csv")
    card = pd.read_csv(path, dtype=str, keep_default_na=False).astype({"margin": float})
    own, last = card[card.column_2 == ""].groupby("column_1").value_1.agg(set), card.iloc[-1]
    formula = last.column_1.replace("the total margin", "total")

    totals = [
        sum(entry(table, row, own) for _, table in card[:-1].groupby("table"))
        for _, row in new[:7].iterrows()
    ]
    numbers = [eval(formula, {"total": total, "exp": math.exp}) for total in totals]

    limits = float(last.above_1 or "-inf"), float(last.up_to_1 or "inf")
    assert (last.table, "points" in card) == ("prediction", False)
    assert (card.value_2 == "(any other combination)").any()
    assert_agrees(pd.DataFrame({"margin": totals, "prediction": np.clip(numbers, *limits)}), model[1][:7])
