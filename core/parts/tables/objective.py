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
    """`codes` is (axes, rows), and `signs` are 1 and -1. Every margin starts from `offset`."""

    codes: Array
    signs: Array
    weights: Floats
    loss: TableLoss
    offset: float

    def __len__(self) -> int:
        return len(self.signs)

    def measure(self, space: Space, coefs: Floats) -> tuple[float, Floats]:
        """The loss and its gradient."""
        total, slopes = 0.0, np.zeros(space.scheme.starts[-1])
        for part, margins in self._margins(space, coefs):
            losses, pulls = _losses_and_pulls(self.loss, margins * self.signs[part])
            total += float(losses @ self.weights[part])
            pulls *= self.weights[part]
            pulls *= self.signs[part]
            space.scheme.add_histograms(self.codes, pulls, slopes, part.start)
        return total, -space.to_features(slopes)

    def derivatives(self, space: Space, coefs: Floats) -> tuple[Floats, Floats]:
        """The first and second, of each row's loss in its margin."""
        slopes, curvatures = np.empty((2, len(self)))
        for part, margins in self._margins(space, coefs):
            _, pulls = _losses_and_pulls(self.loss, margins * self.signs[part])
            slopes[part] = -pulls * self.signs[part] * self.weights[part]
            curvatures[part] = self.weights[part] * (
                pulls * (1 - pulls) if self.loss == "logistic" else (pulls > 0) / 4
            )
        return slopes, curvatures

    def _margins(self, space: Space, coefs: Floats) -> Iterator[tuple[slice, Floats]]:
        values = space.to_cells(coefs)
        for first in range(0, len(self), _ROWS_AT_ONCE):
            margins = np.full(min(_ROWS_AT_ONCE, len(self) - first), self.offset)
            space.scheme.add_lookups(self.codes, values, margins, first)
            yield slice(first, first + len(margins)), margins


def _losses_and_pulls(loss: TableLoss, agreements: Floats) -> tuple[Floats, Floats]:
    """For margins times signs. A pull is how fast the loss falls as that rises.

    The squared hinge has its corner at 2, where it agrees best with the logistic loss.
    """
    if loss == "squared":
        short = np.maximum(0, 1 - agreements / 2)
        return short * short / 2, short / 2
    odds = np.exp(-np.abs(agreements))
    total = 1 + odds
    return np.log(total) - np.minimum(agreements, 0), np.where(agreements > 0, odds, 1) / total
