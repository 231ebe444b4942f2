"""A model with crossings scores the same in every export."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import psycopg
import pytest

from svmq.core.data.table import Categories
from tests.core.parts.tables.cases import dealerships


def frame_of(table):
    return pd.DataFrame(
        {
            name: np.array(column.names, object)[column.codes]
            if isinstance(column, Categories)
            else column.values
            for name, column in table.items()
        }
    )


@pytest.fixture(scope="module")
def new():
    """It has combinations that are listed, combinations that are not, an unseen level and a gap."""
    frame = frame_of(dealerships(60, seed=1)[0])
    frame.loc[::5, "product"], frame.loc[1, "dealer"], frame.loc[2, "product"] = "product 7", "moon", None
    return frame


@pytest.fixture(scope="module")
def margins(client, new):
    table, positive = dealerships()
    client.train(frame_of(table).assign(bad=positive), "bad", name="crossed", kernel="additive", cv=0).wait()
    return client.score("crossed", new, max_unfamiliar=1).wait().to_frame().margin.to_numpy()


@pytest.mark.parametrize("dialect", ["postgresql", "sqlite", "duckdb"])
def test_the_sql_scores_as_svmq_does(request, client, margins, new, tmp_path, dialect):
    if dialect == "postgresql":
        url = request.getfixturevalue("postgres").new_database().replace("+psycopg", "")
        connection, mark = psycopg.connect(url), "%s"
    else:
        connection, mark = (sqlite3 if dialect == "sqlite" else duckdb).connect(":memory:"), "?"
    client.models.export("crossed", path := tmp_path / "model.sql", from_="book", dialect=dialect)

    with closing(connection):
        cursor, rows = connection.cursor(), new.astype(object).where(new.notna(), None).to_numpy().tolist()
        cursor.execute("CREATE TABLE book (debt DOUBLE PRECISION, dealer TEXT, product TEXT, region TEXT)")
        cursor.executemany(f"INSERT INTO book VALUES ({', '.join([mark] * 4)})", rows)
        found = [row[0] for row in cursor.execute(path.read_text()).fetchall()]

    # A query promises no order.
    assert sorted(found) == pytest.approx(np.sort(margins), abs=1e-5)


def test_the_onnx_graph_scores_as_svmq_does(client, margins, new, tmp_path):
    client.models.export("crossed", path := tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])

    feed = {name: new[name].fillna("").to_numpy(float if name == "debt" else object) for name in new}

    assert session.run(["margin"], feed)[0] == pytest.approx(margins, abs=1e-5)


def entry(table, row, own):
    """Find a row's margin in one table of a scorecard. `own` has the levels of each column's own table."""
    holds = np.ones(len(table), bool)
    for side in (side for side in "123" if table[f"column_{side}"].iloc[0]):
        cell, values = row[name := table[f"column_{side}"].iloc[0]], table[f"value_{side}"]
        if name == "debt":
            above, up_to = (pd.to_numeric(table[f"{end}_{side}"]) for end in ("above", "up_to"))
            holds &= (values == "") & ~(cell <= above) & ~(cell > up_to)
        else:
            holds &= values == (
                "(missing)" if pd.isna(cell) else cell if cell in own[name] else "(any other)"
            )
    return table.margin[holds if holds.any() else table.value_1 == "(any other combination)"].item()


def test_one_row_of_each_table_in_the_scorecard_adds_up_to_the_margin(client, margins, new, tmp_path):
    client.models.export("crossed", path := tmp_path / "card.csv")
    card = pd.read_csv(path, dtype=str, keep_default_na=False).astype({"margin": float})
    own = card[card.column_2 == ""].groupby("column_1").value_1.agg(set)

    assert (card.value_2 == "(any other combination)").any()
    for at, row in new[:7].iterrows():
        assert sum(entry(table, row, own) for _, table in card.groupby("table")) == pytest.approx(
            margins[at], abs=1e-5
        )
