"""The linear kernel's short cut: sum_j c_j x_j.x is w.x, where w = sum_j c_j x_j."""

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.compute.compiler import compiled
from svmq.core.compute.lanes import item
from svmq.core.parts.kernel.compute.vectors import Vectors


def weight_vector(vectors: Vectors, rows: Ints, coefs: Floats) -> Floats:
    """Return the sum of the given rows, each times its coefficient."""
    weights = np.zeros(vectors.width)
    _accumulate(vectors, rows, coefs, weights)
    return weights


def dot_products(vectors: Vectors, rows: Ints, weights: Floats) -> Floats:
    """Return each row's dot product with `weights`, added in column order. Further columns are ignored."""
    out = np.empty(len(rows))
    _multiply(vectors, rows, weights, out)
    return out


@compiled
def _accumulate(vectors: Vectors, rows: Ints, coefs: Floats, weights: Floats) -> None:
    for position, row in enumerate(rows):
        coef = coefs[position]
        for column in range(vectors.dense.shape[1]):
            weights[column] += coef * item(vectors.dense, (row, column))
        for entry in range(vectors.starts[row], vectors.starts[row + 1]):
            weights[vectors.columns[entry]] += coef * vectors.values[entry]


@compiled
def _multiply(vectors: Vectors, rows: Ints, weights: Floats, out: Floats) -> None:
    for position, row in enumerate(rows):
        total = 0.0
        for column in range(vectors.dense.shape[1]):
            total += item(weights, column) * item(vectors.dense, (row, column))
        for entry in range(item(vectors.starts, row), item(vectors.starts, row + 1)):
            column = item(vectors.columns, entry)
            if column < len(weights):
                total += item(weights, column) * item(vectors.values, entry)
        out[position] = total
