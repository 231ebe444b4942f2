"""Pausing, warm starts, threads, the cache and plug-ins."""

import tracemalloc

import numpy as np
import pytest

from svmq.core.compute.memory import Workspace
from svmq.core.data.encoded import Encoded
from svmq.core.errors import UsageError
from svmq.core.parts.kernel.expansion import Expansion
from svmq.core.parts.kernel.kernels import Kernel, kernel_names
from svmq.core.parts.kernel.solver import gram, working_set
from svmq.core.parts.kernel.solver.solver import Solver
from tests.core.parts.kernel.problems import (
    KERNELS,
    assert_same_bits,
    by_name,
    dual_objective,
    fit,
    fit_pausing_at_every_step,
    kernel_matrix,
    mixed_rows,
    noisy_rows,
    through_a_file,
)

RBF = Kernel("rbf", 0.2)


@pytest.mark.parametrize("loss", ["hinge", "squared"])
@pytest.mark.parametrize("kernel", KERNELS, ids=by_name)
def test_pausing_changes_no_bit(kernel, loss, monkeypatch):
    monkeypatch.setitem(working_set._LARGEST_WHOLE_PROBLEM, loss, 0)  # There are more rounds to pause at.
    problem = (*mixed_rows(1500), kernel, 0.5)

    assert_same_bits(fit_pausing_at_every_step(*problem, loss=loss), fit(*problem, loss=loss))


@pytest.mark.parametrize(("bound", "tol"), [(10, 1e-9), (np.inf, 1e-3)])
def test_pausing_changes_no_bit_of_a_warm_start_a_failed_check_or_a_hard_margin(bound, tol):
    rows, signs = noisy_rows(700, 8)
    options = {"start": fit(rows, signs, RBF), "tol": tol}

    paused = fit_pausing_at_every_step(rows, signs, RBF, bound, **options)

    assert_same_bits(paused, fit(rows, signs, RBF, bound, **options))


@pytest.mark.parametrize("kernel", [Kernel("rbf", 0.003), Kernel("poly", 0.003)], ids=by_name)
def test_neither_threads_nor_the_cache_change_a_bit(kernel):
    rows, signs = noisy_rows(1500, 300)
    plain = fit(rows, signs, kernel, 3, cache_mb=0)

    for cache_mb, threads in [(0, 3), (0.5, 1), (4, 2), (500, 3)]:
        assert_same_bits(fit(rows, signs, kernel, 3, cache_mb=cache_mb, threads=threads), plain)


def test_earlier_fits_leave_no_trace_on_a_later_one():
    rows, signs = noisy_rows(1000, 300)
    kernel = Kernel("rbf", 0.003)
    solver = Solver(Encoded.from_dense(rows), kernel, cache_mb=50)
    solver.solve(np.sign(rows[:, 1]), np.ones(1000))

    assert_same_bits(solver.solve(signs, np.ones(1000)), fit(rows, signs, kernel))


def test_a_workspace_that_is_handed_on_keeps_rows_and_changes_no_bit():
    workspace, kernel = Workspace(lasting=True), Kernel("laplacian", 0.05)
    problems = [noisy_rows(size, 20, seed=size) for size in (6000, 6100, 900)]
    tracemalloc.start()

    handed_on = [
        fit(*rows, kernel, 0.2, loss="squared", cache_mb=200, workspace=workspace) for rows in problems
    ]

    held_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 4 * 6100**2 < held_bytes < (200 + 100 + 10) * 2**20
    for rows, solution in zip(problems, handed_on, strict=True):
        assert_same_bits(solution, fit(*rows, kernel, 0.2, loss="squared", cache_mb=0))


def test_a_plug_in_keeps_its_rows_in_the_workspace_that_it_is_lent(plug_ins):
    workspace, problem = Workspace(lasting=True), noisy_rows(2500, 20)
    fit(*problem, Kernel("bell", 0.1), 0.01, cache_mb=30, workspace=workspace)
    tracemalloc.start()

    fit(*problem, Kernel("bell", 0.05), 0.01, cache_mb=30, workspace=workspace)

    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 20e6


def test_more_free_variables_than_a_block_holds_reach_the_same_optimum(monkeypatch):
    problem = *noisy_rows(2500, 12), RBF, 10
    whole = fit(*problem)
    monkeypatch.setattr(gram, "_BLOCK_BYTES", 4 * 800**2)

    in_parts = fit(*problem)

    assert np.count_nonzero((whole.coefs != 0) & (np.abs(whole.coefs) < 10)) > 800
    assert in_parts.certificate.converged
    assert in_parts.certificate.objective == pytest.approx(whole.certificate.objective, rel=1e-6)


def test_memory_is_the_data_and_the_cache_rather_than_the_matrix():
    rows, signs = noisy_rows(12_000, 20)
    fit(rows[:100], signs[:100], RBF)
    tracemalloc.start()

    fit(rows, signs, Kernel("rbf", 0.05), cache_mb=20)

    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 20e6 + 3 * rows.nbytes + 40e6 < 12_000**2


def test_progress_shows_the_gap_falling():
    seen = []

    solution = fit(*noisy_rows(3000), RBF, keep_going=lambda progress: seen.append(progress) is None)

    assert [progress.iterations for progress in seen] == sorted(progress.iterations for progress in seen)
    assert seen[0].kkt_gap == 2
    assert seen[-1].kkt_gap < 1e-3
    assert seen[-1].iterations == solution.certificate.iterations


