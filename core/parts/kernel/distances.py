"""How far apart rows typically are, which sets the scale of gamma."""

from typing import Literal

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.data.encoded import Encoded
from svmq.core.parts.kernel.compute.vectors import Vectors


def mean_distance(encoded: Encoded, power: Literal[1, 2], weights: Floats | None = None) -> float:
    """Return the mean of sum_k |x_k - z_k|^power over two rows drawn in proportion to `weights`."""
    shares = np.full(len(encoded), 1 / len(encoded)) if weights is None else weights / weights.sum()
    vectors = Vectors.from_points(encoded)
    dense = sum(_dense_column(column, shares, power) for column in vectors.dense.T)
    return dense + _sparse_columns(vectors, shares, power)


def _dense_column(values: Floats, shares: Floats, power: int) -> float:
    if power == 2:
        values = values - values[0]  # A constant column then gives exactly zero.
        return 2 * float(np.sum(shares * (values - np.sum(shares * values)) ** 2))
    # A gap between neighbouring values counts whenever one row falls on each side of it.
    order = np.argsort(values, kind="stable")
    below = np.cumsum(shares[order])[:-1]
    return 2 * float(np.sum(np.diff(values[order]) * below * np.maximum(1 - below, 0)))


def _sparse_columns(vectors: Vectors, shares: Floats, power: int) -> float:
    """Sum the mean distance over all sparse columns. One entry in each stands for all its zeros."""
    entry_shares = np.repeat(shares, np.diff(vectors.starts))
    used, firsts, columns = np.unique(vectors.columns, return_index=True, return_inverse=True)
    # cumsum adds in the same order as bincount, so a column with no zeros gets a zero share of exactly 0.
    zero_shares = np.cumsum(shares)[-1] - np.bincount(columns, entry_shares, len(used))
    columns = np.concatenate([columns, np.arange(len(used))])
    values = np.concatenate([vectors.values, np.zeros(len(used))])
    shares = np.concatenate([entry_shares, zero_shares])
    if power == 2:
        values -= values[firsts][columns]
        return 2 * float(np.sum(shares * (values - np.bincount(columns, shares * values)[columns]) ** 2))
    order = np.lexsort((values, columns))
    columns, values = columns[order], values[order]
    # Each earlier column has added 1 to the running share.
    below = np.clip(np.cumsum(shares[order]) - columns, 0, 1)[:-1]
    gaps = np.where(np.diff(columns) == 0, np.diff(values), 0)
    return 2 * float(np.sum(gaps * below * (1 - below)))
