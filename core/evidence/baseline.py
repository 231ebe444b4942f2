"""The yardstick: a logistic regression on standardised columns, with scikit-learn's default penalty.

It is fitted here with SciPy because importing scikit-learn takes longer than training a small model.
"""

from typing import Self

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.data.encoded import Encoded
from svmq.core.data.examples import Examples, machine_classes
from svmq.core.data.features import Encoder
from svmq.core.data.table import Table
from svmq.core.model.calibration import class_scores, softmax
from svmq.core.records import Finite, Record

MAX_ITERATIONS = 200
# Rows x columns x outputs. Past it the fit takes a sample, so that it always fits in one task.
MAX_WORK = 50_000_000


class Logistic(Record):
    """`coefs` has a row for each output: its intercept, then a weight for each encoded column."""

    encoder: Encoder
    coefs: tuple[tuple[Finite, ...], ...]

    @classmethod
    def fit(cls, examples: Examples, rng: np.random.Generator) -> Self:
        from scipy.optimize import minimize

        outputs = machine_classes(examples.labels)
        encoder, encoded = examples.encoded("standard")
        design = _Design(encoded)
        truth, weights = examples.truth, examples.weights
        if (affordable := MAX_WORK * len(encoded) // (design.values * len(outputs))) < len(encoded):
            sample = np.sort(rng.choice(len(encoded), max(affordable, 1), replace=False))
            design, truth, weights = _Design(encoded.take(sample)), truth[sample], weights[sample]
        rows, shares = np.arange(len(truth)), weights / weights.sum()
        penalty = np.r_[0, np.ones(design.width - 1)] / len(truth)

        def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
            coefs = flat.reshape(len(outputs), -1)
            errors = softmax(class_scores(design.times(coefs)))
            loss = -shares @ np.log(np.maximum(errors[rows, truth], 1e-300)) + (penalty * coefs**2).sum() / 2
            errors[rows, truth] -= 1
            gradient = design.transposed_times(errors[:, outputs] * shares[:, None]) + penalty * coefs
            return float(loss), gradient.ravel()

        start = np.zeros(len(outputs) * design.width)
        options = {"maxiter": MAX_ITERATIONS, "gtol": 1e-4}
        best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
        return cls(encoder=encoder, coefs=best.reshape(len(outputs), -1).tolist())

    def margins(self, table: Table) -> Floats:
        """Log odds, shaped like an SVM's margins."""
        coefs = np.array(self.coefs)
        return _Design(self.encoder.encode(table), coefs.shape[1]).times(coefs)


class _Design:
    """The design matrix: a column of ones and the numbers, dense; indicators and sparse columns, sparse."""

    def __init__(self, encoded: Encoded, width: int | None = None) -> None:
        from scipy import sparse

        count = len(encoded)
        self._dense = np.column_stack([np.ones(count), encoded.numbers])
        blocks = [sparse.csr_array((count, 0))]
        for codes, levels in zip(encoded.codes.T, encoded.levels, strict=True):
            blocks.append(
                sparse.csr_array((np.ones(count), codes.copy(), np.arange(count + 1)), (count, levels))
            )
        if (rows := encoded.sparse) is not None:
            blocks.append(sparse.csr_array((rows.values, rows.indices, rows.indptr), (count, rows.width)))
        self._sparse = sparse.hstack(blocks, format="csr")
        self._split = self._dense.shape[1]
        if width is not None:
            self._sparse.resize(count, width - self._split)
        self.width: int = self._split + self._sparse.shape[1]
        self.values: int = self._dense.size + self._sparse.nnz

    def times(self, coefs: Floats) -> Floats:
        return np.asarray(self._dense @ coefs[:, : self._split].T + self._sparse @ coefs[:, self._split :].T)

    def transposed_times(self, errors: Floats) -> Floats:
        return np.hstack([errors.T @ self._dense, (self._sparse.T @ errors).T])
