"""What a fit's tables are to predict: one class against the rest, or a number.

A *response* gives the rows their targets, their weights and their loss. It keeps nothing from step to step,
so a fit that was paused goes on as it would have.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmq.core.arrays import Array, Floats, Mask
from svmq.core.data.sampling import Sample, sample_by_class
from svmq.core.data.weights import WeightTotals
from svmq.core.parts.tables.draft import Draft
from svmq.core.parts.tables.fitted_rows import FittedRows
from svmq.core.parts.tables.losses import Block, ClassLoss
from svmq.core.parts.tables.noise import Excess, Noise
from svmq.core.parts.tables.objective import AllRows, Rows
from svmq.core.specs.loss import TableLoss
from svmq.core.targets.link import Link

SAMPLED_ROWS = 100_000
SAMPLED_VALUES = 20_000_000
# The sample needs only this many majority-class rows for each minority-class row, as more add little.
COMMON_PER_RARE = 8
FEWEST_SAMPLED_ROWS = 30_000
_BLOCKS_AT_ONCE = 32


@dataclass(frozen=True)
class Response(ABC):
    """In each method, `worth` is how many independent rows one unit of weight stands for."""

    rows: FittedRows

    # The columns' own tables are learned this many times before any others.
    first_rounds = 1

    @property
    @abstractmethod
    def worth_of_a_weight(self) -> float: ...

    @property
    @abstractmethod
    def mean_margin(self) -> float:
        """Give the margin of a model that knows no column. The fitted bias is measured from it."""

    @abstractmethod
    def sampled(self, draft: Draft, worth: float, for_all: bool = False) -> Rows:
        """Return a sample whose codes are its columns' bins, weighted to stand `for_all` the rows or not."""

    @abstractmethod
    def all_rows(self, draft: Draft, worth: float) -> AllRows:
        """Return all the rows, on the draft's axes."""

    def worth_of_a_row(self, draft: Draft, worth: float) -> float:
        """Return the factor that discounts rows whose errors agree within a group (Kish's design effect)."""
        groups, rows = self.rows.groups, self.all_rows(draft, worth)
        assert groups is not None
        together, apart = np.zeros(int(groups.max()) + 1), 0.0
        for first in rows.blocks[::_BLOCKS_AT_ONCE]:
            blocks = rows.blocks[first : first + _BLOCKS_AT_ONCE]
            slopes, _ = rows.derivatives(draft.space, draft.coefs, blocks)
            np.add.at(together, np.concatenate([groups[self.rows.rows_of(at)] for at in blocks]), slopes)
            apart += float(slopes @ slopes)
        return min(1.0, apart / max(float(together @ together), 1e-300))

    @abstractmethod
    def _draw(self, most: int) -> Sample: ...

    @cached_property
    def _sample(self) -> Sample:
        return self._draw(min(SAMPLED_ROWS, SAMPLED_VALUES // len(self.rows.shapes)))

    @cached_property
    def _sampled_bins(self) -> Array:
        return self.rows.binned.take(self._sample.rows)

    def _sampled_weights(self, for_all: bool) -> Floats:
        return self.rows.weights_of(self._sample.rows) * (self._sample.factors if for_all else 1.0)


@dataclass(frozen=True)
class OneClass(Response):
    """The class `label` against the rest. Its margins are about the log odds."""

    label: int
    loss: TableLoss

    @property
    def worth_of_a_weight(self) -> float:
        return self._totals.worth_of_a_weight

    @property
    def mean_margin(self) -> float:
        return self._totals.log_odds

    def sampled(self, draft: Draft, worth: float, for_all: bool = False) -> Rows:
        """Undersampling one class shifts the log odds by a constant, which the offset absorbs."""
        positive, weights = self.rows.truth[self._sample.rows] == self.label, self._sampled_weights(for_all)
        offset, by_class = self._balance(WeightTotals.of(positive, weights, 2), worth)
        loss = ClassLoss(self.loss == "squared")
        return Rows(loss, offset, self.rows.crew, self._sampled_bins, *_signed(positive, weights, by_class))

    def all_rows(self, draft: Draft, worth: float) -> AllRows:
        fitted, totals, scheme = self.rows, self._totals, draft.space.scheme
        offset, by_class = self._balance(totals, worth)

        def make(block: int) -> Block:
            rows = fitted.rows_of(block)
            signs, weights = _signed(fitted.truth[rows] == self.label, fitted.weights_of(rows), by_class)
            return Block(fitted.binned.codes(scheme, rows), 0, signs, weights)

        sizes = len(fitted.blocks), int(totals.counts.sum()), float(totals.sums @ by_class)
        return AllRows(ClassLoss(self.loss == "squared"), offset, fitted.crew, make, *sizes)

    @cached_property
    def _totals(self) -> WeightTotals:
        return self.rows.totals.against_the_rest(self.label)

    def _draw(self, most: int) -> Sample:
        enough = max(FEWEST_SAMPLED_ROWS, (1 + COMMON_PER_RARE) * int(self._totals.counts.min()))
        positive = (self.rows.truth == self.label).view(np.uint8)
        return sample_by_class(positive, min(enough, most), among=self.rows.used)

    def _balance(self, totals: WeightTotals, worth: float) -> tuple[float, Floats]:
        """Return the offset of the margins, and the factor of each class's weights."""
        if self.loss == "logistic":
            return totals.log_odds, np.full(2, worth)
        # With the classes balanced like this, the loss has the logistic's curvature, which the marginal
        # likelihood assumes.
        return 0.0, 2 * worth / (1 + np.exp([-totals.log_odds, totals.log_odds]))


def _signed(positive: Mask, weights: Floats, by_class: Floats) -> tuple[Array, Floats]:
    """Return the labels as 1 and -1, and the weights times their classes' factors."""
    factors = by_class[0] if by_class[0] == by_class[1] else by_class.take(positive.view(np.uint8))
    return positive.view(np.int8) * np.int8(2) - np.int8(1), weights * factors


@dataclass(frozen=True)
class OneNumber(Response):
    """`numbers` has the target of each of the job's rows. Its noise is measured around the latest draft."""

    numbers: Floats
    link: Link

    # The first round knows nothing of the noise, and takes all of the target's variance for it.
    first_rounds = 2

    @property
    def worth_of_a_weight(self) -> float:
        return self.rows.totals.worth_of_a_weight

    @cached_property
    def mean_margin(self) -> float:
        def of_block(block: int) -> float:
            rows = self.rows.rows_of(block)
            return float((self.link.targets(self.numbers[rows]) * self.rows.weights_of(rows)).sum())

        total = math.fsum(self.rows.crew.map(of_block, self.rows.blocks))
        return self.link.family.margin_of(total / self.rows.totals.sums.sum())

    def sampled(self, draft: Draft, worth: float, for_all: bool = False) -> Rows:
        noise, own = self._noise(draft, worth)
        block = own._replace(weights=worth * self._sampled_weights(for_all))
        _, _, targets, weights = noise.temper(block, noise.excess(block).loading)
        return Rows(noise.loss, self.mean_margin, self.rows.crew, self._sampled_bins, targets, weights)

    def all_rows(self, draft: Draft, worth: float) -> AllRows:
        fitted, (noise, _) = self.rows, self._noise(draft, worth)

        def read(block: int) -> Block:
            rows = fitted.rows_of(block)
            codes, targets = (
                fitted.binned.codes(draft.space.scheme, rows),
                self.link.targets(self.numbers[rows]),
            )
            return Block(codes, 0, targets, worth * fitted.weights_of(rows))

        excesses = fitted.crew.map(lambda block: noise.excess(read(block)), fitted.blocks)
        loading = Excess(*map(math.fsum, zip(*excesses, strict=True))).loading

        def make(block: int) -> Block:
            return noise.temper(read(block), loading)

        least = math.fsum(fitted.crew.map(lambda block: noise.least_loss(make(block)), fitted.blocks))
        sizes = len(fitted.blocks), int(fitted.totals.counts.sum()), worth * float(fitted.totals.sums.sum())
        return AllRows(noise.loss, self.mean_margin, fitted.crew, make, *sizes, least)

    def _draw(self, most: int) -> Sample:
        return sample_by_class(self.rows.truth, most, among=self.rows.used)

    @cached_property
    def _largest(self) -> float:
        ends = (
            np.min(self.numbers, where=self.rows.used, initial=np.inf),
            np.max(self.numbers, where=self.rows.used, initial=-np.inf),
        )
        return float(np.abs(self.link.targets(np.array(ends))).max())

    def _noise(self, draft: Draft, worth: float) -> tuple[Noise, Block]:
        """Measure the noise on the sample, and give that sample on the draft's axes."""
        codes = draft.space.scheme.codes(self._sampled_bins)
        targets = self.link.targets(self.numbers[self._sample.rows])
        block = Block(codes, 0, targets, worth * self._sampled_weights(for_all=False))
        rows = worth * float(self.rows.totals.sums.sum())
        return Noise.around(
            draft, self.link, self.mean_margin, block, self._largest, rows, self.rows.crew
        ), block
