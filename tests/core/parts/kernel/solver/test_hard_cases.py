"""Inputs on which SVM solvers are known to hang, crash or mislead."""

import numpy as np
import pytest

from svmq.core.data.encoded import Encoded
from svmq.core.errors import InputError, NumericalError, UsageError
from svmq.core.parts.kernel.expansion import Expansion
from svmq.core.parts.kernel.kernels import Kernel
from tests.core.parts.kernel.problems import (
    DEFINITE_KERNELS,
    KERNELS,
    by_name,
    fit,
    kernel_matrix,
    noisy_rows,
    sparse_rows,
)

LINEAR = Kernel("linear")


def test_two_points_with_a_small_bound_both_reach_it_and_the_bias_is_midway():
    solution = fit([[-1], [1]], [-1, 1], LINEAR, 0.1)

    assert solution.coefs.tolist() == [-0.1, 0.1]
    assert solution.bias == pytest.approx(0, abs=1e-15)
    assert solution.certificate.converged


def test_one_step_solves_two_points_with_room_to_move():
    solution = fit([[1], [3]], [-1, 1], LINEAR, 10)

    assert (solution.coefs.tolist(), solution.bias, solution.certificate.iterations) == ([-0.5, 0.5], -2, 1)


@pytest.mark.parametrize("signs", [(1, -1), (-1, 1)])
@pytest.mark.parametrize("bounds", [(0.1, 0.3), (0.3, 0.1)])
def test_a_step_is_cut_at_whichever_bound_is_nearer(signs, bounds):
    assert fit([[0], [1]], signs, LINEAR, np.array(bounds)).coefs.tolist() == [0.1 * sign for sign in signs]


@pytest.mark.parametrize("kernel", KERNELS, ids=by_name)
@pytest.mark.parametrize("value", [0, 2])
def test_identical_rows_with_opposite_labels_have_a_finite_optimum(kernel, value):
    solution = fit([[value]] * 4, [1, -1, 1, -1], kernel, 3)

    assert solution.coefs.tolist() == [3, -3, 3, -3]
    assert solution.certificate.objective == pytest.approx(12)
    assert solution.certificate.converged


def test_two_unscaled_rows_under_a_polynomial_are_solved_promptly():
    rows, kernel = np.array([[3.0, 80000], [4, 80000]]), Kernel("poly", 1, 2)

    solution = fit(rows, [-1, 1], kernel)

    margins = kernel_matrix(kernel, rows, rows) @ solution.coefs + solution.bias
    assert solution.certificate.iterations < 100
    assert solution.certificate.converged
    assert margins == pytest.approx([-1, 1], abs=1e-3)


def test_near_duplicates_under_a_quartic_do_not_bounce():
    rng = np.random.default_rng(0)
    rows = np.repeat(rng.uniform(-2, 2, 20), 5)[:, None] + rng.normal(size=(100, 1)) * 1e-9

    solution = fit(rows, rng.choice([-1, 1], 100), Kernel("poly", 1, 4), 100)

    assert solution.certificate.converged


@pytest.mark.parametrize("kernel", [Kernel("poly", 1, 30), LINEAR], ids=by_name)
def test_overflow_is_named(kernel):
    rows, signs = noisy_rows(50)

    with pytest.raises(NumericalError, match="overflow"):
        fit(rows * (1e6 if kernel.name == "poly" else 1e200), signs, kernel)


@pytest.mark.parametrize("kernel", [Kernel("rbf", 0.5), LINEAR], ids=by_name)
def test_a_tolerance_below_the_rounding_ends_unconverged_but_near_the_optimum(kernel):
    rows, signs = noisy_rows(60)

    certificate = fit(rows, signs, kernel, 10, tol=1e-30).certificate

    assert not certificate.converged
    assert certificate.kkt_gap < 1e-10


@pytest.mark.parametrize("loss", ["hinge", "squared"])
@pytest.mark.parametrize("scales", [(100, 100), (1, 1e4)])
def test_unscaled_features_cost_no_more_than_a_few_million_iterations(scales, loss):
    rows, signs = noisy_rows(300, 2)

    certificate = fit(rows * scales, signs, LINEAR, loss=loss).certificate

    assert certificate.converged
    assert certificate.iterations < 3_000_000
    assert certificate.primal_objective == pytest.approx(certificate.objective, rel=1e-4)


def test_a_large_value_in_a_rare_sparse_column_leaves_a_row_at_distance_zero_from_itself():
    encoded = Encoded.from_sparse(sparse_rows(np.kron(np.eye(20), [1e7 / 3, 1e7 / 7, 1e7 / 11])))

    solution = fit(encoded, np.resize([1, -1], 20), Kernel("rbf"), 10, tol=1e-9)

    assert solution.certificate.objective == pytest.approx(10, rel=1e-12)


def test_an_indefinite_kernel_ends():
    rows, signs = noisy_rows(700)

    assert fit(rows, signs, Kernel("sigmoid", 2, coef0=1), 100).certificate.converged


