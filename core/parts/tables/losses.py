"""The losses of lookup tables, each of which is measured on one block of rows at a time."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.compute.lanes import padded
from svmq.core.parts.tables import loops
from svmq.core.targets.families import Family


class Block(NamedTuple):
    """Some rows, whose `codes` begin at column `first`. The `targets` of classes are 1 and -1."""

    codes: Array
    first: int
    targets: Array
    weights: Floats


class Lookups(NamedTuple):
    """A model's tables, and the `offset` from which every margin starts."""

    where: loops.Addresses
    values: Floats
    offset: float

    def margins(self, block: Block) -> Floats:
        out = np.full(len(block.targets), self.offset)
        loops.add_lookups(self.where, block.codes, block.first, self.values, loops.new_places(), out)
        return out


class RowLoss(Protocol):
    def steepest(self, model: Lookups) -> float:
        """Bound the slope of the loss of a row whose weight is 1."""

    def add(self, model: Lookups, block: Block, scale: float, scratch: loops.Scratch, out: Ints) -> float:
        """Return the block's weighted loss, and add each row's slope times `scale` to its bins."""

    def derivatives(self, model: Lookups, block: Block) -> tuple[Floats, Floats]:
        """Return the first and second derivatives of each row's weighted loss in its margin."""


@dataclass(frozen=True)
class ClassLoss:
    """The logistic loss, or the `squared` hinge."""

    squared: bool

    def steepest(self, model: Lookups) -> float:
        return float(1 + len(model.where.axes) * np.abs(model.values).max()) if self.squared else 1

    def add(self, model: Lookups, block: Block, scale: float, scratch: loops.Scratch, out: Ints) -> float:
        return loops.add_loss(loops.Margins(*model, self.squared), *block, scale, scratch, out)

    def derivatives(self, model: Lookups, block: Block) -> tuple[Floats, Floats]:
        codes, first, signs, weights = block
        margins, (losses, pulls) = loops.Margins(*model, self.squared), np.empty((2, padded(len(signs))))
        loops.find_pulls(margins, codes, first, signs, loops.new_places(), losses, pulls)
        pulls = pulls[: len(signs)]
        return -pulls * signs * weights, weights * ((pulls > 0) / 4 if self.squared else pulls * (1 - pulls))


@dataclass(frozen=True)
class NumberLoss:
    """A family's loss, divided by the `dispersion` so that it is in units of log likelihood.

    No target is further from zero than `reach`. Where a mean is, the loss goes on in a straight line, which
    bounds its slope.
    """

    family: Family
    dispersion: float
    reach: float

    def steepest(self, model: Lookups) -> float:
        return 2 * self.reach / self.dispersion

    def add(self, model: Lookups, block: Block, scale: float, scratch: loops.Scratch, out: Ints) -> float:
        margins, weights = model.margins(block), block.weights / self.dispersion
        bounded = self._bounded(margins)
        slopes = self.family.means(bounded) - block.targets
        amounts = (slopes * weights * scale).astype(np.int64)
        loops.add_histograms(model.where, block.codes, block.first, amounts, scratch.places, out)
        losses = self.family.losses(bounded, block.targets) + slopes * (margins - bounded)
        return float((losses * weights).sum())

    def derivatives(self, model: Lookups, block: Block) -> tuple[Floats, Floats]:
        means, weights = (
            self.family.means(self._bounded(model.margins(block))),
            block.weights / self.dispersion,
        )
        return (means - block.targets) * weights, self.family.variances(means) * weights

    def _bounded(self, margins: Floats) -> Floats:
        return margins.clip(self.family.margin_of(-self.reach), self.family.margin_of(self.reach))
