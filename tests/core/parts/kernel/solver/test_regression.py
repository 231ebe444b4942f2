"""Epsilon-SVR against LIBSVM, a linear system, and the optimality conditions themselves."""

import numpy as np
import pytest
from sklearn.svm import SVR

from svmq.core.data.encoded import Encoded
from svmq.core.errors import InputError, UsageError
from svmq.core.parts.kernel.expansion import Expansion
from svmq.core.parts.kernel.kernels import Kernel
from tests.core.parts.kernel.problems import (
    DEFINITE_KERNELS,
    assert_same_bits,
    by_name,
    fit,
    fit_pausing_at_every_step,
    kernel_matrix,
    noisy_numbers,
)

RBF = Kernel("rbf", 0.2)


def predictions(rows, kernel, solution):
    encoded = Encoded.from_dense(rows)
    return Expansion.from_solutions(encoded, kernel, [solution]).margins(encoded)[:, 0]


@pytest.mark.parametrize("seed", range(24))
def test_any_weights_duplicates_and_unit_give_the_objective_and_predictions_of_libsvm(seed):
    rng = np.random.default_rng(seed)
    size, kernel = int(rng.choice([12, 150, 700])), DEFINITE_KERNELS[seed % 4]
    rows, numbers = noisy_numbers(size, int(rng.integers(1, 8)), seed)
    numbers = numbers.round(1)
    rows[: size // 4] = rows[size // 4 : 2 * (size // 4)]
    numbers[: size // 8] = numbers[size // 4 :][: size // 8]
    epsilon, bounds = rng.choice([0, 0.1, 0.7]), 10 ** rng.uniform(-1.5, 0.5) * rng.uniform(0.2, 2, size)
    unit, offset = 10.0 ** rng.integers(-2, 7), rng.choice([0, 1e4])

    solution = fit(
        rows, unit * (numbers + offset), kernel, unit * bounds, epsilon=unit * epsilon, tol=unit * 1e-6
    )

    matrix = kernel_matrix(kernel, rows, rows)
    theirs = SVR(kernel="precomputed", epsilon=epsilon, tol=1e-6).fit(matrix, numbers, sample_weight=bounds)
    coefs, support = theirs.dual_coef_[0], theirs.support_
    optimum = numbers[support] @ coefs - epsilon * np.abs(coefs).sum()
    optimum -= coefs @ matrix[np.ix_(support, support)] @ coefs / 2
    assert solution.certificate.converged
    assert solution.certificate.objective / unit**2 == pytest.approx(optimum, rel=1e-6)
    found = (matrix @ solution.coefs + solution.bias) / unit - offset
    assert found == pytest.approx(theirs.predict(matrix), abs=2e-3)


@pytest.mark.parametrize("loss", ["hinge", "squared"])
@pytest.mark.parametrize("kernel", DEFINITE_KERNELS, ids=by_name)
def test_the_optimality_conditions_hold_and_the_certificate_says_so(kernel, loss):
    rows, numbers = noisy_numbers(1200)
    bounds, epsilon, tol = np.resize([0.3, 0.9], 1200), 0.3, 1e-4

    solution = fit(rows, numbers, kernel, bounds, loss=loss, epsilon=epsilon, tol=tol)

    coefs, certificate = solution.coefs, solution.certificate
    sums = kernel_matrix(kernel, rows, rows) @ coefs
    errors = numbers - sums - solution.bias
    excess = np.abs(errors) - epsilon
    assert 100 < certificate.support_vectors == np.count_nonzero(coefs) < 1100
    assert coefs.sum() == pytest.approx(0, abs=1e-9)
    assert (coefs * errors >= 0).all()
    assert excess[coefs == 0].max() < tol
    if loss == "hinge":
        assert (np.abs(coefs) <= bounds).all()
        assert excess[coefs != 0].min() > -tol
        assert excess[np.abs(coefs) < bounds].max() < tol
    else:
        assert np.abs(coefs) / (2 * bounds) == pytest.approx(np.maximum(excess, 0), abs=tol)
    primal = coefs @ sums / 2 + bounds @ np.maximum(excess, 0) ** (1 if loss == "hinge" else 2)
    assert certificate.primal_objective == pytest.approx(primal, rel=1e-10)
    assert certificate.worst_violation == pytest.approx(excess.max(), abs=1e-9)
    assert 0 < certificate.objective <= certificate.primal_objective < certificate.objective * 1.0001


def test_the_squared_loss_without_a_tube_is_ridge_regression_with_a_bias():
    rows, numbers = noisy_numbers(900)
    bounds, matrix = np.resize([0.5, 2.0], 900), kernel_matrix(RBF, rows, rows)

    solution = fit(rows, numbers, RBF, bounds, loss="squared", epsilon=0, tol=1e-6)

    system = np.block([[matrix + np.diag(0.5 / bounds), np.ones((900, 1))], [np.ones(900), 0]])
    expected = np.linalg.solve(system, np.r_[numbers, 0])
    assert np.r_[solution.coefs, solution.bias] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("loss", ["hinge", "squared"])
def test_a_warm_start_reaches_the_same_optimum_and_pausing_changes_no_bit(loss):
    problem, options = (*noisy_numbers(900), RBF), {"loss": loss, "epsilon": 0.2}
    start = fit(*problem, 1.0, **options)

    warm = fit(*problem, 1.5, start=start, **options)

    cold = fit(*problem, 1.5, **options)
    assert warm.certificate.objective == pytest.approx(cold.certificate.objective, rel=1e-6)
    assert_same_bits(fit_pausing_at_every_step(*problem, 1.5, start=start, **options), warm)


def test_a_start_that_points_the_wrong_way_does_no_harm():
    rows, numbers = noisy_numbers(300)

    warm = fit(rows, numbers, RBF, epsilon=0.1, start=fit(rows, -numbers, RBF, epsilon=0.1))

    cold = fit(rows, numbers, RBF, epsilon=0.1)
    assert warm.certificate.objective == pytest.approx(cold.certificate.objective, rel=1e-6)


@pytest.mark.parametrize("kernel", [RBF, Kernel("linear")], ids=by_name)
@pytest.mark.parametrize(("numbers", "epsilon"), [([7.0], 0), ([7, 7, 7], 0), ([6, 6.5, 8], 1.5)])
def test_numbers_that_fit_in_the_tube_give_their_middle_and_no_support_vector(kernel, numbers, epsilon):
    rows = noisy_numbers(len(numbers))[0]

    solution = fit(rows, numbers, kernel, epsilon=epsilon)

    assert (solution.certificate.converged, solution.certificate.support_vectors) == (True, 0)
    assert predictions(rows, kernel, solution) == pytest.approx(7)


def test_a_tolerance_that_is_tiny_beside_the_tube_is_reached_quickly():
    rows, numbers = noisy_numbers(600)

    solution = fit(rows, 1e6 * numbers, RBF, 1e6, epsilon=2e5, tol=1e-3)

    assert solution.certificate.converged
    assert solution.certificate.iterations < 20_000


@pytest.mark.parametrize(
    ("numbers", "bound", "epsilon", "error"),
    [([1, 2], np.inf, 0, UsageError), ([1, 2], 1, -1, UsageError), ([1, np.nan], 1, 0, InputError)],
)
def test_an_impossible_regression_is_refused(numbers, bound, epsilon, error):
    with pytest.raises(error, match="Regression needs"):
        fit([[0], [1]], numbers, RBF, bound, epsilon=epsilon)
