"""The solver against LIBSVM, a general QP solver, and the optimality conditions themselves."""

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, minimize
from sklearn.svm import SVC

from svmq.core.data.encoded import Encoded
from svmq.core.parts.kernel.expansion import Expansion
from svmq.core.parts.kernel.kernels import Kernel
from tests.core.parts.kernel.problems import (
    DEFINITE_KERNELS,
    KERNELS,
    by_name,
    dual_objective,
    fit,
    kernel_matrix,
    mixed_rows,
    noisy_rows,
    sparse_rows,
)


def libsvm(matrix, signs, bounds):
    """Its coefficients and bias."""
    model = SVC(kernel="precomputed", tol=1e-7).fit(matrix, signs, sample_weight=bounds)
    coefs = np.zeros(len(signs))
    coefs[model.support_] = model.dual_coef_[0]
    return coefs, model.intercept_[0]


@pytest.mark.parametrize("seed", range(80))
def test_any_weights_duplicates_offset_and_scale_give_the_optimum_of_libsvm(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.choice([9, 40, 200, 700]))
    rows, signs = noisy_rows(size, int(rng.integers(1, 12)), seed)
    signs[:2] = 1, -1
    rows[rng.integers(size, size=size // 5)] = rows[rng.integers(size, size=size // 5)]
    name = DEFINITE_KERNELS[seed % 4].name
    scale = 10.0 ** rng.integers(-6, 7)
    # Only the polynomial kernel depends on the origin, and only the linear one has no gamma to undo a scale.
    offset = 0 if name == "poly" else scale * rng.choice([0, 1e3, 1e6])
    kernel = Kernel(name, 10 ** rng.uniform(-2, -0.5) / scale ** (1 if name == "laplacian" else 2), 3, 1.0)
    unit = scale**2 if name == "linear" else 1
    bounds = 10 ** rng.uniform(-2, 1.5) * rng.uniform(0.2, 2, size) / unit
    encoded = Encoded.from_dense(rows * scale + offset)

    solution = fit(encoded, signs, kernel, bounds, tol=1e-5)

    matrix = kernel_matrix(kernel, encoded.numbers - offset, encoded.numbers - offset)
    optimum = dual_objective(matrix, libsvm(matrix / unit, signs, bounds * unit)[0] / unit)
    assert solution.certificate.converged
    assert solution.certificate.objective == pytest.approx(optimum, rel=1e-5, abs=0)
    assert solution.certificate.objective == pytest.approx(
        dual_objective(matrix, solution.coefs), rel=1e-9, abs=0
    )
    margins = Expansion.from_solutions(encoded, kernel, [solution]).margins(encoded)[:, 0]
    assert np.ptp(margins - matrix @ solution.coefs) < 1e-4
    free = (solution.coefs != 0) & (np.abs(solution.coefs) < bounds)
    assert margins[free] == pytest.approx(signs[free], abs=1e-4)


@pytest.mark.parametrize("loss", ["hinge", "squared"])
@pytest.mark.parametrize("kernel", DEFINITE_KERNELS, ids=by_name)
@pytest.mark.parametrize("seed", range(3))
def test_a_general_qp_solver_finds_the_same_optimum(seed, kernel, loss):
    rows, signs = noisy_rows(30, seed=seed)
    rows[:6] = rows[6:12]
    bounds = np.random.default_rng(seed).uniform(0.1, 3, 30)
    hessian = kernel_matrix(kernel, rows, rows) * np.outer(signs, signs)
    hessian += np.diag(0.5 / bounds) if loss == "squared" else 0

    solution = fit(rows, signs, kernel, bounds, loss=loss, tol=1e-6)

    expected = minimize(
        lambda alpha: (alpha @ hessian @ alpha / 2 - alpha.sum(), hessian @ alpha - 1),
        np.zeros(30),
        jac=True,
        method="SLSQP",
        bounds=Bounds(0, bounds if loss == "hinge" else np.inf),
        constraints=LinearConstraint(signs, 0, 0),
        options={"ftol": 1e-12, "maxiter": 1000},
    )
    alpha = solution.coefs * signs
    assert solution.certificate.objective == pytest.approx(-expected.fun, rel=1e-7)
    assert alpha @ hessian @ alpha / 2 - alpha.sum() == pytest.approx(expected.fun, rel=1e-7)


@pytest.mark.parametrize("loss", ["hinge", "squared"])
@pytest.mark.parametrize("kernel", KERNELS, ids=by_name)
def test_the_certificate_is_what_float64_says_of_the_coefficients(kernel, loss):
    encoded, signs = mixed_rows(1200)
    bounds = np.where(signs > 0, 0.7, 0.3)

    solution = fit(encoded, signs, kernel, bounds, loss=loss)

    coefs, certificate = solution.coefs, solution.certificate
    sums = kernel_matrix(kernel, encoded.to_dense(), encoded.to_dense()) @ coefs
    ridge, limits = (0, bounds) if loss == "hinge" else (0.5 / bounds, np.inf)
    gradient = signs - sums - ridge * coefs
    can_rise, can_fall = coefs < np.where(signs > 0, limits, 0), coefs > np.where(signs > 0, 0, -limits)
    violations = np.maximum(1 - signs * (sums + solution.bias), 0)
    primal = coefs @ sums / 2 + bounds @ violations ** (1 if loss == "hinge" else 2)
    assert certificate.converged
    assert coefs.sum() == pytest.approx(0, abs=1e-10)
    assert ((signs * coefs >= 0) & (signs * coefs <= limits)).all()
    assert certificate.kkt_gap == pytest.approx(
        gradient[can_rise].max() - gradient[can_fall].min(), abs=1e-10
    )
    assert certificate.objective == pytest.approx(
        signs @ coefs - coefs @ (sums + ridge * coefs) / 2, rel=1e-11
    )
    assert certificate.primal_objective == pytest.approx(primal, rel=1e-10)
    assert certificate.worst_violation == pytest.approx(violations.max(), abs=1e-10)
    assert certificate.support_vectors == np.count_nonzero(coefs) > 100
    assert 0 < certificate.objective <= certificate.primal_objective < certificate.objective * 1.001


@pytest.mark.parametrize("kernel", KERNELS, ids=by_name)
def test_sparse_and_dense_rows_give_the_same_fit(kernel):
    encoded, signs = mixed_rows(300)
    dense = encoded.to_dense()
    forms = (encoded, Encoded.from_dense(dense), Encoded.from_sparse(sparse_rows(dense)))

    objectives = [fit(form, signs, kernel, tol=1e-6).certificate.objective for form in forms]

    assert objectives == pytest.approx([objectives[0]] * 3, rel=1e-9)


@pytest.mark.parametrize(("bound", "tol"), [(30, 1e-10), (3e3, 1e-3), (1e6, 1e-3)])
def test_a_fit_beyond_the_reach_of_float32_converges_all_the_same(bound, tol):
    rows, signs = noisy_rows(150, 3)
    kernel = Kernel("rbf", 0.5)

    solution = fit(rows, signs, kernel, bound, tol=tol)

    margins = kernel_matrix(kernel, rows, rows) @ solution.coefs + solution.bias
    free = (solution.coefs != 0) & (np.abs(solution.coefs) < bound)
    assert solution.certificate.converged
    assert margins[free] == pytest.approx(signs[free], abs=tol)


def test_a_distant_cluster_keeps_its_detail():
    rows, signs = noisy_rows(300)
    rows[:100] += 1e7
    kernel = Kernel("rbf", 0.3)
    matrix = kernel_matrix(kernel, rows, rows)

    solution = fit(rows, signs, kernel, tol=1e-5)

    coefs, bias = libsvm(matrix, signs, np.ones(300))
    assert solution.certificate.objective == pytest.approx(dual_objective(matrix, coefs), rel=1e-7)
    assert solution.bias == pytest.approx(bias, abs=1e-4)
