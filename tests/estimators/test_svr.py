import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

from svmq import SVR
from tests.core.parts.kernel.problems import noisy_numbers


# Two of the checks compare predictions to seven digits, which takes a tolerance to match.
@parametrize_with_checks([SVR(tol=1e-10)])
def test_it_passes_the_estimator_checks(estimator, check):
    check(estimator)


def test_its_parameters_have_the_defaults_of_scikit_learn():
    assert SVR().get_params().items() >= svm.SVR().get_params().items()


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_it_agrees_with_scikit_learn(kernel, form):
    rows, numbers = noisy_numbers(200)
    rows, settings = form(rows), {"kernel": kernel, "gamma": 0.01 if kernel == "sigmoid" else "scale"}

    ours, theirs = (kind(**settings, tol=1e-7).fit(rows, numbers) for kind in (SVR, svm.SVR))

    assert ours.predict(rows) == pytest.approx(theirs.predict(rows), abs=1e-4)
    assert ours.support_.tolist() == theirs.support_.tolist()
    assert ours.dual_coef_ == pytest.approx(sparse.csr_array(theirs.dual_coef_).toarray(), abs=1e-3)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-4)
    assert (ours.n_support_.tolist(), ours.shape_fit_) == ([len(theirs.support_)], theirs.shape_fit_)
    assert hasattr(ours, "coef_") == (kernel == "linear")


@pytest.mark.parametrize("epsilon", [0.1, 100])
def test_a_callable_and_a_precomputed_kernel_equal_the_built_in_one(epsilon):
    rows, numbers = noisy_numbers(120)

    expected = SVR(gamma="auto", epsilon=epsilon, tol=1e-7).fit(rows, numbers).predict(rows)

    for kernel, data in [(rbf_kernel, rows), ("precomputed", rbf_kernel(rows))]:
        model = SVR(kernel=kernel, epsilon=epsilon, tol=1e-7).fit(data, numbers)
        assert model.predict(data) == pytest.approx(expected, abs=1e-4)
