"""Seeded problems, and a plain float64 account of them that shares no code with the solver."""

import io

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from svmq.core.data.encoded import Encoded
from svmq.core.data.table import SparseRows
from svmq.core.parts.kernel.kernels import Kernel
from svmq.core.parts.kernel.solver.solution import Checkpoint, Solution
from svmq.core.parts.kernel.solver.solver import Solver

DEFINITE_KERNELS = [
    Kernel("laplacian", 0.1),
    Kernel("rbf", 0.1),
    Kernel("linear"),
    Kernel("poly", 0.2, 3, 1.0),
]
KERNELS = [*DEFINITE_KERNELS, Kernel("sigmoid", 0.02, coef0=-0.5)]


def by_name(kernel):
    return kernel.name


def sparse_rows(dense):
    matrix = sparse.csr_array(dense)
    return SparseRows(
        matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data, matrix.shape[1]
    )


def noisy_rows(size, width=5, seed=0):
    """Classes that overlap around a curved boundary."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(size, width))
    return rows, np.where(rows[:, 0] + rows[:, -1] ** 2 + rng.normal(size=size) > 1, 1.0, -1.0)


def noisy_numbers(size, width=5, seed=0):
    """Numbers that scatter around a curved surface."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(size, width))
    return rows, rows[:, 0] + np.sin(2 * rows[:, -1]) + rng.normal(size=size) / 2


def mixed_rows(size, seed=0):
    """Numbers, flags, categories of few and of many levels, and sparse columns both rare and common."""
    rng = np.random.default_rng(seed)
    rows, signs = noisy_rows(size, 3, seed)
    flags = rng.random((size, 4)) < 0.3
    codes = rng.integers(0, (3, 400), (size, 2)).astype(np.int32)
    scattered = rng.normal(size=(size, 60)) * (rng.random((size, 60)) < np.r_[0.6, np.full(59, 0.04)])
    return Encoded(np.hstack([rows, flags]), codes, (3, 400), sparse_rows(scattered)), signs


def kernel_matrix(kernel, left, right):
    match kernel.name:
        case "laplacian":
            return np.exp(-kernel.gamma * cdist(left, right, "cityblock"))
        case "rbf":
            return np.exp(-kernel.gamma * cdist(left, right, "sqeuclidean"))
        case "poly":
            return (kernel.gamma * left @ right.T + kernel.coef0) ** kernel.degree
        case "sigmoid":
            return np.tanh(kernel.gamma * left @ right.T + kernel.coef0)
    return left @ right.T


def dual_objective(matrix, coefs):
    return np.abs(coefs).sum() - coefs @ matrix @ coefs / 2


def fit(rows, signs, kernel, bounds=1.0, *, cache_mb=50, threads=1, workspace=None, **options):
    encoded = rows if isinstance(rows, Encoded) else Encoded.from_dense(np.array(rows, float))
    solver = Solver(encoded, kernel, cache_mb=cache_mb, threads=threads, workspace=workspace)
    return solver.solve(np.array(signs, float), np.ones(len(encoded)) * bounds, **options)


def through_a_file(checkpoint):
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **checkpoint.to_arrays())
    file.seek(0)
    return Checkpoint.from_arrays(np.load(file))


def fit_pausing_at_every_step(*arguments, start=None, **options):
    """Each step is taken by a new solver."""
    while True:
        result = fit(*arguments, start=start, keep_going=lambda _: False, **options)
        if isinstance(result, Solution):
            return result
        start = through_a_file(result)


def assert_same_bits(first, second):
    assert first.coefs.tobytes() == second.coefs.tobytes()
    assert (first.bias, first.certificate) == (second.bias, second.certificate)
