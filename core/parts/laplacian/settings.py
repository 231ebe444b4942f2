"""What can be chosen about a blend's Laplacian part, and the values that are tried."""

from typing import Literal

from svmq.core.parts.kernel.settings import SmoSettings
from svmq.core.records import Json

# Each multiple of the data's own gamma has a path of C, for training and for a search.
TRIED = {1.0: (0.25,), 3.0: (0.25, 2.0), 7.0: (2.0,)}
SEARCHED = dict.fromkeys((0.5, 1.0, 3.0, 7.0, 14.0), (0.0625, 0.25, 2.0))
# The part sees no more rows than this, however many there are.
MOST_ROWS_OF_TWO_CLASSES, MOST_ROWS_OF_MANY = 12_000, 20_000


class LaplacianSettings(SmoSettings):
    kind: Literal["laplacian"] = "laplacian"

    def params(self) -> Json:
        return super().params() | {"geometry": "learned"}

    def params_in_a_blend(self) -> Json:
        return {"C": self.C, "gamma": self.gamma}
