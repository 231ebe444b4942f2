"""One region's SVM: its margins, and each column's contribution to them.

The kernel between a row and support vector i is K_i = 2^-D_i, where D_i sums a distance d_ik for each column.
Let 2^-m_ik be the mean of 2^-d_ik over the background, M_i the sum of the m_ik, and V_i = 2^-M_i. With the
columns drawn independently, the mean margin is then  bias + sum_i c_i V_i.  Column k contributes

    phi_k = sum_i c_i (m_ik - d_ik) (K_i - V_i) / (M_i - D_i)

and these sum to the margin less its mean. They are the Aumann-Shapley values along the straight line from m
to d, which are close to the Shapley values and take one more pass over the support vectors.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.compute.lanes import LANES, padded
from svmq.core.compute.memory import aligned
from svmq.core.parts.laplacian.geometry import MISMATCH, MOST_STEPS, Geometry
from svmq.core.parts.laplacian.loops import (
    AT_ONCE,
    Coordinates,
    Expected,
    Scratch,
    Support,
    share_kernels,
    sum_kernels,
)

_SINGLE, _WHOLE = np.dtype(np.float32), np.dtype(np.uint16)


def list_coordinates(geometry: Geometry, gamma: float) -> Coordinates:
    step = geometry.step()
    numbers = [(at, np.rint(each / step - each.min() / step)) for at, each in geometry.numbers]
    codes = [(at, np.arange(geometry.shapes[at].size)) for at in geometry.categories]
    columns, values = zip(*numbers, *codes, strict=True)
    starts, flat = np.cumsum([0, *map(len, values)]), np.concatenate(values).astype(_WHOLE)
    mismatch = min(round(MISMATCH / step), MOST_STEPS)
    return Coordinates(np.array(columns), starts, flat, len(numbers), mismatch, step * gamma / math.log(2))


@dataclass(frozen=True)
class RegionSvm:
    """The support vectors' `bins` are shaped (columns, vectors), and `coefs` (vectors, outputs).

    The methods take the rows `bins[:, rows]` of some other bins.
    """

    coordinates: Coordinates
    bins: Array
    coefs: Floats
    biases: Floats

    def margins(self, bins: Array, rows: Ints) -> Floats:
        out = np.empty((len(rows), len(self.biases)))
        sum_kernels(self.coordinates, self.support, bins, rows, self.scratch(), out)
        return out + self.biases

    @cached_property
    def support(self) -> Support:
        columns, starts, values, numbers, *_ = self.coordinates
        coordinates = values[starts[:-1, None] + self.bins[columns]]
        totals = coordinates[:numbers].sum(axis=0, dtype=_WHOLE, keepdims=True)
        coefs = _tiled(self.coefs.T).transpose(1, 0, 2).copy()
        return Support(_tiled(coordinates, _WHOLE), _tiled(totals, _WHOLE)[:, 0], coefs)

    def scratch(self) -> Scratch:
        tiles, count, _ = self.support.coordinates.shape
        sizes = (count + 1, _WHOLE), (tiles, _WHOLE), (tiles, _SINGLE), (count + 1, _SINGLE)
        return Scratch(*(aligned((size, AT_ONCE, LANES), dtype) for size, dtype in sizes))


@dataclass(frozen=True)
class RegionReasons:
    """Explains a region's SVM. `exponents` has the m of each bin, by column, and `means` its mean margins."""

    svm: RegionSvm
    exponents: Sequence[Floats]
    means: Floats

    @classmethod
    def of(cls, svm: RegionSvm, exponents: Sequence[Floats]) -> Self:
        totals = sum(each.take(its) for each, its in zip(exponents, svm.bins, strict=True))
        return cls(svm, exponents, (svm.coefs.T * np.exp2(-np.asarray(totals))).sum(axis=1) + svm.biases)

    def contributions(self, bins: Array, rows: Ints, output: int) -> Floats:
        svm, sums, out = self.svm, np.empty(len(rows)), np.zeros((len(rows), len(bins)))
        share_kernels(
            svm.coordinates, svm.support, self._expected, output, bins, rows, svm.scratch(), sums, out
        )
        # What float32 has rounded away is shared out by size, so that the sum is exact.
        sizes = np.abs(out) + 1e-30
        left = sums + (svm.biases[output] - self.means[output]) - out.sum(axis=1)
        return np.asarray(out + sizes * (left / sizes.sum(axis=1))[:, None])

    @cached_property
    def _expected(self) -> Expected:
        coordinates = self.svm.coordinates
        exponents = np.zeros((len(coordinates.columns), len(self.svm.coefs)))
        # A number with gaps has two coordinates, and the first carries the whole column's exponent.
        for column, first in zip(*np.unique(coordinates.columns, return_index=True), strict=True):
            exponents[first] = self.exponents[column].take(self.svm.bins[column])
        return Expected(_tiled(exponents / coordinates.unit), _tiled(exponents.sum(axis=0)[None])[:, 0])


def _tiled(values: Array, dtype: np.dtype[np.generic] = _SINGLE) -> Array:
    """Rearrange (items, vectors) as (tiles, items, LANES). Spare lanes hold zeros."""
    items, count = values.shape
    whole = np.zeros((items, padded(max(count, 1))), dtype)
    with np.errstate(over="ignore"):
        whole[:, :count] = values
    out = aligned((whole.shape[1] // LANES, items, LANES), dtype)
    out[:] = whole.reshape(items, -1, LANES).transpose(1, 0, 2)
    return out
