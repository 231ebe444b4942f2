"""The solver as a scikit-learn classifier."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from svmq.core.arrays import Array, Floats
from svmq.core.specs.loss import Loss
from svmq.estimators.kernel_estimator import KernelEstimator


class SVC(ClassifierMixin, KernelEstimator):  # type: ignore[misc]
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
        **KernelEstimator._parameter_constraints,
        "C": [Interval(Real, 0, np.inf, closed="right")],
        "probability": ["boolean", StrOptions({"deprecated"})],
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "decision_function_shape": [StrOptions({"ovr"})],
        "break_ties": ["boolean"],
        "random_state": ["random_state"],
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Raises ValueError for unusable input, a kernel that overflows, or an impossible hard margin."""
        self._validate_params()
        if self.probability not in (False, "deprecated"):
            raise ValueError("For probabilities, wrap this estimator in CalibratedClassifierCV.")
        X, y, row_weights = self._checked_input(X, y, sample_weight)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        bounds = self._bounds(y, labels, row_weights)
        positives = [1] if len(self.classes_) == 2 else range(len(self.classes_))
        signs = (np.where(labels == label, 1.0, -1.0) for label in positives)
        self._fit(X, signs, bounds, row_weights, groups=labels)
        self.n_iter_ = np.array([certificate.iterations for certificate in self.certificates_])
        return self

    def decision_function(self, X: Any) -> Floats:
        """Give the margins: (n,) in favour of `classes_[1]` for two classes, and else (n, classes)."""
        margins = self._outputs(X)
        return np.asarray(margins[:, 0] if len(self.classes_) == 2 else margins)

    def predict(self, X: Any) -> Array:
        margins = self._without_overflow(self.decision_function(X))
        winners = (margins > 0).astype(np.intp) if margins.ndim == 1 else margins.argmax(axis=1)
        return np.asarray(self.classes_[winners])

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
