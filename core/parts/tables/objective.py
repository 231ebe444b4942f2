"""The loss over the training rows, as a function of the coefficients.

Every pass over the rows is shared among threads. Its sums are either exact, in integers, or taken over fixed
blocks in a fixed order, so that no bit of a result depends on how many threads there are.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.compute.threads import Crew
from svmq.core.parts.tables import loops
from svmq.core.parts.tables.losses import Block, Lookups, RowLoss
from svmq.core.parts.tables.space import Space
from svmq.core.parts.tables.tables import Scheme

# A thread is worth waking for this many lookups, which take about a millisecond.
LOOKUPS_PER_THREAD = 1_000_000
# Clearing and summing a thread's own histograms costs about this many lookups for each bin.
_LOOKUPS_PER_BIN = 4
# A fit keeps at most this many bytes of its blocks of rows, and makes the others again for each pass.
KEPT_BYTES = 250_000_000
_TABLES_PER_PIECE = 16


@dataclass(frozen=True)
class BlockedRows(ABC):
    """Training rows with their loss. Every margin starts from `offset`."""

    loss: RowLoss
    offset: float
    crew: Crew

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def total_weight(self) -> float: ...

    @property
    @abstractmethod
    def blocks(self) -> range: ...

    @abstractmethod
    def block(self, at: int) -> Block: ...

    def measure(self, space: Space, coefs: Floats) -> tuple[float, Floats]:
        """Return the total loss and its gradient in the coefficients."""
        model, losses = self._model(space, coefs), np.zeros(len(self.blocks))
        scale = integer_scale(self.total_weight * self.loss.steepest(model))

        def add(at: int, scratch: loops.Scratch, slopes: Ints) -> None:
            losses[at] = self.loss.add(model, self.block(at), scale, scratch, slopes)

        gradient = self._sum_blocks(space, add, scale)
        return float(losses.sum()), gradient

    def derivatives(
        self, space: Space, coefs: Floats, blocks: Sequence[int] | None = None
    ) -> tuple[Floats, Floats]:
        """Return the first and second derivatives of each row's loss with respect to its margin."""
        model = self._model(space, coefs)

        def of_block(at: int) -> tuple[Floats, Floats]:
            return self.loss.derivatives(model, self.block(at))

        found = self.crew.map(of_block, blocks or self.blocks, self._threads_for(space))
        slopes, curvatures = map(np.concatenate, zip(*found, strict=True))
        return slopes, curvatures

    def _model(self, space: Space, coefs: Floats) -> Lookups:
        return Lookups(space.scheme.addresses, space.to_tables(coefs), self.offset)

    def _sum_blocks(
        self, space: Space, add: Callable[[int, loops.Scratch, Ints], None], scale: float
    ) -> Floats:
        """Have `add` put each block's amounts, times `scale`, in the bins, and return X.T @ amounts."""

        def add_up(blocks: Iterator[int]) -> Ints:
            sums, scratch = np.zeros(space.scheme.starts[-1], np.int64), loops.Scratch.new()
            for at in blocks:
                add(at, scratch, sums)
            return sums

        sums, *others = self.crew.share(add_up, self.blocks, self._threads_for(space))
        for other in others:
            sums += other
        return space.to_features(np.asarray(sums * (1 / scale), np.float64))

    def _threads_for(self, space: Space) -> int:
        overhead = LOOKUPS_PER_THREAD + _LOOKUPS_PER_BIN * int(space.scheme.starts[-1])
        return 2 * len(self) * len(space.ranks) // overhead


@dataclass(frozen=True)
class Rows(BlockedRows):
    """A sample of rows in memory. `codes` holds each row's bin on each axis, shaped (axes, rows)."""

    codes: Array
    targets: Array
    weights: Floats

    def __len__(self) -> int:
        return len(self.targets)

    @cached_property
    def total_weight(self) -> float:
        return float(self.weights.sum())

    @property
    def blocks(self) -> range:
        return range(math.ceil(len(self) / loops.BATCH_ROWS))

    def block(self, at: int) -> Block:
        rows = slice(at * loops.BATCH_ROWS, (at + 1) * loops.BATCH_ROWS)
        return Block(self.codes, rows.start, self.targets[rows], self.weights[rows])

    def on_axes_of(self, scheme: Scheme) -> Self:
        """Recode rows whose codes are their columns' bins."""
        return replace(self, codes=scheme.codes(self.codes))

    def hessian_times(self, space: Space, curvatures: Floats, vector: Floats) -> Floats:
        """Return X.T @ (curvatures * (X @ vector)), where X is the rows' feature matrix."""
        model = self._model(space, vector)
        scale = integer_scale(curvatures.sum() * len(space.ranks) * np.abs(model.values).max())

        def add(at: int, scratch: loops.Scratch, sums: Ints) -> None:
            first = at * loops.BATCH_ROWS
            batch = curvatures[first : first + loops.BATCH_ROWS]
            loops.add_curved(loops.Margins(*model, False), self.codes, first, batch, scale, scratch, sums)

        return self._sum_blocks(space, add, scale)

    def correlate(self, space: Space, amounts: Floats, squared: bool = False) -> Floats:
        """Return X.T @ amounts, where X is the rows' feature matrix. With `squared`, use X**2."""
        scheme, scale = space.scheme, integer_scale(float(np.abs(amounts).sum()))
        whole, histograms = (amounts * scale).astype(np.int64), np.zeros(scheme.starts[-1], np.int64)

        def of_tables(first: int) -> Floats:
            tables = slice(first, min(first + at_once, len(space.ranks)))
            where = scheme.addresses.of_tables(tables)
            loops.add_histograms(where, self.codes, 0, whole, loops.new_places(), histograms)
            sums = histograms[scheme.starts[tables.start] : scheme.starts[tables.stop]] * (1 / scale)
            return space.to_features(sums, squared, tables)

        at_once = _TABLES_PER_PIECE * math.ceil(LOOKUPS_PER_THREAD / (_TABLES_PER_PIECE * len(self)))
        return np.concatenate(self.crew.map(of_tables, range(0, len(space.ranks), at_once)))


@dataclass(frozen=True)
class AllRows(BlockedRows):
    """All of a fit's rows, which may be too many for memory. `make` gives each of `block_count` blocks.

    The loss is measured from `least_loss`, that of perfect predictions, so that a share of it means
    something.
    """

    make: Callable[[int], Block]
    block_count: int
    row_count: int
    weight: float
    least_loss: float = 0.0
    _kept: dict[int, Block] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return self.row_count

    @property
    def total_weight(self) -> float:
        return self.weight

    @property
    def blocks(self) -> range:
        return range(self.block_count)

    def measure(self, space: Space, coefs: Floats) -> tuple[float, Floats]:
        loss, gradient = super().measure(space, coefs)
        return loss - self.least_loss, gradient

    def block(self, at: int) -> Block:
        block = self._kept.get(at) or self.make(at)
        if len(self._kept) * (block.codes.nbytes + block.targets.nbytes + block.weights.nbytes) < KEPT_BYTES:
            self._kept[at] = block
        return block


def integer_scale(total: float) -> float:
    """Return a power of two that turns amounts into integers, whose sum is exact and fits in 64 bits.

    The amounts' magnitudes must sum to at most `total`, of which each is then rounded by less than 2^-60.
    """
    return math.ldexp(1, min(62 - math.frexp(total)[1], 1000))
