"""Shapley values for a kernel SVM, by the method that suits its kernel: linear, radial or sampled."""

from functools import cached_property
from typing import Protocol

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.data.encoded import Encoded
from svmq.core.data.features import Encoder
from svmq.core.errors import TooLargeError
from svmq.core.parts.kernel.expansion import Expansion
from svmq.core.parts.kernel.reasons.background import Background
from svmq.core.parts.kernel.reasons.columns import Columns
from svmq.core.parts.kernel.reasons.linear import Linear
from svmq.core.parts.kernel.reasons.sampled import Sampled
from svmq.core.strongest import batches, strongest

MAX_COLUMNS = 2_000
MAX_SUPPORT_CELLS = 15_000_000
MAX_LINEAR_CELLS = 5_000_000


class _Method(Protocol):
    work_per_row: int

    def base_values(self) -> Floats: ...

    def contributions(self, encoded: Encoded, outputs: Ints, threads: int) -> Floats: ...


class Explainer:
    """Splits a row's margin, less a constant, among the user's columns.

    A row's values have the same bits in any batch and on any number of threads. `seed` matters only where
    `exact` is false. Raises TooLargeError, an InputError, for a model past the limits above.
    """

    def __init__(self, encoder: Encoder, expansion: Expansion, background: Background, seed: int) -> None:
        kernel = expansion.kernel
        self._expansion, self._background, self._seed = expansion, background, seed
        self._columns = Columns(
            encoder,
            sees_new_features=kernel.is_radial or not kernel.is_built_in,
            norm=1 if kernel.name == "laplacian" else 2,
        )
        self.exact = kernel.is_radial or kernel.name == "linear"
        _refuse_if_too_large(self._columns.count, expansion)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Return the column names. Sparse features go by index, and "124+" means all new ones from 124 on."""
        return self._columns.names()

    @property
    def work_per_row(self) -> int:
        """Explaining one row costs roughly this many multiply-adds."""
        return self._method.work_per_row

    @cached_property
    def base_values(self) -> Floats:
        """Return each output's base value, which is its mean margin over the background.

        A row's margin is the base value plus the row's contributions.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            return self._method.base_values()

    def contributions(self, encoded: Encoded, outputs: Ints, threads: int = 1) -> Floats:
        """Return each row's Shapley values for the output `outputs[row]`, shaped (rows, columns)."""
        out = np.empty((len(encoded), self._columns.count))
        with np.errstate(over="ignore", invalid="ignore"):
            for rows in batches(len(encoded), self._columns.count):
                out[rows] = self._method.contributions(encoded.take(rows), outputs[rows], threads)
        return out

    def top(
        self, encoded: Encoded, outputs: Ints, signs: Array, count: int = 5, threads: int = 1
    ) -> tuple[Ints, Floats]:
        """Return each row's `count` strongest columns and their contributions (see core/strongest.py)."""

        def contenders(rows: Ints) -> tuple[Ints, Floats]:
            some, their = encoded.take(rows), outputs[rows]
            if isinstance(self._method, Linear):
                chosen = self._method.contenders(some, their, count)
                return chosen, self._method.of_columns(some, their, chosen)
            return np.arange(self._columns.count), self._method.contributions(some, their, threads)

        return strongest(contenders, self._columns.count, signs, count)

    @cached_property
    def _method(self) -> _Method:
        arguments = (self._columns, self._expansion, self._background)
        if self._expansion.kernel.name == "linear":
            return Linear(*arguments)
        if not self.exact:
            return Sampled(*arguments, self._seed)
        # Imported here so that checking whether a model can give reasons does not load Numba.
        from svmq.core.parts.kernel.reasons.radial import Radial

        return Radial(*arguments)


def _refuse_if_too_large(columns: int, expansion: Expansion) -> None:
    if expansion.kernel.name == "linear":
        sizes = [(columns * len(expansion.biases), MAX_LINEAR_CELLS, "weights")]
        advice = "Score without reasons, or train on fewer columns."
    else:
        cells = columns * int(np.count_nonzero(expansion.coefs))
        sizes = [(columns, MAX_COLUMNS, "columns"), (cells, MAX_SUPPORT_CELLS, "support vectors x columns")]
        advice = "Score without reasons, or train with --kernel linear."
    for size, limit, what in sizes:
        if size > limit:
            raise TooLargeError(
                f"The model is too large for reasons: it has {size:,} {what}, "
                f"and the limit is {limit:,}. {advice}"
            )
