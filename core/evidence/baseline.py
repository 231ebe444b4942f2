"""The baseline: a regularised logistic regression that every model is compared with.

Analysts fit one on ranks, on standardised values or on bins, and which does best depends on the data. This
one gets each number in all three forms, and learns from its training rows how far to trust each form.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import Self, cast

import numpy as np
from pydantic import Field

from svmq.core.arrays import Floats, Ints
from svmq.core.data.distributions import positions_of
from svmq.core.data.encoded import Encoded
from svmq.core.data.examples import Examples, output_classes
from svmq.core.data.features import CategoryFeature, Encoder, NumberFeature
from svmq.core.data.sampling import sample_by_class
from svmq.core.data.table import Categories, Numbers, SparseRows, Table
from svmq.core.data.weights import WeightTotals
from svmq.core.evidence.regression import Design, Regression
from svmq.core.parts.tables.bins import CODE, Cuts
from svmq.core.records import Finite, Record

# Past this many rows x columns x outputs the fit takes a sample, so that it always fits in one task.
MAX_WORK = 50_000_000
# A sample is enough to choose the penalties, which takes many more passes than the fit.
TUNING_ROWS, MAX_TUNING_WORK = 6_000, 5_000_000
FEWEST_BINS, MOST_BINS = 5, 20
ROWS_PER_BIN = 30  # Counted in rows of the rarest class.
MOST_KNOTS = 40
# An outlier counts as if it were this many standard deviations from the mean.
FURTHEST_VALUE = 5.0
MANY_LEVELS = 30


class _Group(IntEnum):
    """The coefficients of one group share their penalty."""

    RANKS = 0
    STANDARDISED = 1
    RANGES = 2
    GAPS_AND_SPECIAL_VALUES = 3
    FEW_LEVELS = 4
    MANY_LEVELS = 5
    SPARSE = 6


# The initial prior variance of each `_Group`. Categories and missing values may have large effects, whereas a
# numeric bin only corrects the linear terms.
_FIRST_VARIANCES = np.array([0.03, 0.03, 0.03, 0.3, 0.1, 0.1, 0.03])


class Logistic(Record):
    """The fitted baseline.

    Each numeric column is binned by its `cuts` and one-hot encoded. `linear` adds its rank and its
    standardised value as linear terms.

    `coefs` has a row for each output: its intercept, then a weight for each encoded column. A model of format
    1 standardises its numbers in the `encoder`, and one of format 2 has only their bins.
    """

    cuts: dict[str, Cuts] = Field(default_factory=dict)
    linear: tuple[NumberFeature, ...] = ()
    # For each sparse block, these are the indices that held a value. Only those are encoded.
    present: dict[str, tuple[int, ...]] = Field(default_factory=dict)
    encoder: Encoder
    coefs: tuple[tuple[Finite, ...], ...]

    @classmethod
    def fit(cls, examples: Examples, special: Mapping[str, Sequence[float]]) -> Self:
        outputs, truth, weights = output_classes(examples.labels), examples.truth, examples.weights
        sizes = np.bincount(truth)
        bins = int(np.clip(sizes.min() // ROWS_PER_BIN, FEWEST_BINS, MOST_BINS))
        numbers = {name: each for name, each in examples.table.items() if isinstance(each, Numbers)}
        cuts = {
            name: Cuts.fit(column.values, weights, special.get(name, ()), bins, len(column.words))
            for name, column in numbers.items()
        }
        linear = [
            form
            for name, column in numbers.items()
            for form in _linear_forms(name, column, weights, cuts[name].special)
        ]
        present = {
            name: np.unique(column.indices).tolist()
            for name, column in examples.table.items()
            if isinstance(column, SparseRows)
        }
        encoder = Encoder.fit(_binned(examples.table, cuts, present), weights, "standard")
        model = cls(cuts=cuts, linear=linear, present=present, encoder=encoder, coefs=())
        encoded = model._encode(examples.table)
        weights = weights * WeightTotals.of(truth != sizes.argmax(), weights, 2).worth_of_a_weight
        work = Design(encoded).values * len(outputs) / len(encoded)
        # Downsampling a class shifts only the intercept, so the tuning sample needs no reweighting.
        rows, _ = sample_by_class(truth, int(min(TUNING_ROWS, MAX_TUNING_WORK / work)))
        tuning = Regression(design := Design(encoded.take(rows)), truth[rows], weights[rows], outputs)
        variances = tuning.choose_variances(model._groups(design.width), _FIRST_VARIANCES)
        rows, factors = sample_by_class(truth, int(MAX_WORK / work))
        coefs = Regression(Design(encoded.take(rows)), truth[rows], weights[rows] * factors, outputs).fit(
            variances
        )
        return model.model_copy(update={"coefs": tuple(map(tuple, coefs.tolist()))})

    def margins(self, table: Table) -> Floats:
        """Give the log odds, shaped like an SVM's margins."""
        coefs = np.array(self.coefs)
        return Design(self._encode(table), coefs.shape[1]).times(coefs)

    def _encode(self, table: Table) -> Encoded:
        encoded = self.encoder.encode(_binned(table, self.cuts, self.present))
        slopes = (
            form.encode(cast(Numbers, table[form.name]).values).clip(-FURTHEST_VALUE, FURTHEST_VALUE)
            for form in self.linear
        )
        return replace(encoded, numbers=np.column_stack([encoded.numbers, *slopes]))

    def _groups(self, width: int) -> Ints:
        """Give the group of each column of the design, apart from the intercept's."""
        groups = [_Group.RANKS if form.knots else _Group.STANDARDISED for form in self.linear]
        for feature in self.encoder.features:
            if not isinstance(feature, CategoryFeature):
                continue
            if cuts := self.cuts.get(feature.name):
                # The bins are in order, so the ranges come first.
                ranges = sum(int(name) < cuts.shape.ordered for name in feature.names)
                groups += [_Group.RANGES] * ranges
                groups += [_Group.GAPS_AND_SPECIAL_VALUES] * (feature.unseen_code + 1 - ranges)
            else:
                levels = _Group.MANY_LEVELS if len(feature.names) > MANY_LEVELS else _Group.FEW_LEVELS
                groups += [levels] * (feature.unseen_code + 1)
        return np.array(groups + [_Group.SPARSE] * (width - 1 - len(groups)))


def _linear_forms(
    name: str, column: Numbers, weights: Floats, special: tuple[float, ...]
) -> tuple[NumberFeature, NumberFeature]:
    """Give the number as a rank and as a standardised value. Few knots keep the model's file small."""
    amounts = Numbers(column.without(special).values)
    ranked, standardised = (
        NumberFeature.fit(name, amounts, weights, scale).model_copy(update={"special": special})
        for scale in ("rank", "standard")
    )
    if len(ranked.knots) > MOST_KNOTS:
        knots, ranks = np.array([ranked.knots, ranked.ranks])
        kept = np.unique(positions_of(np.linspace(0, 1, MOST_KNOTS), ranks))
        thinned = {"knots": tuple(knots[kept].tolist()), "ranks": tuple(ranks[kept].tolist())}
        ranked = ranked.model_copy(update=thinned)
    return ranked, standardised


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
        each.find(values, bins := np.empty(len(values), CODE))
        binned[name] = Categories(bins, tuple(map(str, range(each.shape.size))))
    return binned
