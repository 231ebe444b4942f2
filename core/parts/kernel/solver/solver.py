"""Fitting support vector machines to one set of rows under one kernel.

With signs y_i and bounds C_i, the hinge loss gives the dual

    maximise   sum_i alpha_i - 1/2 sum_ij alpha_i alpha_j y_i y_j K(x_i, x_j)
    such that  0 <= alpha_i <= C_i  and  sum_i alpha_i y_i = 0.

`dual.py` restates it for both losses and for regression. `ascent.py` is the outer loop, and `subproblem.py`
the inner one.
"""

from collections.abc import Callable
from typing import Self, overload

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.compute.memory import Workspace
from svmq.core.data.encoded import Encoded
from svmq.core.errors import InputError, UsageError
from svmq.core.parts.kernel.compute.vectors import Vectors
from svmq.core.parts.kernel.kernels import Kernel
from svmq.core.parts.kernel.solver.ascent import Ascent, initial_state, refuse_hard_margin
from svmq.core.parts.kernel.solver.duplicates import MergedRows, first_copies
from svmq.core.parts.kernel.solver.gram import Entries, Gram, LinearGram, SuppliedGram, tiled_grams
from svmq.core.parts.kernel.solver.solution import Checkpoint, Progress, Solution
from svmq.core.parts.kernel.solver.state import Phase, State
from svmq.core.specs.loss import Loss

_SAMPLED_SUMS = 16


