"""Coarse forms of numbers, which stay the same when a file is saved with fewer digits."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from svmq.core.arrays import Floats
from svmq.core.data.sampling import even_sample
from svmq.core.records import Record

# Round up from this fraction instead of 0.5, where already rounded values often land. A value that was first
# rounded to one more digit then gets a different result once in 200 times, instead of once in 20.
_STEP_AT = 0.4447
_MEASURED_VALUES = 300
_USUAL_QUANTILE = 0.9
MOST_DECIMALS = 15
_POWERS_OF_TEN = 10.0 ** np.arange(-MOST_DECIMALS, 309.0)  # Looking one up is far quicker than computing it.


class Rounding(Record):
    """Rounds a number to `decimals` places or to `digits` significant digits, whichever keeps less of it."""

    decimals: Annotated[int, Field(ge=0, le=MOST_DECIMALS)]
    digits: Annotated[int, Field(ge=1, le=15)]

    def apply(self, values: Floats) -> Floats:
        sizes = np.abs(values)
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            powers = np.floor(np.log10(sizes))
            powers += 1 - self.digits + MOST_DECIMALS
            np.fmax(powers, MOST_DECIMALS - self.decimals, out=powers)
            steps = _POWERS_OF_TEN.take(powers.astype(np.int64), mode="clip")
            sizes /= steps
            sizes += 1
            sizes -= _STEP_AT
            np.floor(sizes, out=sizes)
            sizes *= steps
            return np.asarray(np.copysign(sizes, values, out=sizes))

    def is_as_coarse_as(self, other: Self) -> bool:
        return self.decimals <= other.decimals and self.digits <= other.digits


class Precision(Record):
    """A column's usual (90th percentile) and greatest precision, each as (significant digits, decimals)."""

    usual: tuple[int, int]
    most: tuple[int, int]

    @classmethod
    def of(cls, values: Floats) -> Self:
        known = values[np.isfinite(values)]
        written = [
            f"{abs(value):.14e}".split("e") for value in known[even_sample(len(known), _MEASURED_VALUES)]
        ]
        digits = np.array([len(mantissa.replace(".", "").rstrip("0")) for mantissa, _ in written] or [0])
        exponents = np.array([int(exponent) for _, exponent in written] or [0])
        counts = np.array([digits, np.maximum(digits - 1 - exponents, 0)])
        usual = np.quantile(counts, _USUAL_QUANTILE, axis=1, method="lower")
        return cls(usual=usual.tolist(), most=counts.max(axis=1).tolist())

    def differs_from(self, other: Self) -> bool:
        """Return whether either column's greatest precision is below the other's usual precision."""
        return bool(np.less([self.most, other.most], [other.usual, self.usual]).any())
