"""The model while its structure is being learned: its tables, their priors' weights and its coefficients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from svmq.core.arrays import Array, Floats, Ints, Mask
from svmq.core.parts.tables.axes import TrainingAxis
from svmq.core.parts.tables.crossings import Crossing
from svmq.core.parts.tables.kernels import Basis, Component
from svmq.core.parts.tables.marginal_likelihood import WEIGHTS
from svmq.core.parts.tables.space import Space
from svmq.core.parts.tables.tables import Scheme, Term

BIAS_WEIGHT = 10.0
FIRST_WEIGHT = 0.05


@dataclass(frozen=True)
class Draft:
    """Table 0 is the bias, then comes each column's own table (its main effect), then pairs and triples.

    `weights` is (tables, components), and scales the prior variances. `log_bayes` has a row for each pair and
    triple: its log Bayes factor at each candidate weight, as measured when the table was chosen.
    """

    axes: Sequence[TrainingAxis]
    terms: Sequence[Term]
    weights: Floats
    coefs: Floats
    log_bayes: Floats
    crossings: Mapping[Term, Crossing]

    @classmethod
    def of_columns(cls, axes: Sequence[TrainingAxis]) -> Self:
        """Start with the bias and the main effects, all at zero."""
        terms = [(), *((axis,) for axis in range(len(axes)))]
        weights = np.full((len(terms), len(Component)), FIRST_WEIGHT)
        weights[0] = BIAS_WEIGHT
        coefs = np.zeros(1 + sum(axis.basis.rank for axis in axes))
        return cls(axes, terms, weights, coefs, np.empty((0, len(WEIGHTS))), {})

    @cached_property
    def space(self) -> Space:
        return self.space_of(self.terms)

    def space_of(self, terms: Sequence[Term]) -> Space:
        flat = [Basis.one_hot(crossing.size) for crossing in self.crossings.values()]
        return Space(Scheme(self.axes, terms, self.crossings), [axis.basis for axis in self.axes] + flat)

    @cached_property
    def groups(self) -> Ints:
        """Give each coefficient's index in `weights.ravel()`. A pair or a triple uses a single weight."""
        groups = np.repeat(np.arange(len(self.terms)) * len(Component), np.diff(self.space.starts))
        own = np.concatenate([self.axes[term[0]].basis.components for term in self.terms if len(term) == 1])
        groups[1 : 1 + len(own)] += own
        return groups

    def priors(self, weights: Floats) -> Floats:
        """Return each coefficient's prior variance under these weights."""
        return np.asarray(weights.ravel()[self.groups] * self.space.variances)

    def with_tables(self, terms: Sequence[Term], weights: Floats, log_bayes: Floats) -> Self:
        """Append pairs or triples, whose coefficients start at zero."""
        more = self.space_of(terms).starts[-1]
        return replace(
            self,
            terms=[*self.terms, *terms],
            weights=np.vstack([self.weights, np.repeat(weights[:, None], len(Component), axis=1)]),
            coefs=np.pad(self.coefs, (0, more)),
            log_bayes=np.vstack([self.log_bayes, log_bayes]),
        )

    def with_only(self, kept: Mask) -> Self:
        """Drop the tables that are not `kept`. Only pairs and triples may be dropped."""
        return replace(
            self,
            terms=list(compress(self.terms, kept)),
            weights=self.weights[kept],
            coefs=self.coefs[np.repeat(kept, np.diff(self.space.starts))],
            log_bayes=self.log_bayes[kept[len(kept) - len(self.log_bayes) :]],
        )

    def without_unused_axes(self) -> Self:
        scheme, used = self.space.scheme.without_unused_axes()
        return replace(
            self, axes=[self.axes[axis] for axis in used], terms=scheme.terms, crossings=scheme.crossings
        )

    def to_saved(self) -> tuple[dict[str, Any], dict[str, Array]]:
        axes = [
            (axis.column, axis.merged.tolist(), axis.shares.tolist(), axis.places.tolist())
            for axis in self.axes
        ]
        arrays = {"weights": self.weights, "coefs": self.coefs, "log_bayes": self.log_bayes}
        crossings = [(term, each.shape, each.keys.tolist()) for term, each in self.crossings.items()]
        return {"axes": axes, "terms": self.terms, "crossings": crossings}, arrays

    @classmethod
    def from_saved(cls, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        axes = [
            TrainingAxis(column, np.array(merged), np.array(shares), np.array(places))
            for column, merged, shares, places in header["axes"]
        ]
        terms = [tuple(term) for term in header["terms"]]
        crossings = {
            tuple(term): Crossing(tuple(shape), np.array(keys, np.int64))
            for term, shape, keys in header["crossings"]
        }
        return cls(axes, terms, arrays["weights"], arrays["coefs"], arrays["log_bayes"], crossings)
