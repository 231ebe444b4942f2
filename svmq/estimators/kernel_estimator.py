"""What `SVC` and `SVR` share: checking the input, running the solver, and scoring with its expansion."""

import warnings
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import _safe_indexing
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import (
    _check_sample_weight,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.data.encoded import Encoded
from svmq.core.data.table import SparseRows
from svmq.core.errors import SvmqError
from svmq.core.parts.kernel.expansion import Expansion
from svmq.core.parts.kernel.kernels import Kernel
from svmq.core.parts.kernel.solver.solution import Progress, Solution
from svmq.core.parts.kernel.solver.solver import Solver
from svmq.core.specs.loss import Loss
from svmq.estimators.threads import count_threads


class KernelEstimator(BaseEstimator):  # type: ignore[misc]
    """A subclass sets these parameters, and turns `y` into the solver's targets and bounds."""

    kernel: str | Callable[[Any, Any], Any]
    loss: Loss

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "kernel": [str, callable],
        "degree": [Interval(Integral, 0, None, closed="left")],
        "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0, None, closed="left")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "shrinking": ["boolean"],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "cache_size": [Interval(Real, 0, None, closed="neither")],
        "verbose": ["verbose"],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "loss": [StrOptions({"hinge", "squared"})],
        "n_jobs": [Integral, None],
    }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    @property
    def coef_(self) -> Floats:
        """Give the weight vector of each output. Only the linear kernel has one."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        check_is_fitted(self)
        assert self._expansion is not None
        return self._expansion.support.to_dense()

    def _accepted_input(self) -> dict[str, Any]:
        return {"accept_sparse": self.kernel != "precomputed" and "csr", "dtype": np.float64, "order": "C"}

    def _checked_input(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Array, Floats]:
        if callable(self.kernel):
            y = column_or_1d(y, warn=True)
            check_consistent_length(X, y)
        else:
            X, y = validate_data(self, X, y, **self._accepted_input())
        return X, y, _check_sample_weight(sample_weight, y, dtype=np.float64, ensure_non_negative=True)

    def _fit(
        self,
        X: Any,
        targets: Iterable[Floats],
        bounds: Floats,
        row_weights: Floats,
        *,
        groups: Ints,
        epsilon: float | None = None,
    ) -> None:
        """Fit an output to each of the `targets`. Support vectors are listed and counted by `groups`."""
        self._expansion: Expansion | None = None
        try:
            if callable(self.kernel) or self.kernel == "precomputed":
                solver = Solver.from_entries(self._entries(X), len(bounds), cache_mb=self.cache_size)
                solutions = [self._solve(solver, each, bounds, epsilon) for each in targets]
            else:
                encoded = _encode(X, as_sparse=sparse.issparse(X))
                kernel = Kernel(self.kernel, self._resolved_gamma(X, row_weights), self.degree, self.coef0)
                solver = Solver(encoded, kernel, cache_mb=self.cache_size, threads=count_threads(self.n_jobs))
                solutions = [self._solve(solver, each, bounds, epsilon) for each in targets]
                self._expansion = Expansion.from_solutions(encoded, kernel, solutions)
        except SvmqError as error:
            raise ValueError(str(error)) from error
        self._describe(X, groups, solutions)

    def _outputs(self, X: Any) -> Floats:
        """Give the fitted functions' values, shaped (rows, outputs)."""
        check_is_fitted(self)
        if callable(self.kernel) and not len(self.support_):  # A wide tube can hold every row.
            values = np.empty((X.shape[0] if sparse.issparse(X) else len(X), 0))
        elif callable(self.kernel):
            values = _dense(self.kernel(X, self.support_vectors_))
        else:
            X = validate_data(self, X, reset=False, **self._accepted_input())
            if self._expansion is not None:
                encoded = _encode(X, as_sparse=self._expansion.support.sparse is not None)
                return self._expansion.margins(encoded, count_threads(self.n_jobs))
            values = X[:, self.support_]
        return np.asarray(values @ self.dual_coef_.T + self.intercept_)

    @staticmethod
    def _without_overflow(outputs: Floats) -> Floats:
        if not np.isfinite(outputs).all():
            raise ValueError("The kernel's values overflow on some of these rows.")
        return outputs

    def _entries(self, X: Any) -> Callable[[Any, Any], Floats]:
        if callable(function := self.kernel):
            return lambda rows, columns: _dense(function(_take(X, rows), _take(X, columns)))
        if X.shape[0] != X.shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix, not {X.shape}.")
        return lambda rows, columns: X[rows][:, columns]

    def _resolved_gamma(self, X: Any, row_weights: Floats) -> float:
        if not isinstance(self.gamma, str):
            return float(self.gamma)
        if self.gamma == "auto" or self.kernel == "linear":
            return float(1 / X.shape[1])
        # The variance is weighted, so that a weight of 2 equals repeating the row here too.
        shares = row_weights / row_weights.sum()
        mean = (shares @ X).mean()
        variance = (
            (shares @ X.power(2)).mean() - mean**2
            if sparse.issparse(X)
            else (shares @ (X - mean) ** 2).mean()
        )
        return float(1 / (X.shape[1] * variance)) if variance > 0 else 1.0

    def _solve(self, solver: Solver, targets: Floats, bounds: Floats, epsilon: float | None) -> Solution:
        def within_limit(progress: Progress) -> bool:
            return bool(self.max_iter < 0 or progress.iterations < self.max_iter)

        loss, tol = self.loss, self.tol
        result = solver.solve(targets, bounds, loss=loss, epsilon=epsilon, tol=tol, keep_going=within_limit)
        if not isinstance(result, Solution):
            result = solver.conclude(targets, bounds, result, loss=loss, epsilon=epsilon, tol=tol)
        if self.verbose:
            print(result.certificate)
        return result

    def _describe(self, X: Any, groups: Ints, solutions: list[Solution]) -> None:
        coefs = np.array([solution.coefs for solution in solutions])
        support = np.flatnonzero(coefs.any(axis=0))
        self.support_ = support[np.argsort(groups[support], kind="stable")]
        self.support_vectors_ = np.empty((0, 0)) if self.kernel == "precomputed" else _take(X, self.support_)
        self.n_support_ = np.bincount(groups[support], minlength=groups.max() + 1)
        self.shape_fit_ = getattr(X, "shape", (len(groups),))
        self.dual_coef_ = coefs[:, self.support_]
        self.intercept_ = np.array([solution.bias for solution in solutions])
        self.certificates_ = [solution.certificate for solution in solutions]
        objectives = np.array([certificate.objective for certificate in self.certificates_])
        self.objective_ = float(objectives[0]) if len(objectives) == 1 else objectives
        self.fit_status_ = int(not all(certificate.converged for certificate in self.certificates_))
        if self.fit_status_:
            gap = max(certificate.kkt_gap for certificate in self.certificates_)
            message = f"The fit ended with a KKT gap of {gap:.3g}. Scale the features, or lower C."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, np.float64)


def _take(X: Any, rows: Array | slice) -> Any:
    return X if isinstance(rows, slice) else _safe_indexing(X, rows)


def _encode(X: Any, *, as_sparse: bool) -> Encoded:
    if not as_sparse:
        return Encoded.from_dense(_dense(X))
    matrix = sparse.csr_array(X)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    indptr, indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    return Encoded.from_sparse(SparseRows(indptr, indices, matrix.data, matrix.shape[1]))
