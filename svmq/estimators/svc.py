"""The solver as a scikit-learn estimator."""

import warnings
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import _safe_indexing
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    _check_sample_weight,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from svmq.core.arrays import Array, Floats
from svmq.core.data.encoded import Encoded
from svmq.core.data.table import SparseRows
from svmq.core.errors import SvmqError
from svmq.core.parts.kernel.expansion import Expansion
from svmq.core.parts.kernel.kernels import Kernel
from svmq.core.parts.kernel.solver.solution import Progress, Solution
from svmq.core.parts.kernel.solver.solver import Solver
from svmq.core.specs.loss import Loss
from svmq.estimators.threads import count_threads


class SVC(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A support vector classifier with the parameters and defaults of scikit-learn's.

        model = SVC(C=10, gamma=0.2).fit(X, y)
        model.predict(X_new), model.objective_

    Many classes are fitted one against the rest. `kernel` may also be "laplacian" or a plug-in's name, `C`
    may be infinite, `loss` may be "squared", and `n_jobs` threads share a fit. `shrinking`, `break_ties` and
    `random_state` are accepted and change nothing: the fit is deterministic, and the largest margin wins.

    After `fit`, `dual_coef_` and `intercept_` have a row for each binary problem (one for two classes, else
    one per class), `certificates_` has their certificates, and `objective_` is the dual's value: a float for
    two classes and an array for more.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "C": [Interval(Real, 0, np.inf, closed="right")],
        "kernel": [str, callable],
        "degree": [Interval(Integral, 0, None, closed="left")],
        "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0, None, closed="left")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "shrinking": ["boolean"],
        "probability": ["boolean", StrOptions({"deprecated"})],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "cache_size": [Interval(Real, 0, None, closed="neither")],
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "verbose": ["verbose"],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "decision_function_shape": [StrOptions({"ovr"})],
        "break_ties": ["boolean"],
        "random_state": ["random_state"],
        "loss": [StrOptions({"hinge", "squared"})],
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = "deprecated",
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Mapping[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        loss: Loss = "hinge",
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.loss = loss
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Raises ValueError for unusable input, a kernel that overflows, or an impossible hard margin."""
        self._validate_params()
        if self.probability not in (False, "deprecated"):
            raise ValueError("For probabilities, wrap this estimator in CalibratedClassifierCV.")
        if callable(self.kernel):
            y = column_or_1d(y, warn=True)
            check_consistent_length(X, y)
        else:
            X, y = validate_data(self, X, y, **self._accepted_input())
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        row_weights = _check_sample_weight(sample_weight, labels, dtype=np.float64, ensure_non_negative=True)
        bounds = self._bounds(y, labels, row_weights)
        try:
            solutions = self._fit_expansion(X, labels, bounds, row_weights)
        except SvmqError as error:
            raise ValueError(str(error)) from error
        self._describe(X, labels, solutions)
        return self

    def decision_function(self, X: Any) -> Floats:
        """Give the margins: (n,) in favour of `classes_[1]` for two classes, and else (n, classes)."""
        check_is_fitted(self)
        if callable(self.kernel):
            margins = _dense(self.kernel(X, self.support_vectors_)) @ self.dual_coef_.T + self.intercept_
        else:
            X = validate_data(self, X, reset=False, **self._accepted_input())
            if self._expansion is None:
                margins = X[:, self.support_] @ self.dual_coef_.T + self.intercept_
            else:
                encoded = _encode(X, as_sparse=self._expansion.support.sparse is not None)
                margins = self._expansion.margins(encoded, count_threads(self.n_jobs))
        return np.asarray(margins[:, 0] if len(self.classes_) == 2 else margins)

    def predict(self, X: Any) -> Array:
        margins = self.decision_function(X)
        if not np.isfinite(margins).all():
            raise ValueError("The kernel's values overflow on some of these rows.")
        winners = (margins > 0).astype(np.intp) if margins.ndim == 1 else margins.argmax(axis=1)
        return np.asarray(self.classes_[winners])

    @property
    def coef_(self) -> Floats:
        """Give the weight vector of each binary problem. Only the linear kernel has one."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        check_is_fitted(self)
        assert self._expansion is not None
        return self._expansion.support.to_dense()

    def _accepted_input(self) -> dict[str, Any]:
        return {"accept_sparse": self.kernel != "precomputed" and "csr", "dtype": np.float64, "order": "C"}

    def _bounds(self, y: Array, labels: Array, row_weights: Floats) -> Floats:
        if len(self.classes_) < 2:
            raise ValueError("The number of classes has to be greater than one; got 1 class.")
        weighed = np.bincount(labels, row_weights) > 0
        if weighed.all():
            self.class_weight_ = compute_class_weight(
                self.class_weight, classes=self.classes_, y=y, sample_weight=row_weights
            )
            weighed = self.class_weight_ > 0
        if not weighed.all():
            raise ValueError(f'The class "{self.classes_[weighed.argmin()]}" is left with no weight.')
        weights = row_weights * self.class_weight_[labels]
        # A weight of zero deletes the row even when C is infinite.
        return np.asarray(np.where(weights > 0, self.C, 0.0) * weights)

    def _fit_expansion(self, X: Any, labels: Array, bounds: Floats, row_weights: Floats) -> list[Solution]:
        self._expansion: Expansion | None = None
        if callable(self.kernel) or self.kernel == "precomputed":
            solver = Solver.from_entries(self._entries(X), len(labels), cache_mb=self.cache_size)
            return self._solve_each_class(solver, labels, bounds)
        encoded = _encode(X, as_sparse=sparse.issparse(X))
        kernel = Kernel(self.kernel, self._resolved_gamma(X, row_weights), self.degree, self.coef0)
        solver = Solver(encoded, kernel, cache_mb=self.cache_size, threads=count_threads(self.n_jobs))
        solutions = self._solve_each_class(solver, labels, bounds)
        self._expansion = Expansion.from_solutions(encoded, kernel, solutions)
        return solutions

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

    def _solve_each_class(self, solver: Solver, labels: Array, bounds: Floats) -> list[Solution]:
        def within_limit(progress: Progress) -> bool:
            return self.max_iter < 0 or progress.iterations < self.max_iter

        solutions = []
        for label in [1] if len(self.classes_) == 2 else range(len(self.classes_)):
            signs = np.where(labels == label, 1.0, -1.0)
            result = solver.solve(signs, bounds, loss=self.loss, tol=self.tol, keep_going=within_limit)
            if not isinstance(result, Solution):
                result = solver.conclude(signs, bounds, result, loss=self.loss, tol=self.tol)
            if self.verbose:
                print(f"{self.classes_[label]}: {result.certificate}")
            solutions.append(result)
        return solutions

    def _describe(self, X: Any, labels: Array, solutions: list[Solution]) -> None:
        coefs = np.array([solution.coefs for solution in solutions])
        support = np.flatnonzero(coefs.any(axis=0))
        self.support_ = support[np.argsort(labels[support], kind="stable")]
        self.support_vectors_ = np.empty((0, 0)) if self.kernel == "precomputed" else _take(X, self.support_)
        self.n_support_ = np.bincount(labels[support], minlength=len(self.classes_))
        self.dual_coef_ = coefs[:, self.support_]
        self.intercept_ = np.array([solution.bias for solution in solutions])
        self.certificates_ = [solution.certificate for solution in solutions]
        self.n_iter_ = np.array([certificate.iterations for certificate in self.certificates_])
        objectives = np.array([certificate.objective for certificate in self.certificates_])
        self.objective_ = float(objectives[0]) if len(objectives) == 1 else objectives
        self.fit_status_ = int(not all(certificate.converged for certificate in self.certificates_))
        if self.fit_status_:
            gap = max(certificate.kkt_gap for certificate in self.certificates_)
            message = f"The fit ended with a KKT gap of {gap:.3g}. Scale the features, or lower C."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)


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
