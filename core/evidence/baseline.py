"""The yardstick: a scorecard, which is a logistic regression on binned columns.

It is fitted here with SciPy because importing scikit-learn takes longer than training a small model.
"""

from collections.abc import Mapping, Sequence
from typing import Self, cast

import numpy as np
from pydantic import Field

from svmq.core.arrays import Floats
from svmq.core.data.encoded import Encoded
from svmq.core.data.examples import Examples, machine_classes
from svmq.core.data.features import Encoder
from svmq.core.data.sampling import sample_by_class
from svmq.core.data.table import Categories, Numbers, SparseRows, Table
from svmq.core.model.calibration import class_scores, softmax
from svmq.core.parts.tables.cells import CODE, Cuts
from svmq.core.records import Finite, Record

MAX_ITERATIONS = 200
# Rows x columns x outputs. Past it the fit takes a sample, so that it always fits in one task.
MAX_WORK = 50_000_000
FEWEST_BINS, MOST_BINS = 4, 20
ROWS_PER_BIN = 50  # Of the rarest class.
# Each coefficient's prior has a variance of one over this.
PENALTY_ON_BINS = 4.0


class Logistic(Record):
    """The numbers that have `cuts` become categories, and any others are standardised.

    `coefs` has a row for each output: its intercept, then a weight for each encoded column.
    """

    cuts: dict[str, Cuts] = Field(default_factory=dict)
    # Of each sparse block, the indices that held a value. Only those are encoded.
    present: dict[str, tuple[int, ...]] = Field(default_factory=dict)
    encoder: Encoder
    coefs: tuple[tuple[Finite, ...], ...]

    @classmethod
    def fit(cls, examples: Examples, special: Mapping[str, Sequence[float]]) -> Self:
        from scipy.optimize import minimize

        outputs, truth, weights = machine_classes(examples.labels), examples.truth, examples.weights
        bins = int(np.clip(np.bincount(truth).min() // ROWS_PER_BIN, FEWEST_BINS, MOST_BINS))
        cuts = {
            name: Cuts.fit(column.values, weights, special.get(name, ()), bins)
            for name, column in examples.table.items()
            if isinstance(column, Numbers)
        }
        present = {
            name: np.unique(column.indices).tolist()
            for name, column in examples.table.items()
            if isinstance(column, SparseRows)
        }
        encoder = Encoder.fit(table := _binned(examples.table, cuts, present), weights, "standard")
        design = _Design(encoded := encoder.encode(table))
        if (affordable := MAX_WORK * len(encoded) // (design.values * len(outputs))) < len(encoded):
            kept, factors = sample_by_class(truth, affordable)
            design, truth, weights = _Design(encoded.take(kept)), truth[kept], weights[kept] * factors
        rows, shares = np.arange(len(truth)), weights / weights.sum()
        penalty = np.r_[0, np.ones(design.width - 1)] * (PENALTY_ON_BINS if cuts else 1) / len(truth)
        # With the columns centred and in these units, the loss curves about as much in every direction.
        rates = np.bincount(truth, shares, len(examples.labels))[outputs, None].clip(1e-9, 1 - 1e-9)
        means = np.r_[0, design.transposed_times(shares[:, None])[0, 1:]]
        units = 1 / np.sqrt(rates * (1 - rates) * design.squares(shares) + penalty)

        def coefs_at(flat: Floats) -> Floats:
            coefs = flat.reshape(units.shape) * units
            coefs[:, 0] += np.log(rates / (1 - rates))[:, 0] - coefs @ means
            return np.asarray(coefs)

        def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
            coefs = coefs_at(flat)
            errors = softmax(class_scores(design.times(coefs)))
            loss = -shares @ np.log(np.maximum(errors[rows, truth], 1e-300)) + (penalty * coefs**2).sum() / 2
            errors[rows, truth] -= 1
            gradient = design.transposed_times(errors[:, outputs] * shares[:, None]) + penalty * coefs
            return float(loss), ((gradient - gradient[:, :1] * means) * units).ravel()

        options = {"maxiter": MAX_ITERATIONS, "gtol": 3e-4}
        best = minimize(loss_and_gradient, np.zeros(units.size), jac=True, method="L-BFGS-B", options=options)
        return cls(cuts=cuts, present=present, encoder=encoder, coefs=coefs_at(best.x).tolist())

    def margins(self, table: Table) -> Floats:
        """Log odds, shaped like an SVM's margins."""
        coefs = np.array(self.coefs)
        return _Design(self.encoder.encode(_binned(table, self.cuts, self.present)), coefs.shape[1]).times(
            coefs
        )


def _binned(table: Table, cuts: Mapping[str, Cuts], present: Mapping[str, Sequence[int]]) -> Table:
    binned = dict(table)
    for name, indices in present.items():
        rows = cast(SparseRows, table[name])
        known = np.isin(rows.indices, indices)
        indptr = np.r_[0, np.cumsum(known)][rows.indptr]
        places = np.searchsorted(indices, rows.indices[known]).astype(np.int32)
        binned[name] = SparseRows(indptr, places, rows.values[known], len(indices))
    for name, each in cuts.items():
        values = cast(Numbers, table[name]).values
        each.find(values, cells := np.empty(len(values), CODE))
        binned[name] = Categories(cells, tuple(map(str, range(each.shape.size))))
    return binned


class _Design:
    """The design matrix: a column of ones and the numbers, dense; indicators and sparse columns, sparse."""

    def __init__(self, encoded: Encoded, width: int | None = None) -> None:
        from scipy import sparse

        count = len(encoded)
        self._dense = np.column_stack([np.ones(count), encoded.numbers])
        places = (encoded.codes + np.cumsum([0, *encoded.levels], dtype=np.int32)[:-1]).ravel()
        firsts = np.arange(count + 1) * len(encoded.levels)
        blocks = [sparse.csr_array((np.ones(len(places)), places, firsts), (count, sum(encoded.levels)))]
        if (rows := encoded.sparse) is not None:
            blocks.append(sparse.csr_array((rows.values, rows.indices, rows.indptr), (count, rows.width)))
        self._sparse = sparse.hstack(blocks, format="csr") if len(blocks) > 1 else blocks[0]
        self._split = self._dense.shape[1]
        if width is not None:
            self._sparse.resize(count, width - self._split)
        self.width: int = self._split + self._sparse.shape[1]
        self.values: int = self._dense.size + self._sparse.nnz

    def times(self, coefs: Floats) -> Floats:
        return np.asarray(self._dense @ coefs[:, : self._split].T + self._sparse @ coefs[:, self._split :].T)

    def squares(self, shares: Floats) -> Floats:
        """Each column's mean square."""
        return np.append(shares @ self._dense**2, self._sparse.power(2).T @ shares)

    def transposed_times(self, errors: Floats) -> Floats:
        return np.hstack([errors.T @ self._dense, (self._sparse.T @ errors).T])
