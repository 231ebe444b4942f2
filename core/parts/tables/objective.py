"""The loss over the training rows, as a function of the coefficients."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from svmq.core.arrays import Array, Floats
from svmq.core.parts.tables.space import Space
from svmq.core.specs.loss import TableLoss

_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True)
class Rows:
    """Training rows with their loss.

    `codes` holds each row's bin on each axis, shaped (axes, rows). `signs` are the labels, as 1 and -1. Every
    margin starts from `offset`.
    """

    codes: Array
    signs: Array
    weights: Floats
    loss: TableLoss
    offset: float

    def __len__(self) -> int:
        return len(self.signs)

    def measure(self, space: Space, coefs: Floats) -> tuple[float, Floats]:
        """Return the total loss and its gradient in the coefficients."""
        total, slopes = 0.0, np.zeros(space.scheme.starts[-1])
        for batch, margins in self._margins(space, coefs):
            losses, pulls = _losses_and_pulls(self.loss, margins * self.signs[batch])
            total += float(losses @ self.weights[batch])
            pulls *= self.weights[batch]
            pulls *= self.signs[batch]
            space.scheme.add_histograms(self.codes, pulls, slopes, batch.start)
        return total, -space.to_features(slopes)

    def derivatives(self, space: Space, coefs: Floats) -> tuple[Floats, Floats]:
        """Return the first and second derivatives of each row's loss with respect to its margin."""
        slopes, curvatures = np.empty((2, len(self)))
        for batch, margins in self._margins(space, coefs):
            _, pulls = _losses_and_pulls(self.loss, margins * self.signs[batch])
            slopes[batch] = -pulls * self.signs[batch] * self.weights[batch]
            curvatures[batch] = self.weights[batch] * (
                pulls * (1 - pulls) if self.loss == "logistic" else (pulls > 0) / 4
            )
        return slopes, curvatures

    def _margins(self, space: Space, coefs: Floats) -> Iterator[tuple[slice, Floats]]:
        values = space.to_tables(coefs)
        for first in range(0, len(self), _ROWS_AT_ONCE):
            margins = np.full(min(_ROWS_AT_ONCE, len(self) - first), self.offset)
            space.scheme.add_lookups(self.codes, values, margins, first)
            yield slice(first, first + len(margins)), margins


def _losses_and_pulls(loss: TableLoss, agreements: Floats) -> tuple[Floats, Floats]:
    """Return the loss and its negative derivative (the *pull*) at each agreement, a margin times its sign.

    The squared hinge has its corner at 2, where it agrees best with the logistic loss.
    """
    if loss == "squared":
        short = np.maximum(0, 1 - agreements / 2)
        return short * short / 2, short / 2
    odds = np.exp(-np.abs(agreements))
    total = 1 + odds
    return np.log(total) - np.minimum(agreements, 0), np.where(agreements > 0, odds, 1) / total
