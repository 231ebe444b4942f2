"""What can be chosen about a blend's Laplacian part, and the values that are tried."""

from typing import Literal

from svmq.core.parts.kernel.settings import SmoSettings
from svmq.core.records import Json
from svmq.core.specs.description import PartDescription

# These map a multiple of the data's default gamma to the values of C to try with it. Training uses TRIED, and
# a search uses SEARCHED.
TRIED = {1.0: (0.25,), 3.0: (0.25, 2.0), 7.0: (2.0,)}
SEARCHED = dict.fromkeys((0.5, 1.0, 3.0, 7.0, 14.0), (0.0625, 0.25, 2.0))
# The part sees no more rows than this, however many there are.
MOST_ROWS_OF_TWO_CLASSES, MOST_ROWS_OF_MANY = 12_000, 20_000


class LaplacianSettings(SmoSettings):
    kind: Literal["laplacian"] = "laplacian"

    def describe(self) -> PartDescription:
        how = (
            "The Laplacian kernel scores a row by how near it lies to the training rows of each class, "
            "with distances that were learned from lookup tables."
        )
        return super().describe().model_copy(update={"name": "a Laplacian kernel", "how_it_works": how})

    def params(self) -> Json:
        return super().params() | {"geometry": "learned"}

    def params_in_a_blend(self) -> Json:
        return {"C": self.C, "gamma": self.gamma}
