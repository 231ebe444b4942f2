"""The models that earlier releases stored still export, and their exports give the scores of that time."""

import io
import sqlite3
from contextlib import closing
from pathlib import Path

import onnxruntime
import pandas as pd
import pytest

from svmq.store.exports.formula import Formula
from svmq.store.exports.onnx_graph import as_onnx
from svmq.store.exports.scorecard import as_scorecard
from svmq.store.exports.sql import as_sql
from svmq.store.storage.model_files import import_model
from tests.releases.unpacking import unpack

RELEASES = Path(__file__).parents[2] / "releases"


@pytest.mark.parametrize(
    ("release", "refs"), [("0.1.0", ["linear:1"]), ("0.2.0", ["credit:1", "credit:3", "abroad:1"])]
)
def test_a_released_model_exports_with_the_margins_that_it_gave(tmp_path, release, refs):
    folder, facts = unpack(RELEASES / f"{release}-full.tar.xz", tmp_path, "http://127.0.0.1:9")
    for version in map(facts["versions"].get, refs):
        model, name = import_model((folder / version["export"]).read_bytes())
        formula, book = (
            Formula.of(model, "SQL"),
            pd.read_csv(folder / version["input"], dtype=str, keep_default_na=False, na_values=""),
        )
        then = pd.read_csv(folder / "scores" / f"{version['job']}.csv").margin

        with closing(sqlite3.connect(":memory:")) as connection:
            book.to_sql("book", connection)
            by_sql = pd.read_sql(as_sql(formula, "book", "sqlite", name).decode(), connection).margin
        feed = {
            column: book[column].to_numpy(float)
            if kind == "number"
            else book[column].fillna("").to_numpy(object)
            for column, kind in model.card.columns.items()
        }
        (by_onnx,) = onnxruntime.InferenceSession(as_onnx(formula, name)).run(["margin"], feed)

        assert then.std() > 0.1
        assert by_sql.to_numpy() == pytest.approx(then.to_numpy(), abs=1e-5)
        assert by_onnx == pytest.approx(then.to_numpy(), abs=1e-5)
        if not formula.lines:
            assert set(model.card.columns) <= set(pd.read_csv(io.BytesIO(as_scorecard(formula))).column_1)
