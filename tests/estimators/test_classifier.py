"""`svmq.Classifier` in a notebook: what it takes, what it gives and what it warns of."""

import ast
import os
import pickle
import re
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info, threadpool_limits

import svmq
from svmq.estimators.threads import one_blas_thread
from tests.support.data import blobs, loans

QUICK = {"interactions": 0, "cv": 2}
pytestmark = pytest.mark.filterwarnings("ignore::svmq.ModelWarning")


@pytest.fixture(scope="module")
def book():
    frame = loans(400).set_index(np.arange(400) * 3)
    frame["income"] = frame["income"].mask(np.arange(400) % 9 == 0)
    return frame.drop(columns=["id", "outcome"]), frame["outcome"]


@pytest.fixture(scope="module")
def model(book):
    return svmq.Classifier(increasing=["debt"], cv=3).fit(*book)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_passes_scikit_learns_checks():
    check_estimator(svmq.Classifier())


def test_named_class_weights_tilt_predict_with_a_warning_unless_there_is_a_cutoff(book):
    X, y = book
    options = {"interactions": 0, "class_weight": {"bad": 9}}

    with pytest.warns(svmq.ModelWarning, match="tilt predict"):
        tilted = svmq.Classifier(**options).fit(X, y)
    with_cutoff = svmq.Classifier(**options, cutoff=0.3).fit(X, y)

    risk = tilted.predict_proba(X)[:, 0]
    assert ((tilted.predict(X) == "bad") == (risk > 0.1)).all()
    assert ((with_cutoff.predict(X) == "bad") == (risk >= 0.3)).all()


def test_probabilities_follow_the_classes_although_the_risky_one_is_first(model, book):
    X, y = book
    risk = model.predict_proba(X)[:, 0]

    assert (model.classes_.tolist(), model.positive_) == (["bad", "good"], "bad")
    assert risk[y == "bad"].mean() > 0.5 > risk[y == "good"].mean()
    assert (model.predict(X) == np.where(risk >= 0.5, "bad", "good")).all()
    assert model.metrics_["auc"] > 0.85
    assert set(model.to_frame()["column"]) == set(X.columns)


def test_without_probabilities_the_margins_favour_the_second_class(book):
    X, y = book
    model = svmq.Classifier(interactions=0, cv=0).fit(X, y)

    assert not hasattr(model, "predict_proba")
    assert ((model.decision_function(X) > 0) == (model.predict(X) == "good")).all()


@pytest.mark.parametrize(
    ("risky", "safe", "dtype"),
    [
        (True, False, bool),
        (1.0, 0.0, float),
        (2, 10, "Int64"),
        ("1", "0", object),
        (" late", "on time", "category"),
        (date(2020, 1, 1), date(2021, 1, 1), object),
    ],
)
def test_labels_come_back_in_their_own_type(book, risky, safe, dtype):
    X, y = book
    y = y.map({"bad": risky, "good": safe}).astype(dtype)

    model = svmq.Classifier(**QUICK).fit(X, y)

    assert [(each, type(each)) for each in model.classes_.tolist()] == [
        (each, type(each)) for each in sorted([risky, safe])
    ]
    assert model.positive_ == risky
    assert np.mean(model.predict(X) == y) > 0.8


def test_every_kind_of_frame_and_an_array_give_one_model(model, book):
    X, y = book
    expected, polars = model.predict_proba(X), pl.from_pandas(X).cast({"region": pl.Categorical})

    from_polars = clone(model).fit(polars, pl.from_pandas(y))
    from_array = clone(model).set_params(increasing="x1").fit(X.to_numpy(), list(y))
    from_whole = clone(model).set_params(target="outcome").fit(X.astype({"region": "category"}).join(y))

    for fitted, rows in [(from_polars, polars.lazy()), (from_array, X.to_numpy()), (from_array, X)]:
        assert (fitted.predict_proba(rows) == expected).all()
    for rows in (X[X.columns[::-1]].assign(other=1), X.to_numpy(), polars.to_arrow()):
        assert (from_whole.predict_proba(rows) == expected).all()
    assert isinstance(from_polars.explain(polars), pl.DataFrame)


def test_a_target_that_was_left_in_the_frame_is_no_feature(book):
    X, y = book

    assert list(svmq.Classifier(**QUICK).fit(X.join(y), y).result_["columns"]) == list(X.columns)
    with pytest.warns(svmq.ModelWarning, match='"outcome"'):
        svmq.Classifier(**QUICK).fit(X.join(y), y == "bad")


def test_contributions_add_up_to_the_margin_and_keep_the_frames_index(model, book):
    X = book[0]

    contributions, scores = model.explain(X), model.score_rows(X, reasons="adverse")

    assert list(contributions.columns) == list(X.columns)
    assert contributions.index.equals(X.index)
    assert np.ptp(scores["margin"] - contributions.sum(axis=1)) < 1e-5
    assert contributions["debt"].corr(X["debt"]) > 0.8


def test_an_arrays_contributions_have_its_shape_although_a_column_was_left_out(tmp_path):
    frame = blobs(150, classes=3)
    X = np.c_[np.arange(150), frame[["x", "y"]]]
    with pytest.warns(svmq.ModelWarning, match='"x0" was left out.*`numeric`'):
        model = svmq.Classifier(**QUICK).fit(X, frame["label"])
    model.save(tmp_path / "blobs.json")

    assert model.explain(X).any(axis=0).tolist() == [False, True, True]
    assert (svmq.load(tmp_path / "blobs.json").explain(X) == model.explain(X)).all()


