"""Exact Shapley values for lookup tables, against columns drawn independently from the background.

Shapley values are additive, so each table is explained separately. A table's Shapley values depend only on
the row's bin, so they are precomputed as one table for each of its columns. A row then needs only lookups.
"""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from svmq.core.arrays import Array, Floats
from svmq.core.parts.tables.tables import Scheme, Tables, Term


class TableReasons:
    """Explains one output. `background` has each bin's share of the training rows, by column."""

    def __init__(self, tables: Tables, background: Sequence[Floats]) -> None:
        self._scheme = scheme = tables.scheme
        shares = scheme.shares(background)
        pieces: list[tuple[list[Term], list[Floats]]] = [([], []) for _ in background]
        for at, term in enumerate(scheme.terms):
            split = shapley_tables(scheme.table(tables.values, at), [shares[axis] for axis in term])
            for column, table in zip(scheme.columns(at), split, strict=True):
                pieces[column][0].append(term)
                pieces[column][1].append(table.ravel())
        self._columns = [(Scheme(scheme.axes, terms), np.concatenate(values)) for terms, values in pieces]

    def contributions(self, bins: Array) -> Floats:
        """Return the Shapley values, shaped (rows, columns)."""
        codes, out = self._scheme.codes(bins), np.zeros(bins.shape)
        for (scheme, values), column in zip(self._columns, out, strict=True):
            scheme.add_lookups(codes, values, column)
        return out.T


def shapley_tables(table: Floats, shares: Sequence[Floats]) -> list[Floats]:
    """Split a table into one table of Shapley values for each axis.

    An axis's value is what knowing it adds to the table's expected value, averaged over the axes' orders.
    """
    count, expected = table.ndim, {tuple(range(table.ndim)): table}
    pieces = [np.zeros(table.shape) for _ in shares]
    for size in range(count, 0, -1):
        for known in combinations(range(count), size):
            for axis in known:
                fewer = tuple(other for other in known if other != axis)
                if fewer not in expected:
                    weights = shares[axis].reshape(-1, *[1] * (count - axis - 1))
                    expected[fewer] = (expected[known] * weights).sum(axis=axis, keepdims=True)
                pieces[axis] += (expected[known] - expected[fewer]) / (size * math.comb(count, size))
    return pieces
