"""A regression's link as results show it. core/targets/link.py applies it, and needs NumPy for that."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from svmq.core.records import Record
from svmq.core.specs.loss import LinkName

# A target must be smaller than this and vary by more than its inverse, so that squares stay finite.
LARGEST_TARGET = 1e100

Amount = Annotated[float, Field(ge=-10 * LARGEST_TARGET, le=10 * LARGEST_TARGET)]


class LinkTerms(Record):
    """A prediction is `centre + unit * f(margin)`, kept between `lowest` and `highest`.

    f is the inverse of the link with this `name`. `mean` is that of the training rows' targets.
    """

    name: LinkName
    centre: Amount = 0.0
    unit: Annotated[float, Field(ge=LARGEST_TARGET**-2, le=10 * LARGEST_TARGET)] = 1.0
    mean: Amount
    lowest: Amount | None = None
    highest: Amount | None = None

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.lowest is not None and self.highest is not None and self.lowest > self.highest:
            raise ValueError("The lowest prediction cannot be above the highest")
        return self
