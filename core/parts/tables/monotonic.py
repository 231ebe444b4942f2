"""Monotonic constraints: the margin never falls (or never rises) as a number rises, all else being equal.

A *step* is the change in a table from one range of the number to the next, times the constraint's sign. At a
bin edge, the margin changes by no less than the sum over the column's tables of their least step there. The
constraint holds for every input if that *worst step* is nowhere below zero.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from svmq.core.arrays import Array, Floats, Ints, sum_by
from svmq.core.parts.tables.bins import ColumnBins
from svmq.core.parts.tables.tables import Scheme

_MOST_NEWTON_STEPS = 50

Signs: TypeAlias = Mapping[int, int | Ints]
"""By a column's position, 1 (increasing) or -1 (decreasing). A column that turns has a sign for each edge."""


@dataclass(frozen=True)
class Steps:
    """All the constrained steps of a set of tables. Step i is `values[highs[i]] - values[lows[i]]`.

    A *run* is one table's steps at one edge. Run r begins at `firsts[r]` and lies at `edges[r]`. The edges of
    all constrained columns are numbered end to end, and run e belongs to the column's own table at edge e.
    """

    highs: Ints
    lows: Ints
    firsts: Ints
    edges: Ints

    @classmethod
    def of(cls, scheme: Scheme, shapes: Sequence[ColumnBins], signs: Signs) -> Self:
        offsets = dict(zip(signs, np.cumsum([0, *(shapes[at].ordered - 1 for at in signs)]), strict=False))
        crossings = sorted(
            (len(term), offsets[column], table, position, column)
            for table, term in enumerate(scheme.terms)
            for position, column in enumerate(scheme.columns(table))
            if column in signs
        )
        none, places = np.empty(0, np.int64), np.arange(scheme.starts[-1])
        pieces: list[tuple[Array, ...]] = [(none, none, none, none)]
        for _, offset, table, position, column in crossings:
            merged = scheme.axes[scheme.terms[table][position]].merged[: shapes[column].ordered]
            edges = np.flatnonzero(np.diff(merged))
            bins = np.moveaxis(scheme.table(places, table), position, 0)
            above, below = bins[merged[edges + 1]].ravel(), bins[merged[edges]].ravel()
            rises = (np.broadcast_to(signs[column], len(merged) - 1)[edges] > 0).repeat(bins[0].size)
            pair = np.where(rises, above, below), np.where(rises, below, above)
            pieces.append((*pair, np.full(len(edges), bins[0].size), edges + offset))
        highs, lows, sizes, edges = (np.concatenate(each) for each in zip(*pieces, strict=True))
        return cls(highs, lows, np.cumsum(sizes) - sizes, edges)

    def measure(self, values: Floats) -> Floats:
        return np.asarray(values[self.highs] - values[self.lows])

    def spread(self, amounts: Floats, bins: int) -> Floats:
        """Apply the transpose of `measure`, which takes an amount for each step to one for each bin."""
        return sum_by(self.highs, amounts, bins) - sum_by(self.lows, amounts, bins)

    def worst(self, steps: Floats) -> Floats:
        """Return the worst step at each edge."""
        return sum_by(self.edges, np.minimum.reduceat(steps, self.firsts)) if len(steps) else steps

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.firsts, append=len(self.highs))

    def shortfalls(self, steps: Floats, stiffness: Floats) -> Floats:
        """Return the least additions to the steps that leave no worst step negative.

        This is a projection, in squares weighted by each run's `stiffness`, and is solved by water-filling.
        The same force is poured into each run of an edge, which raises the run's lowest (*wet*) steps to one
        level. The levels' sum is concave in that force, so Newton's method finds it from below.
        """
        out, failing = np.zeros(len(steps)), self.worst(steps) < 0
        runs = np.flatnonzero(failing[self.edges])
        edges, sizes, gives = self.edges[runs], self.sizes[runs], 1 / stiffness[runs]
        run = np.repeat(np.arange(len(runs)), sizes)
        members = np.repeat(self.firsts[runs] - np.cumsum(sizes) + sizes, sizes) + np.arange(len(run))
        # No run rises by more than its edge's whole shortfall, so steps above that level can be skipped.
        floors = np.minimum.reduceat(steps, self.firsts)[runs] if len(runs) else np.empty(0)
        low = steps[members] <= (floors - sum_by(edges, floors)[edges])[run]
        members, run = members[low], run[low]
        depths, wet = steps[members], steps[members] <= floors[run]
        for _ in range(_MOST_NEWTON_STEPS if len(runs) else 0):
            counts, totals = sum_by(run, wet), sum_by(run, depths * wet)
            poured = -sum_by(edges, totals / counts)[edges] / sum_by(edges, gives / counts)[edges]
            levels = np.maximum((poured * gives + totals) / counts, floors)[run]
            wet, was = depths <= levels, wet
            out[members] = np.maximum(levels - depths, 0)
            if np.array_equal(wet, was):
                break
        return out

    def repair(self, values: Floats, scheme: Scheme, shapes: Sequence[ColumnBins], signs: Signs) -> Floats:
        """Return values that meet the constraints, by adding any shortfall to the column's own table."""
        lifts, repaired = np.maximum(-self.worst(self.measure(values)), 0), values.copy()
        own = {scheme.columns(table)[0]: table for table, term in enumerate(scheme.terms) if len(term) == 1}
        for column, sign in signs.items():
            these, lifts = np.split(lifts, [shapes[column].ordered - 1])
            scheme.table(repaired, own[column])[1 : len(these) + 1] += np.cumsum(sign * these)
        return repaired