def test_an_unclear_risky_label_is_a_warning_unless_an_option_depends_on_it(book):
    X, repaid = book[0], (book[1] == "good").astype(int).to_numpy()

    with pytest.warns(svmq.ModelWarning, match='`positive`. For now it is "1"'):
        assert svmq.Classifier(**QUICK).fit(X, repaid).positive_ == 1
    with pytest.raises(svmq.InputError, match="name the risky label with `positive`"):
        svmq.Classifier(increasing="debt").fit(X, repaid)
    assert svmq.Classifier(increasing="debt", positive=0, **QUICK).fit(X, repaid).positive_ == 0


def test_a_row_that_cannot_be_read_is_left_out_of_a_fit_and_never_gets_a_silent_score(book):
    X, y = book[0].astype({"debt": object}), book[1]
    X.iloc[4, 1] = "oops"

    with pytest.warns(svmq.ModelWarning, match='row 5 .*"oops" is not a number'):
        model = svmq.Classifier(**QUICK).fit(X, y)
    with pytest.raises(ValueError, match=r'1 of 400 rows cannot be scored.*row 5 .*"debt"'):
        model.predict_proba(X)
    scores = model.score_rows(X)

    assert scores["status"].eq("rejected").to_numpy().nonzero()[0].tolist() == [4]
    assert scores["prediction"].isna().sum() == 1


@pytest.mark.filterwarnings("error")
def test_a_sound_book_gives_no_warning(book):
    assert len(svmq.Classifier(**QUICK).fit(*book).predict(book[0])) == 400


def test_scoring_warns_of_a_column_that_has_changed(model, book):
    with pytest.warns(svmq.ModelWarning, match='unlike those in training in "region"'):
        model.predict(book[0].assign(region="N"))


def test_it_is_tuned_in_a_pipeline_and_survives_pickling():
    frame = blobs(120)
    X, y = frame[["x", "y"]], frame["label"]
    pipeline = make_pipeline(StandardScaler(), svmq.Classifier(kernel="rbf", cv=2))

    grid = {"classifier__gamma": np.array([1e4, 0.5])}
    search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=2, error_score="raise").fit(X, y)

    assert search.best_params_ == {"classifier__gamma": 0.5}
    assert (pickle.loads(pickle.dumps(search)).predict_proba(X) == search.predict_proba(X)).all()


def test_a_loaded_model_has_the_options_that_trained_it(model, book, tmp_path):
    model.save(tmp_path / "my credit.json")

    loaded = svmq.load(tmp_path / "my credit.json")

    assert (loaded.name, loaded.metrics_) == ("my-credit", model.metrics_)
    assert (clone(loaded).fit(*book).predict_proba(book[0]) == model.predict_proba(book[0])).all()
    with pytest.raises(svmq.UsageError, match=r"must end in \.json"):
        model.save(tmp_path / "loans.csv")


def test_blas_gets_its_threads_back_only_when_the_last_of_overlapping_fits_ends():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, "blas"):
        before = threads()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert threads() == {1}
        assert threads() == before


IN_A_NOTEBOOK = """
import sys
import svmq
assert not {"numpy", "sklearn", "pyarrow"} & sys.modules.keys()

import pandas as pd
X, y = pd.read_pickle("book.pickle")
model = svmq.Classifier(interactions=0, cv=2).fit(X, y)
model.save("credit.json")
svmq.load("credit.json").explain(X)
assert not {"sqlalchemy", "celery", "kombu", "fastapi", "httpx"} & sys.modules.keys()
"""
WITH_MLFLOW = """
import mlflow.sklearn
import pandas as pd

model, X = pd.read_pickle("book.pickle")
mlflow.set_tracking_uri("mlruns")
with mlflow.start_run():
    logged = mlflow.sklearn.log_model(
        model, name="credit", skops_trusted_types=["svmq.Classifier"], pip_requirements=["svmq"]
    )
assert logged.flavors["sklearn"]["serialization_format"] == "skops"
assert (mlflow.sklearn.load_model(logged.model_uri).predict_proba(X) == model.predict_proba(X)).all()
assert (mlflow.pyfunc.load_model(logged.model_uri).predict(X) == model.predict(X)).all()
"""


def run(program, folder, given, **variables):
    pd.to_pickle(given, folder / "book.pickle")
    (folder / "home").mkdir()
    environment = os.environ | {"HOME": str(folder / "home"), "SVMQ_HOME": str(folder / "home/svmq")}
    subprocess.run([sys.executable, "-c", program], cwd=folder, env=environment | variables, check=True)


def test_it_needs_no_home_folder_database_or_broker(book, tmp_path):
    run(IN_A_NOTEBOOK, tmp_path, book)

    assert list((tmp_path / "home").iterdir()) == []


def test_mlflow_logs_it_in_its_default_format_and_loads_it_back(model, book, tmp_path):
    local_only = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_ALLOW_FILE_STORE": "true"}

    run(WITH_MLFLOW, tmp_path, (model, book[0]), **local_only)


def test_a_suspected_code_is_named_as_an_argument_that_works():
    frame = loans(600).drop(columns="id").rename(columns={"debt": "Ann's debt"})
    frame.loc[:59, ["income", "Ann's debt"]] = -999

    with pytest.warns(svmq.ModelWarning, match="looks like a code") as warned:
        svmq.Classifier(interactions=0, cv=2, target="outcome").fit(frame)

    advice = ast.literal_eval(re.search("`special=(.*?)`", str(warned[0].message))[1])
    model = svmq.Classifier(interactions=0, cv=2, target="outcome", special=advice).fit(frame)
    assert model.result_["params"]["special"] == {"income": [-999], "Ann's debt": [-999]}
