"""A scorecard gives the same whole points wherever it is run, and its export gives its bins back."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import psycopg
import pytest

from tests.support.data import loans

TRICKY = "=north */ /* '\n--"
NUMBERS = ["income", "debt", "rate", "late"]
GRADES = [{"grade": "A", "max_probability": 0.2}, {"grade": "B", "max_probability": 1}]
OPTIONS = {"id": "id", "cv": 2, "scorecard": True, "special": {"late": [-9, -0.1]}, "missing": "-999"}
FORMS = {
    "plain": {"approve": 0.7, "grades": GRADES},
    "with pairs": {"interactions": 3, "approve": 0.6},
    # Even odds are a whole score here, so some rows lie on the cut-off.
    "even odds": {"points_odds": 1, "points_double": 3},
}


def applicants(rows, seed):
    """Loans with gaps, codes, a missing-value marker, and categories that merge."""
    frame, rng = loans(rows, seed), np.random.default_rng(seed + 100)
    is_bad = (frame.outcome == "bad").to_numpy()
    late = np.where(
        rng.random(rows) < 0.2, rng.choice([-9, -0.1, np.nan, -999], rows), rng.poisson(1 + is_bad)
    )
    branches = np.array(["007", "12", "1-2", "TRUE", "@home", "x", "y", "z", "Süd", "a, b"])
    branch = branches[(rng.integers(7, size=rows) + 3 * is_bad * rng.integers(2, size=rows))]
    rate = (rng.normal(0.5 + 0.2 * is_bad * np.sign(frame.debt - 0.3), 0.25)).round(1)
    return frame.assign(late=late, branch=branch, rate=rate, region=frame.region.replace("north", TRICKY))


def read_card(path):
    return pd.read_csv(path, dtype={"table": str, "value_1": str}, keep_default_na=False, na_values=[""])


@pytest.fixture(scope="module", params=FORMS)
def card(request, client, tmp_path_factory):
    """A scorecard, and new rows of which many lie exactly on its edges."""
    name, folder = f"card-{request.param.replace(' ', '-')}", tmp_path_factory.mktemp("card")
    job = client.train(applicants(4000, 0), "outcome", name=name, **OPTIONS | FORMS[request.param]).wait()
    bins, new = job.to_frame(), applicants(1500, 1).drop(columns="outcome")
    for at, column in enumerate(NUMBERS):
        edges = bins[bins.column == column].up_to.dropna()
        new.loc[at::3, column] = np.resize(edges, len(new.loc[at::3]))
    new.loc[::17, "debt"], new.loc[::19, "branch"], new.loc[::23, "region"] = np.nan, "unseen", None
    new[NUMBERS] = new[NUMBERS].astype("float32").astype(str).astype(float)
    client.models.export(name, folder / "card.csv")
    scores = client.score(name, new, max_unfamiliar=1).wait().to_frame()
    assert scores.points.nunique() > 20
    assert (scores.points % 1 == 0).all()
    assert (bins.up_to != bins.up_to.astype("float32"))[bins.up_to.notna()].any()
    return SimpleNamespace(name=name, folder=folder, job=job, new=new, scores=scores)


def assert_same(found, card):
    for name in {"points", "prediction", "grade"} & set(card.scores):
        assert list(found[name]) == card.scores[name].tolist()


@pytest.mark.parametrize("kind", ["REAL", "DOUBLE PRECISION", "NUMERIC(18, 6)", "TEXT"])
@pytest.mark.parametrize("dialect", ["postgresql", "sqlite", "duckdb"])
def test_the_sql_gives_the_same_points_and_decisions(request, client, card, dialect, kind):
    if dialect == "postgresql":
        connection, mark = (
            psycopg.connect(request.getfixturevalue("postgres").new_database().replace("+psycopg", "")),
            "%s",
        )
    else:
        connection, mark = sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect(), "?"
    client.models.export(card.name, path := card.folder / "card.sql", from_="book", dialect=dialect)
    columns = ", ".join(f"{name} {kind if name in NUMBERS else 'TEXT'}" for name in card.new)
    cells = card.new.astype(object).where(card.new.notna(), None).to_numpy().tolist()

    with closing(connection):
        connection.execute(f"CREATE TABLE book ({columns})")
        row = f"({', '.join([mark] * card.new.shape[1])})"
        connection.execute(
            f"INSERT INTO book VALUES {', '.join([row] * len(cells))}",
            [cell for its in cells for cell in its],
        )
        cursor = connection.execute(path.read_text())
        found = pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description])

    assert found.points.dtype.kind == "i"
    assert_same(found.set_index("id").loc[card.new.id], card)


def test_the_sql_names_each_range_beside_its_points(client, card):
    client.models.export(card.name, path := card.folder / "card.sql")

    text, bins = " ".join(path.read_text().split()), card.job.to_frame()

    for each in bins[bins.column == "income"][:-1].itertuples():
        assert f"THEN {each.points} /* {each.bin}" in text


@pytest.mark.parametrize("width", ["float64", "float32"])
def test_the_onnx_graph_gives_them_too(client, card, width):
    client.models.export(card.name, path := card.folder / "card.onnx")
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    feed = {
        name: card.new[name].to_numpy(width).astype(float)
        if name in NUMBERS
        else card.new[name].fillna("").to_numpy(object)
        for name in (each.name for each in session.get_inputs())
    }

    outputs = session.run(None, feed)

    assert_same(dict(zip((each.name for each in session.get_outputs()), outputs, strict=True)), card)


def test_files_tables_predictions_and_the_estimator_give_them_too(client, card, monkeypatch):
    narrow, folder = card.new.astype(dict.fromkeys(NUMBERS, "float32")), card.folder
    narrow.to_parquet(folder / "new.parquet")
    sqlite3.connect(folder / "dw.db").close()
    monkeypatch.setenv("SVMQ_CONNECTION_DW", f"sqlite:///{folder}/dw.db")

    for output in (folder / "scores.csv", folder / "scores.parquet", "sql://dw/scores"):
        client.score(card.name, folder / "new.parquet", output, max_unfamiliar=1).wait()
    online = [client.predict(card.name, narrow[at : at + 500]) for at in range(0, len(narrow), 500)]

    written = pd.read_csv(folder / "scores.csv")
    assert written.points.dtype.kind == "i"
    assert_same(written, card)
    assert_same(pd.read_parquet(folder / "scores.parquet"), card)
    with closing(sqlite3.connect(folder / "dw.db")) as connection:
        assert_same(pd.read_sql("SELECT * FROM scores ORDER BY id", connection), card)
    assert_same(pd.DataFrame([row for each in online for row in each["predictions"]]), card)
    assert_same(client.models.load(card.name).score_rows(narrow), card)


def test_the_cards_whole_points_add_up_to_each_score(card):
    rows, new = read_card(card.folder / "card.csv"), card.new.replace(-999, np.nan)

    def holds(table, side):
        """Give a mask shaped (applicants, the table's rows)."""
        name, above, up_to, value = (
            table[f"{part}_{side}"] for part in ("column", "above", "up_to", "value")
        )
        if name.isna().all():
            return True
        cells = new[name.iloc[0]]
        texts = cells.map("{:g}".format) if cells.name in NUMBERS else cells
        named = texts.where(cells.notna(), "(missing)").to_numpy(object)[:, None] == value.map(
            str
        ).str.lstrip("'").to_numpy(object)
        if cells.name not in NUMBERS:
            return named | (~named.any(axis=1, keepdims=True) & (value == "(any other)").to_numpy())
        numbers = cells.to_numpy()[:, None]
        within = (above.fillna(-np.inf).to_numpy() < numbers) & (numbers <= up_to.fillna(np.inf).to_numpy())
        return named | (~named.any(axis=1, keepdims=True) & within & value.isna().to_numpy())

    tables = [table for _, table in rows[1:].groupby("table")]
    points = sum(
        (holds(each, 1) & holds(each, 2) & holds(each, 3)) @ each.points.to_numpy() for each in tables
    )

    assert rows.points.dtype.kind == "i"
    assert rows.points[0] == card.job.result["base_points"]
    assert (rows.points[0] + points).tolist() == card.scores.points.tolist()
    assert rows.column_2.notna().any() == ("pairs" in card.name)


def test_the_cards_figures_add_up_to_those_of_the_training_rows(card):
    rows, training = read_card(card.folder / "card.csv"), applicants(4000, 0)
    own = rows[rows.column_2.isna()].assign(bads=rows.rows * rows.bad_rate).groupby("column_1")
    first = rows[rows.column_1 == "debt"].iloc[0]

    assert set(own.rows.sum()) == {len(training)}
    assert own.bads.sum().to_numpy() == pytest.approx((training.outcome == "bad").sum(), abs=0.01)
    assert dict(own.iv.sum()) == pytest.approx(dict(card.job.to_frame().groupby("column").iv.sum()), abs=1e-5)
    assert first.rows == (training.debt <= first.up_to_1).sum()
    assert rows.groupby(["table", "group"]).size().min() > 1


def test_an_unedited_export_gives_the_same_bins_and_may_be_replaced(client, card, name):
    path = card.folder / "card.csv"

    again = client.train(applicants(4000, 0), "outcome", name=name, **OPTIONS, bins=path, seed=1).wait()
    client.models.export(card.name, path)

    first, second = (dict(job.to_frame().set_index(["column", "bin"]).rows) for job in (card.job, again))
    assert second == first


def test_edits_to_an_export_become_the_next_cards_bins(client, name, tmp_path):
    training, path = applicants(2000, 0), tmp_path / "card.csv"
    client.train(training, "outcome", name=name, **OPTIONS).wait()
    client.models.export(name, path)
    rows = read_card(path).astype({"group": object})
    low, middle, high = rows[rows.column_1 == "debt"].index[:3]
    rows.loc[low, "up_to_1"] = rows.loc[middle, "above_1"] = 0.123
    rows.loc[[middle, high], "group"] = "merged"
    rows.sort_values("points").to_csv(path, sep=";", decimal=",", index=False)

    bins = client.train(training, "outcome", name=name, cv=2, bins=path).wait().to_frame()

    debt = bins[bins.column == "debt"]
    assert debt.up_to[:2].tolist() == [0.123, rows.up_to_1[high]]
    assert debt.rows.iloc[0] == (training.debt <= 0.123).sum()


@pytest.mark.parametrize(
    "options",
    [
        {"target": "outcome"},
        {"target": "outcome", "max_bins": 4},
        {"target": "debt", "task": "regression", "ignore": "outcome", "max_bins": 4},
    ],
    ids=["unmerged", "merged", "regression"],
)
def test_the_export_of_any_additive_model_gives_its_bins_back(client, name, tmp_path, options):
    common = OPTIONS | {"scorecard": None, "kernel": "additive", "interactions": 0, "name": name} | options
    paths = tmp_path / "first.csv", tmp_path / "second.csv"
    client.train(applicants(2000, 0), **common).wait()
    client.models.export(f"{name}:1", paths[0])

    client.train(applicants(2000, 2), **common, fresh=True, bins=paths[0]).wait()
    client.models.export(f"{name}:2", paths[1])

    first, second = (
        read_card(path).query("table != 'prediction'").filter(regex="_1$").astype(str) for path in paths
    )
    assert sorted(first.itertuples(index=False), key=str) == sorted(second.itertuples(index=False), key=str)
    assert ((first.column_1 == "income").sum() > 128) == ("max_bins" not in options)
