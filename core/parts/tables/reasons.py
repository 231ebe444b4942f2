"""Exact Shapley values for lookup tables, against columns drawn independently from the background.

A sum's Shapley values are the sums of its terms'. A table's depend only on the row's cell, so each of its
columns gets a table of the same shape, and explaining a row is looking it up.
"""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from svmq.core.arrays import Array, Floats
from svmq.core.parts.tables.tables import Scheme, Tables, Term


class TableReasons:
    """For one output. `background` has the share of each column's cells."""

    def __init__(self, tables: Tables, background: Sequence[Floats]) -> None:
        self._scheme = scheme = tables.scheme
        shares = scheme.shares(background)
        parts: list[tuple[list[Term], list[Floats]]] = [([], []) for _ in background]
        for at, term in enumerate(scheme.terms):
            split = shapley_tables(scheme.table(tables.values, at), [shares[axis] for axis in term])
            for column, table in zip(scheme.columns(at), split, strict=True):
                parts[column][0].append(term)
                parts[column][1].append(table.ravel())
        self._columns = [(Scheme(scheme.axes, terms), np.concatenate(values)) for terms, values in parts]

    def contributions(self, bins: Array) -> Floats:
        """(rows, columns)."""
        codes, out = self._scheme.codes(bins), np.zeros(bins.shape)
        for (scheme, values), column in zip(self._columns, out, strict=True):
            scheme.add_lookups(codes, values, column)
        return out.T


def shapley_tables(table: Floats, shares: Sequence[Floats]) -> list[Floats]:
    """For each axis: what knowing it adds to the table's expected value, averaged over the axes' orders."""
    count, expected = table.ndim, {tuple(range(table.ndim)): table}
    parts = [np.zeros(table.shape) for _ in shares]
    for size in range(count, 0, -1):
        for known in combinations(range(count), size):
            for axis in known:
                fewer = tuple(other for other in known if other != axis)
                if fewer not in expected:
                    weights = shares[axis].reshape(-1, *[1] * (count - axis - 1))
                    expected[fewer] = (expected[known] * weights).sum(axis=axis, keepdims=True)
                parts[axis] += (expected[known] - expected[fewer]) / (size * math.comb(count, size))
    return parts
