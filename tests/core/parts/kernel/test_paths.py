import itertools
from dataclasses import replace

import numpy as np
import pytest

from svmq.core.data.encoded import Encoded
from svmq.core.parts.kernel.expansion import Expansion
from svmq.core.parts.kernel.kernels import Kernel
from svmq.core.parts.kernel.paths import PathProblem, PathRun, PathState, Signal
from svmq.core.parts.kernel.solver.solver import Solver
from svmq.store.storage import bundles
from tests.support.data import blobs


@pytest.fixture
def problem():
    frame = blobs(1500, classes=3)
    points = Encoded.from_dense(frame[["x", "y"]].to_numpy())
    return PathProblem(
        encoded=points.take(np.arange(1400)),
        truth=frame["label"].to_numpy()[:1400],
        weights=np.ones(1400),
        classes=[0, 1, 2],
        path=[0.1, 1.0, 10.0],
        kernel=Kernel("rbf", 2.0),
        loss="hinge",
        tol=1e-4,
        validation=points.take(np.arange(1400, 1500)),
        competing=True,
    )


def finish(problem, signal=lambda _: Signal.GO_ON):
    """Run to the end, passing through a stored file at every pause."""
    state = PathState.start(problem)
    for pauses in itertools.count():
        if PathRun(problem, state, signal, cache_mb=50, threads=lambda: 1).advance():
            return state, pauses
        state = PathState.from_saved(*bundles.unpack(bundles.pack(*state.to_saved())))
    raise AssertionError


def test_a_warm_started_path_gives_the_margins_of_separate_fits(problem):
    state, _ = finish(problem)

    for label, (place, c) in itertools.product(problem.classes, enumerate(problem.path)):
        signs = np.where(problem.truth == label, 1.0, -1.0)
        alone = Solver(problem.encoded, problem.kernel, cache_mb=50).solve(
            signs, c * problem.weights, tol=1e-5
        )
        margins = Expansion.from_solutions(problem.encoded, problem.kernel, [alone]).margins(
            problem.validation
        )
        np.testing.assert_allclose(state.outputs[label, place], margins[:, 0], atol=5e-3)


def test_pausing_at_every_chance_changes_no_bit(problem):
    paused, pauses = finish(problem, lambda _: Signal.PAUSE)

    assert pauses > 9
    assert paused.outputs.tobytes() == finish(problem)[0].outputs.tobytes()


def test_out_of_time_a_competitor_drops_out_but_a_lone_fit_ends_with_an_honest_certificate(problem):
    def out_of_time(progress):
        return Signal.OUT_OF_TIME if progress else Signal.GO_ON

    dropped, _ = finish(problem, out_of_time)
    lone, _ = finish(replace(problem, competing=False, path=[10.0], validation=None), out_of_time)

    assert (dropped.alive, "--time-budget" in dropped.failure) == (0, True)
    assert [solution.certificate.converged for solution in lone.solutions_at(0)] == [False] * 3


def test_an_impossible_hard_margin_ends_the_path_and_keeps_the_smaller_values(problem):
    state, _ = finish(replace(problem, kernel=Kernel("linear"), path=[1.0, np.inf]))

    assert (state.alive, "margin" in state.failure) == (1, True)
    assert (state.outputs[:, 0].argmax(axis=0) == np.arange(1400, 1500) % 3).mean() > 0.8


def test_threads_that_come_and_go_change_no_bit(problem):
    state, counts = PathState.start(problem), itertools.cycle([1, 3, 2])

    assert PathRun(problem, state, lambda _: Signal.GO_ON, 50, lambda: next(counts)).advance()

    np.testing.assert_array_equal(state.outputs, finish(problem)[0].outputs)
