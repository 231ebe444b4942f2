"""The design matrix of a linear model, which is dense for numbers and sparse for everything else."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.compute.compiler import compiled
from svmq.core.data.encoded import Encoded


@dataclass(frozen=True)
class Design:
    """The columns are ones, the numbers, each category's indicators, and the sparse block, in that order.

    `dense` holds the ones and the numbers, shaped (columns, rows). Each of the `blocks` holds more columns,
    as the three arrays of a compressed sparse row matrix whose indices count from the first of all.
    """

    dense: Floats
    blocks: Sequence[tuple[Ints, Ints, Floats]]
    width: int

    @classmethod
    def of(cls, encoded: Encoded, more_numbers: Sequence[Floats] = ()) -> Self:
        dense = np.array([np.ones(len(encoded)), *encoded.numbers.T, *more_numbers])
        firsts = np.cumsum([len(dense), *encoded.levels], dtype=np.int32)
        places, width = (encoded.codes + firsts[:-1]).ravel(), int(firsts[-1])
        blocks: list[tuple[Ints, Ints, Floats]] = [
            (np.arange(len(encoded) + 1) * len(encoded.levels), places, np.broadcast_to(1.0, len(places)))
        ]
        if (rows := encoded.sparse) is not None:
            blocks.append((rows.indptr, rows.indices + width, rows.values))
            width += rows.width
        return cls(dense, blocks, width)

    @property
    def values_per_row(self) -> float:
        return len(self.dense) + sum(len(values) for _, _, values in self.blocks) / int(self.dense.shape[1])

    def times(self, coefs: Floats) -> Floats:
        """Return the margins, shaped (outputs, rows). A column that has no coefficient counts for nothing."""
        margins = np.asarray(coefs[:, : len(self.dense)] @ self.dense)
        for block in self.blocks:
            _add_products(*block, coefs, margins)
        return margins

    def transposed_times(self, amounts: Floats, squared: bool = False) -> Floats:
        """Return `amounts` @ X, shaped (outputs, columns). With `squared`, use X**2."""
        out = np.zeros((len(amounts), self.width))
        out[:, : len(self.dense)] = amounts @ (self.dense**2 if squared else self.dense).T
        for block in self.blocks:
            _add_transposed(*block, amounts, squared, out)
        return out

    def take(self, columns: Ints, rows: Ints, scales: Array) -> Array:
        """Return the sorted `columns` at some rows, times the rows' `scales`, shaped (columns, rows)."""
        out, dense = np.zeros((len(columns), len(rows)), np.float32), columns[columns < len(self.dense)]
        out[: len(dense)] = self.dense.take(rows, axis=1)[dense] * scales
        place_of = np.full(self.width, -1)
        place_of[columns] = np.arange(len(columns))
        for block in self.blocks:
            _spread(*block, place_of, rows, scales, out)
        return out


@compiled
def _add_products(starts: Ints, indices: Ints, values: Floats, coefs: Floats, out: Floats) -> None:
    for output in range(len(out)):
        its = coefs[output]
        for row in range(out.shape[1]):
            total = 0.0
            for k in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                if indices[k] < len(its):
                    total += its[np.uint64(indices[k])] * values[k]
            out[output, row] += total


@compiled
def _add_transposed(
    starts: Ints, indices: Ints, values: Floats, amounts: Floats, squared: bool, out: Floats
) -> None:
    for output in range(len(out)):
        its = out[output]
        for row in range(amounts.shape[1]):
            amount = amounts[output, row]
            for k in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                value = values[k]
                its[np.uint64(indices[k])] += amount * (value * value if squared else value)


@compiled
def _spread(
    starts: Ints, indices: Ints, values: Floats, place_of: Ints, rows: Ints, scales: Array, out: Array
) -> None:
    for at in range(len(rows)):
        for k in range(starts[rows[at]], starts[rows[at] + 1]):
            place = place_of[indices[k]]
            if place >= 0:
                out[place, at] = values[k] * scales[at]
