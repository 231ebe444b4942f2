"""Exact Shapley values for the RBF and Laplacian kernels, which are products of one factor for each column.

Let u_ik be the factor between the row and support vector i in column k, and v_ik its mean over the
background. With the columns in a set S taken from the row and the others drawn independently, the expected
margin is  bias + sum_i c_i prod_{k in S} u_ik prod_{k not in S} v_ik.  Shapley's weight for a set of s among
the d - 1 other columns is the integral of t^s (1 - t)^(d - 1 - s) over [0, 1], so the sum over sets folds to

    phi_j = sum_i c_i (u_ij - v_ij) * integral over [0, 1] of prod_{k != j} (v_ik + t (u_ik - v_ik)) dt

The integrand is a polynomial in t. `quadrature.py` says how many nodes it needs.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.compute.lanes import LANES, padded
from svmq.core.compute.memory import aligned
from svmq.core.compute.threads import share_out
from svmq.core.data.encoded import Encoded
from svmq.core.parts.kernel.compute.vectors import typical_row
from svmq.core.parts.kernel.expansion import Expansion
from svmq.core.parts.kernel.reasons.background import Background
from svmq.core.parts.kernel.reasons.columns import ByColumn, Columns
from svmq.core.parts.kernel.reasons.integrals import (
    CATEGORY,
    NUMBER,
    SCRATCH_VECTORS,
    Factors,
    SupportTiles,
    add_values,
    average_factors,
)
from svmq.core.parts.kernel.reasons.quadrature import Rules

_QUADRATURE_ERROR = 1e-6
_FLOAT32_ERROR = 5e-6
_PROBED_ROWS = 32
_WORK_PER_CELL = 32


class _Output(NamedTuple):
    """One output's own support vectors, in the precision that is enough for it."""

    tiles: SupportTiles
    rules: Rules
    base_value: float


class Radial:
    def __init__(self, columns: Columns, expansion: Expansion, background: Background) -> None:
        self._columns, self._expansion = columns, expansion
        self._background = background.with_zeros(columns.count)
        self._outputs: dict[int, _Output] = {}
        kinds = np.full(columns.count, NUMBER)
        kinds[columns.categories] = CATEGORY
        kinds[columns.flagged] = columns.count + np.arange(len(columns.flagged))
        # Unequal categories differ in two indicators.
        gamma, squared = expansion.kernel.gamma, expansion.kernel.name == "rbf"
        self._factors = Factors(kinds, squared, math.exp(-2 * gamma))
        self._unit = math.sqrt(gamma / math.log(2)) if squared else gamma / math.log(2)
        self._scales = np.where(kinds == CATEGORY, 1, self._unit)
        most_vectors = int(np.count_nonzero(expansion.coefs, axis=0).max())
        self.work_per_row = _WORK_PER_CELL * most_vectors * columns.count + 1

    def base_values(self) -> Floats:
        return np.array([self._output(output).base_value for output in range(len(self._expansion.biases))])

    def contributions(self, encoded: Encoded, outputs: Ints, threads: int) -> Floats:
        rows = self._coordinates(self._columns.cells(encoded))
        out = np.empty((len(encoded), self._columns.count))
        for output in np.unique(outputs).tolist():
            chosen = outputs == output
            out[chosen] = self._values(self._output(output), rows[chosen], threads)
        return out

    def _values(self, output: _Output, rows: Array, threads: int = 1) -> Floats:
        rows = np.ascontiguousarray(rows, output.tiles.coefs.dtype)
        out = np.zeros((len(rows), self._columns.count))

        def run(first: int, last: int) -> None:
            scratch = aligned((self._columns.count, SCRATCH_VECTORS, LANES), rows.dtype)
            add_values(self._factors, output.tiles, output.rules, rows[first:last], scratch, out[first:last])

        share_out(run, len(rows), self.work_per_row, threads)
        return out

    @cached_property
    def _centre(self) -> Floats:
        """This is subtracted from every row, so that a large offset does not use up float32's digits."""
        support = self._expansion.support
        sample = support.take(np.arange(0, len(support), len(support) // 256 + 1))
        return typical_row(self._columns.cells(sample).values)

    def _coordinates(self, cells: ByColumn) -> Floats:
        """Return the columns' values and then the missing indicators, in the units of `Factors`."""
        flags = cells.flags[:, self._columns.flagged] * self._unit
        return np.hstack([(cells.values - self._centre) * self._scales, flags])

    def _output(self, output: int) -> _Output:
        if output not in self._outputs:
            tiles = self._pack(self._expansion.coefs[:, output])
            total = max(1.0, float(np.abs(tiles.coefs).sum()))
            rules = Rules.for_columns(self._columns.count, _QUADRATURE_ERROR / total)
            base_value = float(
                (tiles.coefs * tiles.means.prod(axis=1)).sum() + self._expansion.biases[output]
            )
            self._outputs[output] = self._in_float32_if_accurate(_Output(tiles, rules, base_value))
        return self._outputs[output]

    def _pack(self, coefs: Floats) -> SupportTiles:
        members, columns = np.flatnonzero(coefs), self._columns
        count, double = padded(len(members)) // LANES, np.dtype(np.float64)
        tiles = SupportTiles(
            aligned((count, columns.count + len(columns.flagged), LANES), double),
            aligned((count, columns.count, LANES), double),
            np.pad(coefs[members], (0, count * LANES - len(members))).reshape(count, LANES),
        )
        # Spare vector lanes repeat real rows, with no weight. Few tiles are copied at once, to save memory.
        lanes = np.resize(members, (count, LANES))
        for first in range(0, count, 64):
            part = lanes[first : first + 64]
            rows = self._coordinates(columns.cells(self._expansion.support.take(part.ravel())))
            tiles.coordinates[first : first + 64] = rows.reshape(len(part), LANES, -1).transpose(0, 2, 1)
        for k in range(columns.count):
            atoms = self._background.of_column(k)
            values = (atoms.values - self._centre[k]) * self._scales[k]
            table = np.column_stack([values, atoms.flags * self._unit, atoms.shares])
            average_factors(self._factors, tiles, k, table)
        return tiles

    def _in_float32_if_accurate(self, double: _Output) -> _Output:
        """Switch to float32, which is twice as quick, if it agrees with float64 on some support vectors."""
        tiles = SupportTiles(*(aligned(array.shape, np.dtype(np.float32)) for array in double.tiles))
        tiles.coordinates[:], tiles.means[:] = double.tiles.coordinates, double.tiles.means
        tiles.coefs[:] = _dithered(double.tiles.coefs)
        if not np.isfinite(tiles.coordinates).all():
            return double
        single = _Output(tiles, double.rules.astype(np.float32), double.base_value)
        count = tiles.coefs.size
        probed = np.arange(0, count, count // _PROBED_ROWS + 1)
        rows = double.tiles.coordinates[probed // LANES, :, probed % LANES]
        errors = np.abs(self._values(single, rows) - self._values(double, rows))
        return single if errors.max(initial=0) < _FLOAT32_ERROR else double


def _dithered(coefs: Floats) -> Floats:
    """Dither each coefficient by up to half a float32 step, so that equal ones do not all round one way."""
    steps = np.spacing(np.abs(coefs).astype(np.float32)) * (coefs != 0)
    offsets = np.arange(coefs.size).reshape(coefs.shape) * (math.sqrt(5) - 1) / 2 % 1 - 0.5
    return np.asarray(coefs + steps * offsets)
