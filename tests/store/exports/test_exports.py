"""Exported models, run by the real systems that they are for."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import psycopg
import pytest

from svmq import UsageError
from tests.requirements import public_data
from tests.support.data import blobs, loans

pytestmark = pytest.mark.public_data

JOB, DEBT, ID = 'job"; DROP TABLE book; --', "debt / income %s ?", "the 'id'"
NAMES = {"Mgr": "O'Brien\\'); --", "Self": "ÄRZTIN 信用", "Sales": "NA"}
RISKY, GRADES = "it's bad", [{"grade": "A'", "max_probability": 0.1}, {"grade": "B", "max_probability": 1}]
MODELS = {
    "tables": {
        "kernel": "additive",
        "increasing": "DELINQ",
        "special": {"CLAGE": [-7, -8]},
        "grades": GRADES,
    },
    "bent": {"kernel": "additive", "loss": "squared", "interactions": 5},
    "ranks": {"kernel": "linear", "C": 0.01},
    "standard": {"kernel": "linear", "C": 0.01, "scale": "standard", "cv": 0},
}


@pytest.fixture(scope="module")
def book():
    """Real loans with their gaps, and with codes, a marker and awkward names added."""
    frame = pd.read_csv(public_data("hmeq.csv")).sample(frac=1, random_state=0, ignore_index=True)
    frame = frame.rename(columns={"JOB": JOB, "DEBTINC": DEBT, "VALUE": "margin", "YOJ": "x0"}).replace(NAMES)
    frame.loc[::11, "CLAGE"], frame.loc[(frame.BAD == 1) & (frame.index % 5 == 0), "CLAGE"] = -7, -8
    frame.loc[::13, "NINQ"] = -999
    branches = np.resize(["007", "12", "300"], len(frame))
    return frame.assign(
        BAD=frame.BAD.map({1: RISKY, 0: "good"}), branch=branches, **{ID: "A" + frame.index.astype(str)}
    )


@pytest.fixture(scope="module")
def new(book):
    frame = book[4500:].drop(columns="BAD").reset_index(drop=True)
    frame.loc[::7, JOB], frame.loc[1::7, "REASON"] = "never seen", "debtcon"
    frame.loc[::9, "LOAN"], frame.loc[1::9, "MORTDUE"], frame.loc[2::9, "branch"] = np.nan, 3e6, "7"
    frame.loc[3::9, "branch"] = "0012"
    return frame


@pytest.fixture(scope="module", params=MODELS)
def model(request, client, book, new):
    name, options = f"export-{request.param}", {"cv": 3} | MODELS[request.param]
    client.train(
        book[:4500], "BAD", name=name, id=ID, positive=RISKY, missing="-999", categorical="branch", **options
    ).wait()
    if request.param == "bent":  # A floor under the risk, which no sigmoid has.
        client.models.adjust(name, book.assign(BAD=book.BAD.where(book.index % 7 > 0, RISKY))).wait()
        client.models.promote(f"{name}:2")
    return name, client.score(name, new, max_unfamiliar=1).wait().to_frame()


def assert_agrees(found, ours):
    published = [name for name in ours if name in ("margin", f"p_{RISKY}", "points", "prediction", "grade")]
    assert set(found) - {ID} == {*published, "unfamiliar"}
    assert ours.margin.std() > 0.3
    for name in published:
        if name in ("prediction", "grade"):
            assert found[name].tolist() == ours[name].tolist()
        else:
            assert found[name].to_numpy(float) == pytest.approx(
                ours[name], abs=0.006 if name == "points" else 1e-5
            )


def filled(connection, new, mark):
    kinds = {name: "DOUBLE PRECISION" if new[name].dtype.kind in "if" else "TEXT" for name in new}
    columns = ", ".join('"{}" {}'.format(name.replace('"', '""'), kind) for name, kind in kinds.items())
    connection.execute(f'CREATE TABLE "my book" ({columns})')
    rows = new.astype(object).where(new.notna(), None).to_numpy().tolist()
    connection.cursor().executemany(f'INSERT INTO "my book" VALUES ({", ".join([mark] * len(kinds))})', rows)
    return connection


@pytest.mark.parametrize("dialect", ["postgresql", "sqlite", "duckdb"])
def test_the_sql_scores_as_svmq_does(request, client, model, new, tmp_path, dialect):
    if dialect == "postgresql":
        url = request.getfixturevalue("postgres").new_database().replace("+psycopg", "")
        connection, source = filled(psycopg.connect(url), new, "%s"), "public.my book"
    elif dialect == "sqlite":
        connection, source = filled(sqlite3.connect(":memory:"), new, "?"), "my book"
        connection.execute("""UPDATE "my book" SET "DEROG" = '' WHERE "DEROG" IS NULL""")
    else:
        connection, source = duckdb.connect(), "my book"
        connection.register(source, new)
    client.models.export(model[0], tmp_path / "model.sql", from_=source, dialect=dialect)

    with closing(connection):
        cursor = connection.execute((tmp_path / "model.sql").read_text())
        found = pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description])

    assert_agrees(found.set_index(ID).loc[new[ID]], model[1])


def test_the_onnx_graph_scores_as_svmq_does(client, model, new, tmp_path):
    for _ in range(2):  # An earlier export may be replaced.
        client.models.export(model[0], path := tmp_path / "model.onnx")
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    feed = {
        each.name: new[each.name].to_numpy(float)
        if "double" in each.type
        else new[each.name].fillna("").to_numpy(object)
        for each in session.get_inputs()
    }

    found = dict(
        zip((each.name.rstrip("_") for each in session.get_outputs()), session.run(None, feed), strict=True)
    )

    assert_agrees(pd.DataFrame(found), model[1])


@pytest.mark.parametrize("model", ["tables", "bent"], indirect=True)
def test_the_scorecards_points_add_up_to_the_score(client, model, new, tmp_path):
    client.models.export(model[0], tmp_path / "card.csv")
    card = pd.read_csv(tmp_path / "card.csv", dtype=str, keep_default_na=False).astype(
        {"margin": float, "points": float}
    )
    rows = new.replace({-999: np.nan, "debtcon": "DebtCon", "7": "007"})[:25]

    def holds(table, side, row):
        name, above, up_to, value = (
            table[f"{part}_{side}"] for part in ("column", "above", "up_to", "value")
        )
        if not name.iloc[0]:
            return True
        cell = row[name.iloc[0]]
        text = "(missing)" if pd.isna(cell) else cell if isinstance(cell, str) else f"{cell:g}"
        named = (value != "") & (value.str.lstrip("0") == text.lstrip("0"))
        if named.any() or isinstance(cell, str):
            return named if named.any() else value == "(any other)"
        return (
            (value == "")
            & (above.replace("", "-inf").astype(float) < cell)
            & (cell <= up_to.replace("", "inf").astype(float))
        )

    bends, tables = card[card.table == "adjustment"], list(card[card.table.str.isdecimal()].groupby("table"))
    for at, row in rows.iterrows():
        cells = pd.concat(
            [card[:1], *(t[holds(t, 1, row) & holds(t, 2, row) & holds(t, 3, row)] for _, t in tables)]
        )
        more = (cells.margin.sum() - bends.above_1.astype(float)).clip(lower=0) @ bends.points
        assert len(cells) == 1 + len(tables)
        assert cells.margin.sum() == pytest.approx(model[1].margin[at], abs=1e-5)
        assert cells.points.sum() + more == pytest.approx(model[1].points[at], abs=0.006)
    assert len(bends) or model[0] != "export-bent"


@pytest.mark.parametrize(
    ("options", "file", "cause"),
    [
        ({"kernel": "rbf"}, "m.sql", "--kernel additive"),
        ({"kernel": "laplacian"}, "m.onnx", "--kernel additive"),
        ({"kernel": "linear"}, "m.csv", "--kernel additive"),
        ({"kernel": "linear", "scale": "unit"}, "m.sql", "--scale unit"),
        ({"kernel": "additive", "classes": 3}, "m.sql", "two classes"),
        ({"kernel": "additive"}, "m.pmml", "must end in"),
    ],
)
def test_what_cannot_be_written_is_refused_and_leaves_no_file(client, name, tmp_path, options, file, cause):
    frame = blobs(classes=3).rename(columns={"label": "outcome"}) if options.pop("classes", 0) else loans()
    client.train(frame, "outcome", name=name, cv=0, **options).wait()

    with pytest.raises(UsageError, match=cause):
        client.models.export(name, tmp_path / file)

    assert list(tmp_path.iterdir()) == []
