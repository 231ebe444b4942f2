"""Fitting support vector machines to one set of rows under one kernel.

`dual.py` states the problem, `ascent.py` is the outer level of the method and `smo.py` the inner one.
"""

from collections.abc import Callable

import numpy as np

from svmq.core.arrays import Array, Floats
from svmq.core.svm.ascent import Ascent, Phase, State
from svmq.core.svm.dual import Dual
from svmq.core.svm.gram import Gram, LinearGram, SuppliedGram, TiledGram
from svmq.core.svm.kernels import Kernel
from svmq.core.svm.layout import Layout
from svmq.core.svm.points import Points
from svmq.core.svm.solution import Checkpoint, Loss, Progress, Solution
from svmq.core.svm.vectors import Vectors


class Solver:
    def __init__(self, points: Points, kernel: Kernel, *, cache_mb: float, threads: int = 1) -> None:
        self._quick: Gram
        self._exact: Gram
        vectors = Vectors.from_points(points)
        if kernel.name == "linear":
            self._quick = self._exact = LinearGram(vectors, kernel)
        elif not kernel.is_built_in:
            f, dense = kernel.load_plug_in(), points.to_dense()
            self._quick = self._exact = SuppliedGram(
                lambda a, b: f(dense[a], dense[b]), len(points), cache_mb=cache_mb
            )
        else:
            packed, _ = Layout.choose(vectors, kernel).pack(vectors)
            self._quick = self._exact = TiledGram(kernel, packed, error=0.0, cache_mb=0, threads=threads)
            if kernel.is_radial:
                self._quick = TiledGram(
                    kernel, packed.astype(np.float32), error=2e-6, cache_mb=cache_mb, threads=threads
                )

    def solve(
        self,
        signs: Array,
        bounds: Floats,
        *,
        loss: Loss = "hinge",
        tol: float = 1e-3,
        start: Solution | Checkpoint | None = None,
        keep_going: Callable[[Progress], bool] | None = None,
    ) -> Solution | Checkpoint:
        ascent = self._ascent(signs, bounds, loss, tol, start)
        state = ascent.state
        while True:
            ascent.step()
            if state.phase == Phase.DONE:
                return self._solution(ascent, len(signs), tol)
            if keep_going and not keep_going(Progress(state.iterations, state.gap)):
                return state.to_checkpoint()

    def conclude(
        self, signs: Array, bounds: Floats, checkpoint: Checkpoint, *, loss: Loss = "hinge", tol: float = 1e-3
    ) -> Solution:
        ascent = self._ascent(signs, bounds, loss, tol, checkpoint)
        ascent.stop()
        while ascent.state.phase != Phase.DONE:
            ascent.step()
        return self._solution(ascent, len(signs), tol)

    def _ascent(
        self, signs: Array, bounds: Floats, loss: Loss, tol: float, start: Solution | Checkpoint | None
    ) -> Ascent:
        rows = np.flatnonzero(bounds > 0)
        dual = Dual.of(rows, signs[rows].astype(np.float64), bounds[rows], loss)
        if isinstance(start, Checkpoint):
            state = State.from_checkpoint(start)
        else:
            state = State.starting_from(dual, np.zeros(len(dual)) if start is None else start.coefs[rows])
        return Ascent(dual, self._quick, self._exact, tol, state)

    def _solution(self, ascent: Ascent, size: int, tol: float) -> Solution:
        dual, state = ascent.dual, ascent.state
        coefs = np.zeros(size)
        coefs[dual.rows] = state.coefs
        bias = dual.bias(state.coefs, state.gradient.values)
        if isinstance(self._exact, LinearGram):
            bias += self._exact.bias_offset(coefs)
        return Solution(coefs, bias, dual.certify(state.coefs, state.gradient.values, state.iterations, tol))
