"""Blocks, products and catching up, against the whole float64 matrix."""

import numpy as np
import pytest

from svmq.core.compute.memory import Workspace
from svmq.core.data.encoded import Encoded
from svmq.core.parts.kernel.compute.vectors import Vectors
from svmq.core.parts.kernel.kernels import Kernel
from svmq.core.parts.kernel.solver import gradient
from svmq.core.parts.kernel.solver.cache import RowCache
from svmq.core.parts.kernel.solver.dual import Dual
from svmq.core.parts.kernel.solver.gradient import LazyGradient
from svmq.core.parts.kernel.solver.gram import tiled_grams
from tests.core.parts.kernel.problems import KERNELS, by_name, kernel_matrix, mixed_rows


def grams(encoded, kernel, threads=1):
    return tiled_grams(Vectors.from_points(encoded), kernel, Workspace(), cache_mb=0, threads=threads)


def grams_and_matrix(encoded, kernel, threads=1):
    return *grams(encoded, kernel, threads), kernel_matrix(kernel, encoded.to_dense(), encoded.to_dense())


@pytest.mark.parametrize("kernel", KERNELS, ids=by_name)
def test_blocks_of_any_size_follow_one_another(kernel):
    quick, exact, matrix = grams_and_matrix(mixed_rows(700)[0], kernel, threads=3)
    rng = np.random.default_rng(0)

    for size in (1, 3, 16, 700, 33, 65, 130):
        rows = rng.integers(0, 700, size)
        expected = matrix[np.ix_(rows, rows)]
        np.testing.assert_allclose(exact.block(rows)[:, :size], expected, rtol=1e-12, atol=1e-13)
        np.testing.assert_allclose(quick.block(rows)[:, :size], expected, rtol=1e-12, atol=1e-6)


@pytest.mark.parametrize("kernel", [Kernel("rbf", 0.002), Kernel("poly", 0.002, 1)], ids=by_name)
@pytest.mark.parametrize("flags", [3, 224, 225, 256, 1100])
def test_more_bits_than_a_byte_can_count(kernel, flags):
    rows = np.vstack([np.zeros(flags), np.ones(flags), np.random.default_rng(0).random((5, flags)) < 0.5])
    _, exact, matrix = grams_and_matrix(Encoded.from_dense(rows), kernel)

    np.testing.assert_allclose(exact.block(np.arange(7))[:, :7], matrix, rtol=1e-13)


def test_the_exponential_is_right_to_the_last_places():
    distances = np.r_[0, np.random.default_rng(0).uniform(0, 60, 5000)]
    vectors = Vectors.from_points(Encoded.from_dense(np.r_[np.zeros(6000), distances][:, None]))
    quick, exact = tiled_grams(vectors, Kernel("laplacian", np.log(2)), Workspace(), cache_mb=0, threads=1)

    for gram, dtype in ((quick, np.float32), (exact, np.float64)):
        values = gram.product(6000 + np.arange(len(distances)))(np.array([0]), np.ones(1))
        expected = np.exp2(-distances.astype(dtype).astype(np.float64))
        np.testing.assert_allclose(values, expected, rtol=2 * np.finfo(dtype).eps)
        assert values[0] == 1


@pytest.fixture(scope="module", params=KERNELS, ids=by_name)
def many_rows(request):
    encoded, weights = mixed_rows(1501)
    return (
        request.param,
        encoded,
        weights,
        kernel_matrix(request.param, encoded.to_dense(), encoded.to_dense()),
    )


@pytest.mark.parametrize("leaders", [1, 250, 256, 700, 1501])
def test_a_mutual_product_counts_each_pair_with_a_leader_once_on_any_threads(many_rows, leaders):
    kernel, encoded, weights, whole = many_rows
    exact, matrix = grams(encoded, kernel)[1], whole.copy()
    matrix[leaders:, leaders:] = 0

    sums = exact.mutual_product(np.arange(1501), weights, leaders)

    np.testing.assert_allclose(sums, matrix @ weights, rtol=1e-11, atol=1e-10)
    shared = grams(encoded, kernel, threads=3)[1].mutual_product(np.arange(1501), weights, leaders)
    assert shared.tobytes() == sums.tobytes()


@pytest.mark.parametrize("loss", ["hinge", "squared"])
@pytest.mark.parametrize("work_per_step", [1, 20_000_000, 10**10])
def test_catching_up_in_steps_of_any_size_reaches_the_gradient(monkeypatch, loss, work_per_step):
    monkeypatch.setattr(gradient, "_WORK_PER_STEP", work_per_step)
    encoded, signs = mixed_rows(2000)
    _, exact, matrix = grams_and_matrix(encoded, Kernel("rbf", 0.1))
    dual, rng = Dual.of(np.arange(2000), signs, np.ones(2000), loss), np.random.default_rng(0)
    lazy, coefs = LazyGradient.from_zero(dual), np.zeros(2000)

    for share_wanted in (0.8, 0.6, 1):
        lazy.freeze(lazy.current, coefs)
        coefs = np.where(rng.random(2000) < 0.7, signs * rng.random(2000), coefs)
        wanted = rng.random(2000) < share_wanted
        while lazy.catch_up(dual, exact, coefs, wanted):
            pass

        expected = signs - matrix @ coefs - dual.ridge * coefs
        np.testing.assert_allclose(lazy.values[wanted], expected[wanted], rtol=0, atol=1e-11)


def test_a_small_cache_keeps_a_row_that_was_asked_for_twice_at_once():
    matrix = np.random.default_rng(0).random((64, 64))
    cache = RowCache(64, matrix.dtype, 3 * matrix[0].nbytes / 2**20, Workspace())

    def fill(rows, out, places):
        out[places] = matrix[rows]

    for rows in map(np.array, ([5, 5, 6], [5, 7], [8, 5, 9])):
        np.testing.assert_allclose(cache.sums(rows, np.ones(len(rows)), fill), matrix[rows].sum(axis=0))
