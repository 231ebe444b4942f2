"""A regression's link, which turns the margins of any kind of part into predictions in the target's unit."""

import math

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.specs.link import LinkTerms
from svmq.core.targets.families import FAMILIES, Family

# Published numbers are rounded to about a ten-millionth of the unit.
_DIGITS = 7


class Link(LinkTerms):
    """Parts fit the `targets`, and so never see the target's own unit."""

    @property
    def family(self) -> Family:
        return FAMILIES[self.name]

    @property
    def decimals(self) -> int:
        """Say to how many decimals predictions are rounded. For a huge unit it is negative."""
        return _decimals_of(self.unit)

    @property
    def margin_unit(self) -> float:
        """Give the published size of a margin of 1. Only the identity's margins have the target's unit."""
        return self.unit if self.name == "identity" else 1.0

    @property
    def margin_decimals(self) -> int:
        return _decimals_of(self.margin_unit)

    @property
    def margin_offset(self) -> float:
        return self.centre + (math.log(self.unit) if self.name == "log" else 0.0)

    def targets(self, numbers: Floats) -> Floats:
        return (numbers - self.centre) / self.unit

    def predictions(self, margins: Floats) -> Floats:
        numbers = (self.centre + self.unit * self.family.means(margins)).round(self.decimals)
        low = -math.inf if self.lowest is None else self.lowest
        return np.asarray(numbers.clip(low, self.highest) + 0.0)

    def published(self, margins: Floats, offset: float = 0.0) -> Floats:
        """Put contributions, or with the `margin_offset` margins, in the terms that users are given.

        These are the target's own unit, the prediction's log odds, or the prediction's logarithm.
        """
        return np.asarray((offset + self.margin_unit * margins).round(self.margin_decimals) + 0.0)


def _decimals_of(unit: float) -> int:
    return _DIGITS - math.ceil(math.log10(unit))
