import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import svmq
from tests.core.parts.tables.cases import dealerships
from tests.estimators.test_classifier import run
from tests.support.data import defaults

BOOK, NEW = defaults(), defaults(seed=1)
COLUMNS = ["ltv", "age", "region"]
QUICK = {"interactions": 0, "cv": 2}
pytestmark = pytest.mark.filterwarnings("ignore::svmq.ModelWarning")


def fitted(y, weight=None, **options):
    return svmq.Regressor(**QUICK | options).fit(BOOK[COLUMNS], y, weight)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_passes_scikit_learns_checks():
    check_estimator(svmq.Regressor())


@pytest.mark.parametrize(
    ("target", "link", "margin_of"),
    [("lgd", "logit", logit), ("exposure", "log", np.log), ("profit", "identity", np.asarray)],
)
def test_the_link_suits_the_target_and_contributions_sum_to_its_margin(target, link, margin_of):
    model, X = fitted(BOOK[target]), NEW[COLUMNS]

    predicted, margins = model.predict(X), model.score_rows(X)["margin"]

    assert model.link_ == link
    assert model.score(X, NEW[target]) > 0.7
    assert np.allclose(margins, margin_of(predicted), atol=1e-4)
    assert np.ptp(margins - model.explain(X).sum(axis=1)) < 1e-5 * margins.std()


@pytest.mark.parametrize("target", ["exposure", "profit"])
@pytest.mark.parametrize("unit", [1e-12, 3e20])
def test_the_unit_of_the_target_changes_nothing_else(target, unit):
    plain, scaled = fitted(BOOK[target]), fitted(BOOK[target] * unit)

    gaps = scaled.predict(NEW) / unit - plain.predict(NEW)

    assert np.abs(gaps).max() < 1e-4 * BOOK[target].std()
    assert scaled.metrics_["rmse"] / unit == pytest.approx(plain.metrics_["rmse"], rel=1e-5)


def test_squared_error_keeps_a_share_and_an_amount_in_range():
    shares, amounts = (
        fitted(y, loss="squared").score_rows(NEW) for y in ((2 * BOOK["lgd"]).clip(0, 1), BOOK["exposure"])
    )

    assert shares["margin"].min() < 0 == shares["prediction"].min()
    assert shares["margin"].max() > 1 == shares["prediction"].max()
    assert amounts["margin"].min() < 0 == amounts["prediction"].min()


def test_a_monotonic_constraint_holds_against_the_data():
    ages = pd.DataFrame({"ltv": 1.0, "age": np.linspace(0, 10, 200), "region": "north"})

    free, held = (
        fitted(BOOK["exposure"], **options).predict(ages) for options in ({}, {"increasing": "age"})
    )

    assert np.diff(free).min() < 0 <= np.diff(held).min()


def test_weights_set_the_mean_and_their_unit_does_not_matter():
    weights = np.where(np.arange(len(BOOK)) % 2, 0.9, 0.1)
    y = BOOK["profit"] + 100 * (weights > 0.5)

    plain, scaled = (fitted(y, weights * unit).predict(BOOK) for unit in (1, 1234.5))

    assert np.average(plain - y, weights=weights) == pytest.approx(0, abs=0.5)
    assert np.allclose(plain, scaled, atol=0.01)


def test_a_saved_or_pickled_model_predicts_the_same_and_a_clone_has_its_form(tmp_path):
    model = fitted(BOOK["exposure"], loss="squared", increasing="ltv")
    model.save(tmp_path / "ead.json")

    loaded = svmq.load(tmp_path / "ead.json")

    for other in (
        loaded,
        pickle.loads(pickle.dumps(model)),
        clone(loaded).fit(BOOK[COLUMNS], BOOK["exposure"]),
    ):
        assert isinstance(other, svmq.Regressor)
        assert np.array_equal(other.predict(NEW), model.predict(NEW))


def test_a_column_that_restates_the_target_is_called_a_leak():
    X = BOOK[COLUMNS].assign(recovered=np.sqrt(BOOK["exposure"]))

    assert svmq.Regressor(**QUICK).fit(X, BOOK["exposure"]).result_["leaks"] == ["recovered"]


def test_a_fold_whose_targets_are_all_zero_does_no_harm():
    model = fitted(np.r_[500.0, np.zeros(len(BOOK) - 1)])

    assert model.predict(BOOK).sum() == pytest.approx(500, rel=0.1)


def test_the_classifier_points_a_continuous_target_to_its_twin():
    with pytest.raises(ValueError, match=r"continuous.*svmq\.Regressor"):
        svmq.Classifier().fit(BOOK[COLUMNS], BOOK["lgd"])