class Solver:
    """Holds the packed rows and the kernel cache, which successive fits share.

        solver = Solver(encoded, Kernel("rbf", gamma=0.05), cache_mb=500)
        first = solver.solve(signs, np.full(len(encoded), 1.0))
        second = solver.solve(signs, np.full(len(encoded), 4.0), start=first)
        regression = solver.solve(amounts, np.full(len(encoded), 1.0), epsilon=0.1)

    Neither `cache_mb`, `threads`, the `workspace` nor a pause changes any bit of a result.
    A solver must not be used again once its workspace has been given to another solver.

    `spot_check` is for fits whose certificates nobody keeps. Only a sample of the gradient is then recomputed
    in float64, unless that sample shows that float32's rounding matters.
    """

    _quick: Gram
    _exact: Gram

    def __init__(
        self,
        encoded: Encoded,
        kernel: Kernel,
        *,
        cache_mb: float,
        threads: int = 1,
        workspace: Workspace | None = None,
        spot_check: bool = False,
    ) -> None:
        self._spot_check = spot_check
        vectors, workspace = Vectors.from_points(encoded), workspace or Workspace()
        self._firsts = first_copies(vectors)
        if kernel.name == "linear":
            self._quick = self._exact = LinearGram(vectors, workspace)
        elif kernel.is_built_in:
            self._quick, self._exact = tiled_grams(
                vectors, kernel, workspace, cache_mb=cache_mb, threads=threads
            )
        else:
            function, dense = kernel.load_plug_in(), encoded.to_dense()
            self._quick = self._exact = SuppliedGram(
                lambda rows, columns: function(dense[rows], dense[columns]),
                len(encoded),
                workspace,
                cache_mb=cache_mb,
            )

    @classmethod
    def from_entries(cls, entries: Entries, size: int, *, cache_mb: float) -> Self:
        """Make a solver for any kernel matrix, of which `entries(rows, columns)` returns a block."""
        solver = cls.__new__(cls)
        solver._firsts, solver._spot_check = np.arange(size), False
        solver._quick = solver._exact = SuppliedGram(entries, size, Workspace(), cache_mb=cache_mb)
        return solver

    def use_threads(self, threads: int) -> None:
        """Change the number of threads. This may be called during a fit, from `keep_going`."""
        self._quick.threads = self._exact.threads = threads

    @overload
    def solve(
        self,
        targets: Array,
        bounds: Floats,
        *,
        loss: Loss = ...,
        epsilon: float | None = ...,
        tol: float = ...,
        start: Solution | Checkpoint | None = ...,
        keep_going: None = ...,
    ) -> Solution: ...

    @overload
    def solve(
        self,
        targets: Array,
        bounds: Floats,
        *,
        loss: Loss = ...,
        epsilon: float | None = ...,
        tol: float = ...,
        start: Solution | Checkpoint | None = ...,
        keep_going: Callable[[Progress], bool] | None,
    ) -> Solution | Checkpoint: ...

    def solve(
        self,
        targets: Array,
        bounds: Floats,
        *,
        loss: Loss = "hinge",
        epsilon: float | None = None,
        tol: float = 1e-3,
        start: Solution | Checkpoint | None = None,
        keep_going: Callable[[Progress], bool] | None = None,
    ) -> Solution | Checkpoint:
        """Climb until the KKT gap is under `tol`, or until no more progress is possible.

        The `targets` are signs, unless an `epsilon` asks for regression. Then errors up to `epsilon` cost
        nothing, the "hinge" loss is LIBSVM's epsilon-SVR, and `tol` is in the targets' unit.

        A row whose bound is 0 takes no part, and bounds of infinity ask for a hard margin. `start` is the
        solution for another C, or this same fit's checkpoint. `keep_going` is asked after every short step,
        and its False ends the call with a checkpoint.

        Raises NumericalError if the kernel overflows or a hard margin is impossible.
        """
        merged = self._merge(targets, bounds, loss, epsilon)
        state = self._state(merged, start, tol)
        ascent = Ascent(merged.dual, self._quick, self._exact, tol, state, self._spot_check)
        while True:
            ascent.step()
            if state.phase == Phase.DONE:
                return self._solution(merged, state, tol)
            if keep_going and not keep_going(Progress(state.iterations, max(state.gap, 0.0))):
                return state.to_checkpoint()

    def conclude(
        self,
        targets: Array,
        bounds: Floats,
        checkpoint: Checkpoint,
        *,
        loss: Loss = "hinge",
        epsilon: float | None = None,
        tol: float = 1e-3,
    ) -> Solution:
        """End a paused fit as it stands, with a certificate that says how far it got."""
        return self.solve(targets, bounds, loss=loss, epsilon=epsilon, tol=tol, start=checkpoint.stopped())

    def _merge(self, targets: Array, bounds: Floats, loss: Loss, epsilon: float | None) -> MergedRows:
        targets, bounds = np.asarray(targets, np.float64), np.asarray(bounds, np.float64)
        if not (targets.shape == bounds.shape == self._firsts.shape and (bounds >= 0).all()):
            raise UsageError("Every row needs a target, and a bound that is not negative.")
        if epsilon is None:
            targets = np.where(targets > 0, 1.0, -1.0)
            if not (bounds[targets > 0].any() and bounds[targets < 0].any()):
                raise InputError("A fit needs rows of both classes, with weights above zero.")
        elif not (0 <= epsilon < np.inf and np.isfinite(bounds).all()):
            raise UsageError("Regression needs a finite C, and a finite epsilon that is not negative.")
        elif not (bounds.any() and np.isfinite(targets).all()):
            raise InputError("Regression needs finite targets, and a row with a weight above zero.")
        merged = MergedRows(self._firsts, targets, bounds, loss, epsilon)
        if merged.dual.is_hard_margin and (np.diff(merged.dual.rows) == 0).any():
            # Equal rows with opposite signs share one margin, so at best both fall short by 1.
            refuse_hard_margin(1.0, "rows with equal features and different labels")
        return merged

    def _state(self, merged: MergedRows, start: Solution | Checkpoint | None, tol: float) -> State:
        dual = merged.dual
        if isinstance(start, Checkpoint):
            state = State.from_checkpoint(start)
            if len(state.coefs) != len(dual):
                raise UsageError("The checkpoint belongs to another fit.")
            return state
        if start is None or not dual.admits_a_multiple_of(coefs := merged.merge(start.coefs)):
            return initial_state(dual, np.zeros(len(dual)), self._quick, tol)
        sums = None if start.sums is None else start.sums[:, dual.rows]
        return initial_state(
            dual, coefs, self._quick, tol, sums if self._bears_out(dual.rows, coefs, sums) else None
        )

    def _bears_out(self, rows: Ints, coefs: Floats, sums: Floats | None) -> bool:
        """Spot-check a warm start's cached sums. Sums from another problem would give a false certificate."""
        if sums is None or not len(known := np.flatnonzero(~np.isnan(sums[1]))):
            return False
        sample, support = known[:: len(known) // _SAMPLED_SUMS + 1], np.flatnonzero(coefs)
        again = self._exact.product(rows[sample])(rows[support], coefs[support])
        return bool(np.abs(again - sums[1, sample]).max() <= 1e-13 * np.abs(coefs).sum())

    def _solution(self, merged: MergedRows, state: State, tol: float) -> Solution:
        dual, gradient = merged.dual, state.gradient.values
        coefs = merged.split(state.coefs)
        bias = dual.origin + dual.bias(state.coefs, gradient)
        if isinstance(self._exact, LinearGram):
            bias += self._exact.bias_offset(coefs)
        certificate = dual.certify(state.coefs, gradient, tol, state.iterations, int(np.count_nonzero(coefs)))
        if state.in_float64:  # Where rounding matters this much, every fit starts from a fresh gradient.
            return Solution(coefs, bias, certificate)
        sums = np.full((2, len(coefs)), np.nan)
        sums[:, dual.rows] = [known.to_sums(dual, state.coefs) for known in (state.gradient, state.checked)]
        return Solution(coefs, bias, certificate, sums)
