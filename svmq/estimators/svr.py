"""The solver as a scikit-learn regressor."""

from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils._param_validation import Interval

from svmq.core.arrays import Floats
from svmq.core.specs.loss import Loss
from svmq.estimators.kernel_estimator import KernelEstimator


class SVR(RegressorMixin, KernelEstimator):  # type: ignore[misc]
    """Epsilon-support vector regression, with the parameters and defaults of scikit-learn's.

        model = SVR(C=10, epsilon=0.05).fit(X, y)
        model.predict(X_new), model.objective_

    As in LIBSVM, `C`, `epsilon` and `tol` are in the unit of `y`. `kernel` may also be "laplacian" or a
    plug-in's name, `loss="squared"` squares the errors beyond `epsilon`, and `n_jobs` threads share a fit.
    `shrinking` is accepted and changes nothing.

    After `fit`, `certificates_` holds the fit's certificate, and `objective_` is the dual's value.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **KernelEstimator._parameter_constraints,
        "C": [Interval(Real, 0, None, closed="neither")],
        "epsilon": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(
        self,
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        loss: Loss = "hinge",
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.loss = loss
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Raises ValueError for unusable input, or a kernel that overflows."""
        self._validate_params()
        X, y, row_weights = self._checked_input(X, y, sample_weight)
        targets, one_group = np.asarray(y, np.float64), np.zeros(len(y), np.int64)
        self._fit(X, [targets], self.C * row_weights, row_weights, groups=one_group, epsilon=self.epsilon)
        self.n_iter_ = self.certificates_[0].iterations
        return self

    def predict(self, X: Any) -> Floats:
        return self._without_overflow(self._outputs(X)[:, 0])
