"""An additive kernel as far as it has been learned, with the coefficients that were fitted under it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from svmq.core.arrays import Array, Floats, Ints, Mask
from svmq.core.parts.tables.kernels import Part
from svmq.core.parts.tables.sides import Side
from svmq.core.parts.tables.space import Space
from svmq.core.parts.tables.tables import Axis, Scheme, Term

BIAS_WEIGHT = 10.0
FIRST_WEIGHT = 0.05


@dataclass(frozen=True)
class Draft:
    """Table 0 is the bias, and then comes each column's own. `weights` is (tables, parts).

    `evidence` has the curve of each pair and triple, as it was when that table was chosen.
    """

    sides: Sequence[Side]
    terms: Sequence[Term]
    weights: Floats
    coefs: Floats
    evidence: Floats

    @classmethod
    def of_columns(cls, sides: Sequence[Side], evidence: Floats) -> Self:
        terms = [(), *((axis,) for axis in range(len(sides)))]
        weights = np.full((len(terms), len(Part)), FIRST_WEIGHT)
        weights[0] = BIAS_WEIGHT
        return cls(sides, terms, weights, np.zeros(1 + sum(side.basis.rank for side in sides)), evidence)

    @cached_property
    def space(self) -> Space:
        return space_of(self.sides, self.terms)

    @cached_property
    def groups(self) -> Ints:
        """Each coefficient's place among the weights. A pair or a triple has just one."""
        groups = np.repeat(np.arange(len(self.terms)) * len(Part), np.diff(self.space.starts))
        own = np.concatenate([self.sides[term[0]].basis.parts for term in self.terms if len(term) == 1])
        groups[1 : 1 + len(own)] += own
        return groups

    def priors(self, weights: Floats) -> Floats:
        """Each coefficient's variance."""
        return np.asarray(weights.ravel()[self.groups] * self.space.variances)

    def with_tables(self, terms: Sequence[Term], weights: Floats, evidence: Floats) -> Self:
        more = space_of(self.sides, terms).starts[-1]
        return replace(
            self,
            terms=[*self.terms, *terms],
            weights=np.vstack([self.weights, np.repeat(weights[:, None], len(Part), axis=1)]),
            coefs=np.pad(self.coefs, (0, more)),
            evidence=np.vstack([self.evidence, evidence]),
        )

    def with_only(self, kept: Mask) -> Self:
        """Of its tables, among which must be all but pairs and triples."""
        return replace(
            self,
            terms=list(compress(self.terms, kept)),
            weights=self.weights[kept],
            coefs=self.coefs[np.repeat(kept, np.diff(self.space.starts))],
            evidence=self.evidence[kept[len(kept) - len(self.evidence) :]],
        )

    def without_unused_sides(self) -> Self:
        scheme, used = self.space.scheme.without_unused_axes()
        return replace(self, sides=[self.sides[axis] for axis in used], terms=scheme.terms)

    def to_parts(self) -> tuple[dict[str, Any], dict[str, Array]]:
        sides = [
            (side.axis.column, side.axis.merged.tolist(), side.shares.tolist(), side.places.tolist())
            for side in self.sides
        ]
        arrays = {"weights": self.weights, "coefs": self.coefs, "evidence": self.evidence}
        return {"sides": sides, "terms": self.terms}, arrays

    @classmethod
    def from_parts(cls, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        sides = [
            Side(Axis(column, np.array(merged)), np.array(shares), np.array(places))
            for column, merged, shares, places in header["sides"]
        ]
        terms = [tuple(term) for term in header["terms"]]
        return cls(sides, terms, arrays["weights"], arrays["coefs"], arrays["evidence"])


def space_of(sides: Sequence[Side], terms: Sequence[Term]) -> Space:
    return Space(Scheme([side.axis for side in sides], terms), [side.basis for side in sides])
