"""A ridge logistic regression that chooses its own penalties from the rows that it is fitted on.

The coefficients fall into groups, and those of one group share a Gaussian prior. Its variance moves to
where the marginal likelihood is highest (MacKay, 1992), so no held-out row has a say in it.

It is fitted with SciPy because importing scikit-learn takes longer than training a small model.
"""

from typing import Any

import numpy as np

from svmq.core.arrays import Floats, Ints, sum_by
from svmq.core.data.encoded import Encoded
from svmq.core.model.calibration import class_scores, softmax

TUNING_ROUNDS, STEPS_IN_A_ROUND, MOST_STEPS = 4, 10, 100
_LONGEST_STRIDE = 2.0
# A group's initial variance acts as a prior with this many degrees of freedom, which stabilises a group that
# has few of its own.
_FIRST_DOF = 0.2
# A fit is done when no coefficient is further from its optimum than about this many standard errors.
_TOLERANCE = 0.1
PROBES, PROBE_STEPS = 2, 8


class Design:
    """The design matrix has a column of ones and the numbers, dense, then indicators and sparse columns."""

    def __init__(self, encoded: Encoded, width: int | None = None) -> None:
        from scipy import sparse

        count = len(encoded)
        self.dense = np.column_stack([np.ones(count), encoded.numbers])
        places = (encoded.codes + np.cumsum([0, *encoded.levels], dtype=np.int32)[:-1]).ravel()
        firsts = np.arange(count + 1) * len(encoded.levels)
        blocks = [sparse.csr_array((np.ones(len(places)), places, firsts), (count, sum(encoded.levels)))]
        if (rows := encoded.sparse) is not None:
            blocks.append(sparse.csr_array((rows.values, rows.indices, rows.indptr), (count, rows.width)))
        self.sparse: Any = sparse.hstack(blocks, format="csr") if len(blocks) > 1 else blocks[0]
        self.split = self.dense.shape[1]
        if width is not None:
            self.sparse.resize(count, width - self.split)
        self.width: int = self.split + self.sparse.shape[1]
        self.values: int = self.dense.size + self.sparse.nnz

    def times(self, coefs: Floats) -> Floats:
        return np.asarray(self.dense @ coefs[:, : self.split].T + self.sparse @ coefs[:, self.split :].T)

    def transposed_times(self, errors: Floats) -> Floats:
        return np.hstack([errors.T @ self.dense, (self.sparse.T @ errors).T])


class Regression:
    """A weighted multinomial regression. A weight of 1 is one row, and only `outputs` have coefficients."""

    def __init__(self, design: Design, truth: Ints, weights: Floats, outputs: list[int]) -> None:
        self._design, self._truth, self._weights, self._outputs = design, truth, weights, outputs
        total = weights.sum()
        self._rates = (sum_by(truth, weights, outputs[-1] + 1)[outputs, None] / total).clip(1e-9, 1 - 1e-9)
        self._means = np.r_[0, design.transposed_times(weights[:, None])[0, 1:] / total]
        squares = np.append(weights @ design.dense**2, design.sparse.power(2).T @ weights)
        self._spreads = np.maximum(squares - total * self._means**2, 0)

    def choose_variances(self, groups: Ints, first: Floats) -> Floats:
        """Give each column's prior variance, starting from its group's `first`. The intercept has neither."""
        sizes = np.bincount(groups, minlength=len(first))
        variances, coefs = first, self._intercepts()
        for _ in range(TUNING_ROUNDS):
            coefs = self._descend(coefs, variances[groups], STEPS_IN_A_ROUND)
            norms = sum_by(groups, (coefs[:, 1:] ** 2).mean(axis=0), len(first))
            dof = sum_by(groups, self._degrees_of_freedom(coefs, variances[groups]), len(first)).clip(0)
            wanted = (norms + _FIRST_DOF * first) / (dof + _FIRST_DOF)
            # MacKay's update converges slowly when the coefficients are poorly determined, so lengthen it.
            strides = np.clip(sizes / (dof + _FIRST_DOF), 1, _LONGEST_STRIDE)
            variances = variances * (wanted / variances) ** np.where(dof > 1, strides, 1)
        return variances[groups]

    def fit(self, variances: Floats) -> Floats:
        """Give a row of coefficients for each output."""
        return self._descend(self._intercepts(), variances, MOST_STEPS)

    def _intercepts(self) -> Floats:
        coefs = np.zeros((len(self._outputs), self._design.width))
        coefs[:, :1] = np.log(self._rates / (1 - self._rates))
        return coefs

    def _descend(self, start: Floats, variances: Floats, steps: int) -> Floats:
        from scipy.optimize import minimize

        design, truth, weights, means = self._design, self._truth, self._weights, self._means
        rows, penalty = np.arange(len(truth)), np.r_[0, 1 / variances]
        # Precondition: centring and scaling the columns makes the curvature similar in every direction.
        units = 1 / np.sqrt(self._rates * (1 - self._rates) * self._spreads + penalty)

        def coefs_at(flat: Floats) -> Floats:
            move = flat.reshape(units.shape) * units
            move[:, 0] -= move @ means
            return np.asarray(start + move)

        def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
            coefs = coefs_at(flat)
            errors = softmax(class_scores(design.times(coefs)))
            loss = (penalty * coefs**2).sum() / 2 - weights @ np.log(np.maximum(errors[rows, truth], 1e-300))
            errors[rows, truth] -= 1
            gradient = design.transposed_times(errors[:, self._outputs] * weights[:, None]) + penalty * coefs
            return float(loss), ((gradient - gradient[:, :1] * means) * units).ravel()

        options = {"maxiter": steps, "gtol": _TOLERANCE}
        best = minimize(loss_and_gradient, np.zeros(units.size), jac=True, method="L-BFGS-B", options=options)
        return coefs_at(best.x)

    def _degrees_of_freedom(self, coefs: Floats, variances: Floats) -> Floats:
        """Estimate the degrees of freedom of each coefficient, which are only meant to be summed.

        They are the diagonal of A / (A + I), where A is the loss's curvature in units of the prior. Random
        probes measure it (Hutchinson, 1990), and conjugate gradients solve for them.
        """
        design, scales = self._design, np.sqrt(np.r_[0, variances])
        fitted = softmax(class_scores(design.times(coefs)))[:, self._outputs]
        curvatures = ((fitted * (1 - fitted)).mean(axis=1) * self._weights)[:, None]
        diagonal = 1 + curvatures.sum() / self._weights.sum() * self._spreads * scales**2

        def curved(vectors: Floats) -> Floats:
            margins = design.times(vectors * scales)
            margins -= curvatures.T @ margins / curvatures.sum()  # Profile out the intercept.
            return np.asarray(design.transposed_times(curvatures * margins) * scales)

        probes = np.random.default_rng(0).choice([-1.0, 1.0], (PROBES, design.width))
        left = curved(probes)
        solved, direction, before = np.zeros_like(left), np.zeros_like(left), np.ones((PROBES, 1))
        for _ in range(PROBE_STEPS):
            size = (left**2 / diagonal).sum(axis=1, keepdims=True) + 1e-30
            direction, before = left / diagonal + size / before * direction, size
            moved = curved(direction) + direction
            step = size / ((direction * moved).sum(axis=1, keepdims=True) + 1e-30)
            solved, left = solved + step * direction, left - step * moved
        return np.asarray((probes * solved).mean(axis=0)[1:])