@pytest.mark.parametrize("iterations", [0, 100, 600])
def test_a_fit_that_is_concluded_early_says_how_far_it_got(iterations):
    rows, signs = noisy_rows(2000)
    solver, bounds = Solver(Encoded.from_dense(rows), RBF, cache_mb=10), np.ones(2000)
    checkpoint = solver.solve(signs, bounds, keep_going=lambda progress: progress.iterations < iterations)

    solution = solver.conclude(signs, bounds, through_a_file(checkpoint))

    certificate = solution.certificate
    assert not certificate.converged
    assert certificate.iterations == checkpoint.progress.iterations
    assert certificate.objective == pytest.approx(
        dual_objective(kernel_matrix(RBF, rows, rows), solution.coefs)
    )
    assert (
        certificate.objective
        < solver.solve(signs, bounds).certificate.objective
        < certificate.primal_objective
    )


def test_the_checkpoint_of_another_fit_is_refused():
    checkpoint = fit(*noisy_rows(50), RBF, keep_going=lambda _: False)

    with pytest.raises(UsageError, match="another fit"):
        fit(*noisy_rows(60), RBF, start=checkpoint)


@pytest.mark.parametrize("loss", ["hinge", "squared"])
@pytest.mark.parametrize("path", [(0.1, 0.3, 1, 3), (3, 0.1)])
def test_a_warm_start_reaches_the_optimum_of_a_cold_one(path, loss):
    rows, signs = noisy_rows(1500)
    weights = np.random.default_rng(0).integers(0, 3, 1500)
    warm = None
    for C in path:
        warm = fit(rows, signs, RBF, C * weights, loss=loss, start=warm)

    cold = fit(rows, signs, RBF, path[-1] * weights, loss=loss)
    assert warm.certificate.converged
    assert warm.certificate.objective == pytest.approx(cold.certificate.objective, rel=1e-6)


def test_a_start_from_other_labels_is_ignored():
    rows, signs = noisy_rows(200)

    assert_same_bits(fit(rows, signs, RBF, start=fit(rows, -signs, RBF)), fit(rows, signs, RBF))


@pytest.mark.usefixtures("plug_ins")
class TestPlugIns:
    BELL = Kernel("bell", RBF.gamma)

    def test_they_are_listed_without_being_loaded(self):
        names = kernel_names()

        assert names[:5] == ["laplacian", "rbf", "linear", "poly", "sigmoid"]
        assert {"bell", "broken", "misshapen"} <= set(names[5:])

    def test_one_fits_and_scores_like_the_built_in_kernel_that_it_imitates(self):
        encoded, signs = mixed_rows(150)

        ours, theirs = (
            Expansion.from_solutions(encoded, kernel, [fit(encoded, signs, kernel, tol=1e-6)]).margins(
                encoded
            )
            for kernel in (RBF, self.BELL)
        )

        assert theirs == pytest.approx(ours, abs=1e-4)

    def test_neither_the_cache_nor_the_batch_changes_a_bit(self):
        rows, signs = noisy_rows(700)
        encoded, solution = Encoded.from_dense(rows), fit(rows, signs, self.BELL)
        expansion = Expansion.from_solutions(encoded, self.BELL, [solution])

        assert_same_bits(fit(rows, signs, self.BELL, cache_mb=0.1), solution)
        assert expansion.margins(encoded)[17] == expansion.margins(encoded.take(np.array([17])))

    @pytest.mark.parametrize(
        ("name", "message"), [("misshapen", "shape"), ("absent", "Choose from laplacian")]
    )
    def test_a_faulty_or_unknown_one_is_refused(self, name, message):
        with pytest.raises(UsageError, match=message):
            fit(*noisy_rows(20), Kernel(name))


@pytest.mark.parametrize("loss", ["hinge", "squared"])
@pytest.mark.parametrize("earlier_gamma", [0.3, 0.31], ids=["same kernel", "another kernel"])
def test_a_warm_starts_certificate_is_that_of_the_whole_float64_matrix(loss, earlier_gamma):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1500, 4))
    signs, encoded, solution = np.sign(rows[:, 0] + rng.normal(size=1500)), Encoded.from_dense(rows), None

    for gamma, c in ((earlier_gamma, 0.1), (earlier_gamma, 1.0), (0.3, 4.0)):
        solver = Solver(encoded, Kernel("rbf", gamma), cache_mb=0)
        solution = solver.solve(signs, np.full(1500, c), loss=loss, start=solution)

    coefs, ridge = solution.coefs, 0 if loss == "hinge" else 0.5 / c
    gradient = signs - np.exp(-0.3 * ((rows[:, None] - rows) ** 2).sum(axis=2)) @ coefs - ridge * coefs
    limit = c if loss == "hinge" else np.inf
    can_rise, can_fall = coefs < np.where(signs > 0, limit, 0), coefs > np.where(signs > 0, 0, -limit)
    assert solution.certificate.kkt_gap == pytest.approx(
        gradient[can_rise].max() - gradient[can_fall].min(), abs=1e-10
    )
    assert solution.certificate.objective == pytest.approx(coefs @ (signs + gradient) / 2, rel=1e-12)
