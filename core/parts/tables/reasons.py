"""Exact Shapley values for lookup tables, against columns drawn independently from the background.

Shapley values are additive, so each table is explained separately. A table's Shapley values depend only on
the row's bin, so they are precomputed as one table for each of its columns. A row then needs only lookups.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Array, Floats, Ints, distinct, sum_by
from svmq.core.parts.tables.crossings import Crossing
from svmq.core.parts.tables.tables import Scheme, Tables, Term


class _Piece(NamedTuple):
    """What a crossing adds to a `column`'s Shapley value, in the combinations that `keys` name."""

    column: int
    keys: Ints
    amounts: Floats


class TableReasons:
    """Explains one output. `background` has each bin's share of the training rows, by column."""

    def __init__(self, tables: Tables, background: Sequence[Floats]) -> None:
        scheme, shares = tables.scheme, tables.scheme.shares(background)
        full: list[dict[Term, Floats]] = [{} for _ in background]
        pieces: dict[Term, list[_Piece]] = defaultdict(list)
        for at, term in enumerate(scheme.terms):
            table, its_shares = scheme.table(tables.values, at), [shares[axis] for axis in term]
            if term in scheme.crossings:
                for known, piece in _split_crossing(scheme, at, table, its_shares):
                    pieces[known].append(piece)
                continue
            for column, split in zip(scheme.columns(at), shapley_tables(table, its_shares), strict=True):
                full[column][term] = full[column].get(term, 0) + split.ravel()
        crossings, crossed = _gather(scheme, pieces, len(background))
        self._scheme = Scheme(scheme.axes, [], crossings)
        self._lookups = [
            (column, Scheme(scheme.axes, list(its), listed), np.concatenate(list(its.values())))
            for by_column, listed in ((full, {}), (crossed, crossings))
            for column, its in enumerate(by_column)
            if its
        ]

    def contributions(self, bins: Array) -> Floats:
        """Return the Shapley values, shaped (rows, columns)."""
        codes, out = self._scheme.codes(bins), np.zeros(bins.shape)
        for column, scheme, values in self._lookups:
            scheme.add_lookups(codes, values, out[column])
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


def _split_crossing(
    scheme: Scheme, at: int, table: Floats, shares: Sequence[Floats]
) -> Iterator[tuple[Term, _Piece]]:
    """Split the crossing that is table `at` as `shapley_tables` would, without making it a full table.

    Its expected value, given some of its columns, is sparse in those. Each piece comes with their term.
    """
    term, count = scheme.terms[at], len(shares)
    crossing, excess = scheme.crossings[term], table[:-1] - table[-1]
    bins = crossing.combinations
    for size in range(count + 1):
        for known in combinations(range(count), size):
            keys, expected = np.zeros(len(excess), np.int64), excess
            for axis in range(count):
                if axis in known:
                    keys = keys * crossing.shape[axis] + bins[axis]
                else:
                    expected = expected * shares[axis][bins[axis]]
            for axis, column in enumerate(scheme.columns(at)):
                sign, with_it = (1, size) if axis in known else (-1, size + 1)
                amounts = sign * expected / (with_it * math.comb(count, with_it))
                yield tuple(term[each] for each in known), _Piece(column, keys, amounts)


def _gather(
    scheme: Scheme, pieces: Mapping[Term, Sequence[_Piece]], columns: int
) -> tuple[dict[Term, Crossing], list[dict[Term, Floats]]]:
    """Sum the pieces into one table for each column and term, and return the crossings that index those."""
    crossings, tables = {}, [dict[Term, Floats]() for _ in range(columns)]
    for term, its in pieces.items():
        shape = tuple(scheme.axes[axis].size for axis in term)
        if len(term) > 1:
            crossings[term] = Crossing(shape, distinct(np.concatenate([piece.keys for piece in its])))
        for column, keys, amounts in its:
            if crossing := crossings.get(term):
                table = sum_by(np.searchsorted(crossing.keys, keys), amounts, crossing.size)
            else:
                table = sum_by(keys, amounts, math.prod(shape))
            tables[column][term] = tables[column].get(term, 0) + table
    return crossings, tables
