import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from svmq import SVC
from tests.core.parts.kernel.problems import noisy_rows


# Two of the checks compare margins to seven digits, which takes a tolerance to match.
@parametrize_with_checks([SVC(tol=1e-10), SVC(kernel="linear", tol=1e-10)])
def test_it_passes_the_estimator_checks(estimator, check):
    check(estimator)


def test_its_parameters_have_the_defaults_of_scikit_learn():
    assert SVC().get_params().items() >= svm.SVC().get_params().items()


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_it_agrees_with_scikit_learn(kernel, form):
    rows, signs = noisy_rows(200)
    rows, labels = form(rows), np.where(signs > 0, "bad", "good")
    gamma = 0.01 if kernel == "sigmoid" else "scale"
    settings = {"kernel": kernel, "gamma": gamma, "class_weight": "balanced", "tol": 1e-7}

    ours, theirs = SVC(**settings).fit(rows, labels), svm.SVC(**settings).fit(rows, labels)

    assert ours.decision_function(rows) == pytest.approx(theirs.decision_function(rows), abs=1e-4)
    assert ours.predict(rows).tolist() == theirs.predict(rows).tolist()
    assert ours.support_.tolist() == theirs.support_.tolist()
    assert ours.n_support_.tolist() == theirs.n_support_.tolist()
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-4)
    assert hasattr(ours, "coef_") == (kernel == "linear")


def test_many_classes_are_fitted_one_against_the_rest():
    rows, labels = load_iris(return_X_y=True)

    ours = SVC(kernel="linear", tol=1e-7).fit(rows, labels)

    theirs = OneVsRestClassifier(svm.SVC(kernel="linear", tol=1e-7)).fit(rows, labels)
    assert ours.coef_ == pytest.approx(
        np.vstack([predictor.coef_ for predictor in theirs.estimators_]), abs=1e-3
    )
    assert ours.predict(rows).tolist() == theirs.predict(rows).tolist()
    assert ours.objective_.shape == (3,)


def test_a_callable_and_a_precomputed_kernel_equal_the_built_in_one():
    rows, labels = noisy_rows(120)
    matrix = rbf_kernel(rows)

    expected = SVC(gamma="auto", tol=1e-7).fit(rows, labels).decision_function(rows)

    for kernel, data in [(rbf_kernel, rows), ("precomputed", matrix)]:
        model = SVC(kernel=kernel, tol=1e-7).fit(data, labels)
        assert model.decision_function(data) == pytest.approx(expected, abs=1e-4)
    assert cross_val_score(SVC(kernel="precomputed"), matrix, labels).mean() > 0.6


def test_a_callable_kernel_may_take_things_other_than_numbers():
    def shared_letters(left, right):
        return [[len(set(a) & set(b)) for b in right] for a in left]

    model = SVC(kernel=shared_letters).fit(["abc", "abd", "xyz", "wxy"], [0, 0, 1, 1])

    assert model.predict(["cab", "yx"]).tolist() == [0, 1]


def test_it_works_in_a_pipeline_under_a_search():
    grid = {"svc__kernel": ["laplacian", "rbf"], "svc__C": [1, 10], "svc__loss": ["hinge", "squared"]}

    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=3).fit(*load_iris(return_X_y=True))

    assert search.best_score_ > 0.95


def test_an_iteration_limit_gives_a_warning_and_a_usable_model():
    rows, labels = noisy_rows(2000)

    with pytest.warns(ConvergenceWarning, match="KKT gap"):
        model = SVC(max_iter=10).fit(rows, labels)

    assert model.fit_status_ == 1
    assert len(model.predict(rows)) == 2000


@pytest.mark.parametrize(
    ("settings", "weights", "message"),
    [
        ({}, [1, 1, 0, 0], 'class "good" is left with no weight'),
        ({"class_weight": {"bad": 0}}, None, 'class "bad" is left with no weight'),
        ({"C": np.inf, "kernel": "linear"}, None, "hard margin is impossible"),
        ({"kernel": "precomputed"}, None, "square"),
        ({"kernel": "gaussian"}, None, "No kernel is named"),
        ({"probability": True}, None, "CalibratedClassifierCV"),
    ],
)
def test_an_impossible_fit_is_a_value_error_that_says_why(settings, weights, message):
    with pytest.raises(ValueError, match=message):
        SVC(**settings).fit([[0], [2], [1], [3]], ["bad", "bad", "good", "good"], weights)