def test_an_indefinite_kernel_that_leaves_the_squared_hinge_without_an_optimum_is_named():
    with pytest.raises(NumericalError, match="not positive semi-definite"):
        fit(*noisy_rows(700), Kernel("sigmoid", 2, coef0=1), 100, loss="squared")


@pytest.mark.parametrize("loss", ["hinge", "squared"])
def test_weight_zero_deletes_a_row_and_weight_two_repeats_it(loss):
    rows, signs = noisy_rows(200)
    weights = np.random.default_rng(0).integers(0, 3, 200)
    repeated = np.repeat(np.arange(200), weights)

    weighted = fit(rows, signs, Kernel("rbf", 0.3), weights, loss=loss, tol=1e-9)
    spelled_out = fit(rows[repeated], signs[repeated], Kernel("rbf", 0.3), loss=loss, tol=1e-9)

    assert weighted.coefs == pytest.approx(np.bincount(repeated, spelled_out.coefs, 200), abs=1e-6)
    assert weighted.bias == pytest.approx(spelled_out.bias, abs=1e-8)


def test_a_class_without_weight_or_a_negative_bound_is_refused():
    with pytest.raises(InputError, match="both classes"):
        fit([[0], [1]], [-1, 1], LINEAR, np.array([0, 1]))
    with pytest.raises(UsageError, match="not negative"):
        fit([[0], [1]], [-1, 1], LINEAR, np.array([-1, 1]))


def separated_by(margin, size=200):
    rows = np.random.default_rng(0).normal(size=(size, 3))
    signs = np.sign(rows[:, 0])
    rows[:, 0] += signs * margin
    rows[:2], signs[:2] = [[margin, 0, 0], [-margin, 0, 0]], [1, -1]
    return rows, signs


@pytest.mark.parametrize("margin", [1, 1e-2, 1e-5])
def test_the_hard_margin_is_the_widest_one(margin):
    rows, signs = separated_by(margin)

    solution = fit(rows, signs, LINEAR, np.inf)

    weights = Expansion.from_solutions(Encoded.from_dense(rows), LINEAR, [solution]).support.numbers
    certificate = solution.certificate
    assert certificate.converged
    assert certificate.worst_violation < 1e-3
    assert 1 / np.linalg.norm(weights) == pytest.approx(margin, rel=2e-3)
    assert certificate.primal_objective == pytest.approx(certificate.objective, rel=5e-3)


@pytest.mark.parametrize("margin", [1e-8, 1e-11])
def test_a_tiny_margin_is_found_rather_than_called_inseparable(margin):
    rows, signs = separated_by(margin, 30)

    solution = fit(rows, signs, LINEAR, np.inf)

    weights = solution.coefs @ rows
    assert solution.certificate.converged
    assert (signs * (rows @ weights + solution.bias)).min() == pytest.approx(1, abs=1e-3)
    assert margin * np.linalg.norm(weights) == pytest.approx(1, rel=2e-3)


@pytest.mark.parametrize("kernel", [LINEAR, Kernel("poly", 0.2, 2, 1), Kernel("sigmoid", 0.5)], ids=by_name)
@pytest.mark.parametrize("size", [100, 3000])
def test_a_hard_margin_on_overlapping_classes_is_refused_within_a_few_rounds(kernel, size):
    steps = iter(range(300))

    with pytest.raises(NumericalError, match=r"worst margin violation is [12]"):
        fit(*noisy_rows(size), kernel, np.inf, keep_going=lambda _: next(steps, None) is not None)


@pytest.mark.parametrize("kernel", DEFINITE_KERNELS, ids=by_name)
def test_no_hard_margin_separates_a_row_from_itself(kernel):
    with pytest.raises(NumericalError, match="cannot separate"):
        fit([[0], [1], [1]], [1, 1, -1], kernel, np.inf)


@pytest.mark.parametrize("kernel", [Kernel("laplacian", 0.5), Kernel("rbf", 0.5)], ids=by_name)
def test_a_radial_kernel_separates_any_distinct_rows(kernel):
    certificate = fit(*noisy_rows(600), kernel, np.inf).certificate

    assert certificate.converged
    assert certificate.worst_violation < 1e-3


def test_distinct_rows_too_close_for_float64_end_unconverged_rather_than_inseparable():
    assert not fit([[0], [1], [1 + 1e-12]], [1, 1, -1], Kernel("rbf"), np.inf).certificate.converged


@pytest.mark.parametrize(("width", "gamma", "bound"), [(5, 0.2, 1e5), (8, 0.03, np.inf)])
def test_a_huge_bound_on_more_rows_than_a_working_set_does_not_zigzag(width, gamma, bound):
    problem = *noisy_rows(1500, width), Kernel("rbf", gamma), bound

    solution = fit(*problem, keep_going=lambda progress: progress.iterations < 1_000_000)

    assert solution.certificate.converged
