"""The baseline: a regularised logistic or linear regression that every model is compared with.

Analysts fit one on ranks, on standardised values or on bins, and which does best depends on the data. This
one gets each number in all three forms, and learns from its training rows how far to trust each form.
"""

from collections.abc import Collection, Mapping, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, Annotated, Self, cast

import numpy as np
from pydantic import Field

from svmq.core.arrays import Floats, Ints
from svmq.core.data.distributions import positions_of
from svmq.core.data.examples import Examples, output_classes
from svmq.core.data.features import CategoryFeature, Encoder, NumberFeature
from svmq.core.data.sampling import even_sample, sample_by_class
from svmq.core.data.table import Categories, Numbers, SparseRows, Table, take_rows
from svmq.core.data.weights import WeightTotals
from svmq.core.parts.tables.bins import CODE, Cuts
from svmq.core.records import OMITTED, Finite, Record
from svmq.core.targets.link import Link

if TYPE_CHECKING:
    from svmq.core.evidence.design import Design

# Past this many rows x columns x outputs the fit takes a sample, so that it always fits in one task.
MAX_WORK = 50_000_000
# A sample is enough to choose the penalties, which takes many more passes than the fit.
TUNING_ROWS, MAX_TUNING_WORK = 6_000, 5_000_000
ROWS_FOR_NUMBERS = 30_000  # These are enough to place a number's few bins and knots.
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


class Baseline(Record):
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
    link: Annotated[Link | None, OMITTED] = None  # Only the baseline of a number has one.

    @classmethod
    def prepare(
        cls, examples: Examples, special: Mapping[str, Sequence[float]], link: Link | None = None
    ) -> Self:
        """Choose the preprocessing alone. Of the labels, only the size of the rarest class plays a part."""
        weights, table = examples.weights, examples.table
        bins = int(np.clip(np.bincount(examples.truth).min() // ROWS_PER_BIN, FEWEST_BINS, MOST_BINS))
        drawn = even_sample(len(examples), ROWS_FOR_NUMBERS)
        numbers = {name: each.take(drawn) for name, each in table.items() if isinstance(each, Numbers)}
        cuts = {
            name: Cuts.fit(column.values, weights[drawn], special.get(name, ()), bins, len(column.words))
            for name, column in numbers.items()
        }
        linear = [
            form
            for name, column in numbers.items()
            for form in _linear_forms(name, column, weights[drawn], cuts[name].special)
        ]
        present = {
            name: np.unique(column.indices).tolist()
            for name, column in table.items()
            if isinstance(column, SparseRows)
        }
        encoder = Encoder.fit(_binned(table, cuts, present), weights, "standard")
        return cls(cuts=cuts, linear=linear, present=present, encoder=encoder, coefs=(), link=link)

    def keeping(self, names: Collection[str]) -> Self:
        """Return the preprocessing of those columns alone."""
        features = [each for each in self.encoder.features if each.name in names]
        return self.model_copy(
            update={
                "cuts": {name: cuts for name, cuts in self.cuts.items() if name in names},
                "linear": tuple(form for form in self.linear if form.name in names),
                "encoder": Encoder(scale=self.encoder.scale, features=features),
            }
        )

    def fit(self, examples: Examples) -> Self:
        """Return this model with the penalties and coefficients that suit these rows."""
        from svmq.core.evidence.regression import LeastSquares, Regression

        outputs, truth = output_classes(examples.labels), examples.truth
        rare = truth != np.bincount(truth).argmax()
        totals = WeightTotals.of(rare, examples.weights, 1 if self.link else 2)
        weights, whole = examples.weights * totals.worth_of_a_weight, self._design(examples.table)

        def on_sample(rows: Ints, factors: Floats | float) -> Regression:
            design = whole if len(rows) == len(truth) else self._design(take_rows(examples.table, rows))
            if self.link and examples.numbers is not None:
                return LeastSquares(
                    design, self.link.targets(examples.numbers[rows]), weights[rows] * factors
                )
            return Regression(design, truth[rows], weights[rows] * factors, outputs)

        work = whole.values_per_row * len(outputs)
        # Downsampling a class shifts only the intercept, so the tuning sample needs no reweighting.
        tuning = on_sample(sample_by_class(truth, int(min(TUNING_ROWS, MAX_TUNING_WORK / work))).rows, 1.0)
        variances, moved = tuning.choose_variances(self._groups(whole.width), _FIRST_VARIANCES)
        coefs = on_sample(*sample_by_class(truth, int(MAX_WORK / work))).fit(
            variances / tuning.dispersion, moved
        )
        return self.model_copy(update={"coefs": tuple(map(tuple, coefs.tolist()))})

    def margins(self, table: Table) -> Floats:
        """Give the log odds, or the link's margins, shaped like an SVM's margins."""
        return self._design(table).times(np.array(self.coefs)).T

    def _design(self, table: Table) -> "Design":
        # Imported here so that listing or exporting a model does not load Numba.
        from svmq.core.evidence.design import Design

        slopes = [
            form.encode(cast(Numbers, table[form.name]).values).clip(-FURTHEST_VALUE, FURTHEST_VALUE)
            for form in self.linear
        ]
        return Design.of(self.encoder.encode(_binned(table, self.cuts, self.present)), slopes)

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