def drifting(strength):
    """Make a target that rises with time, and has a pattern of this `strength` that only a kernel finds."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (1000, 4)), columns=list("abcd"))
    pattern = np.sin(3 * np.linalg.norm(X - 0.3, axis=1) + 2 * X["b"])
    month = np.arange(1000) // 20
    return X.assign(month=month), 10 + month / 12 + strength * pattern + rng.normal(size=1000)


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_a_target_that_drifts_gets_no_blend_for_that(loss):
    assert svmq.Regressor(time="month", loss=loss).fit(*drifting(0)).result_["params"]["kernel"] == "additive"


def test_a_blend_learns_no_level_from_the_periods_that_validate_it():
    X, y = drifting(5)

    model = svmq.Regressor(time="month").fit(X, y)

    assert model.result_["params"]["kernel"] == "blend"
    assert model.predict(X).mean() == pytest.approx(y.mean(), abs=0.1)


WITH_MLFLOW = """
import mlflow.sklearn
import pandas as pd

model, X = pd.read_pickle("book.pickle")
mlflow.set_tracking_uri("mlruns")
logged = mlflow.sklearn.log_model(
    model, name="lgd", skops_trusted_types=["svmq.Regressor"], pip_requirements=["svmq"]
)
assert (mlflow.pyfunc.load_model(logged.model_uri).predict(X) == model.predict(X)).all()
"""


def test_mlflow_logs_it_and_loads_it_back(tmp_path):
    local_only = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_ALLOW_FILE_STORE": "true"}

    run(WITH_MLFLOW, tmp_path, (fitted(BOOK["lgd"]), NEW[COLUMNS]), **local_only)


def test_a_target_that_rules_all_the_others_gets_a_note():
    plain, coded = (fitted(np.r_[first, BOOK["profit"][1:]]).notes_ for first in (0, 999_999_999))

    assert not any("of the variance" in note for note in plain)
    assert any(note.startswith('One row holds 100% of the variance of "y"') for note in coded)


@pytest.mark.parametrize(
    ("target", "stray", "where"), [("lgd", 1.02, "outside 0 to 1"), ("exposure", -1, "below 0")]
)
def test_a_stray_target_that_lifts_the_limits_gets_a_note(target, stray, where):
    plain, strayed = (fitted(np.r_[first, BOOK[target][1:]]).notes_ for first in (1, stray))

    assert not any("predictions can be" in note for note in plain)
    assert any(note.startswith(f'"y" is {where} in 1 of ') for note in strayed)


@pytest.mark.parametrize("kernel", ["laplacian", "rbf", "linear", "poly", "sigmoid"])
def test_every_named_kernel_fits_a_share_at_its_defaults_and_keeps_it_in_range(kernel):
    X = np.random.default_rng(0).normal(size=(600, 3))
    y = (0.5 + X[:, 0] / 4).clip(0, 1)

    model = svmq.Regressor(kernel=kernel, scale="standard", cv=2).fit(X, y)

    far = model.predict(np.r_[3 * X, 1e6 * X])
    assert model.metrics_["r2"] > 0.7
    assert 0 <= far.min() < far.max() <= 1


@pytest.mark.parametrize(
    ("loss", "of_margin"), [("squared", np.asarray), ("poisson", np.exp), ("logistic", expit)]
)
def test_crossings_find_a_combination_and_name_no_rare_level(loss, of_margin, tmp_path):
    def rows(seed):
        table, risky = dealerships(seed=seed)
        columns = {name: np.take(table[name].names, table[name].codes) for name in ("dealer", "product")}
        return pd.DataFrame(columns | {"debt": table["debt"].values}), of_margin(2.0 * risky - 1)

    (X, y), (new, truth) = rows(0), rows(1)
    X.loc[:3, "dealer"] = "Lonely"

    crossed, alone = (
        svmq.Regressor(loss=loss, cv=0, increasing="debt", interactions=most).fit(X, y) for most in (10, 0)
    )

    crossed.save(path := tmp_path / "crossed.json")
    assert '"keys"' in path.read_text()
    assert "lonely" not in path.read_text().lower()
    assert crossed.score(new, truth) > alone.score(new, truth) + 0.05
    assert np.ptp(crossed.score_rows(new)["margin"] - crossed.explain(new).sum(axis=1)) < 1e-5
    assert (crossed.predict(new.assign(debt=new["debt"] + 1)) >= crossed.predict(new)).all()
