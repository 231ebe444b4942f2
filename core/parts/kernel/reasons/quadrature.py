"""Gauss-Legendre rules on [0, 1], and how far each can be trusted.

The integrand for column j is f(t) = g_j prod_{k != j} (v_k + t g_k), where every factor lies in [0, 1].
A rule of m nodes is exact up to degree n - 1, where n = 2m. Otherwise it is off by

    m!^4 / ((n + 1) n!^3) times the n-th derivative of f at some point.

With S = sum_k |g_k|, that derivative is at most |g_j| (S - |g_j|)^n, and so at most
S^(n + 1) n^n / (n + 1)^(n + 1). Each rule therefore has a *reach*: the S up to which it meets a tolerance.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from svmq.core.arrays import Array, Floats, Ints


class Rules(NamedTuple):
    """Quadrature rules with more and more nodes, the last of which is exact.

    Rule r has the nodes 1/2 - offset and 1/2 + offset for each entry from `starts[r]` up to the next start.
    """

    reaches: Floats
    starts: Ints
    offsets: Array
    weights: Array

    @classmethod
    def for_columns(cls, columns: int, tolerance: float) -> Self:
        exact = max(1, math.ceil(columns / 4))
        pairs = [1]
        while pairs[-1] < exact:
            pairs.append(min(exact, pairs[-1] + max(1, pairs[-1] // 2)))
        halves = [np.array(np.polynomial.legendre.leggauss(2 * count))[:, count:] / 2 for count in pairs]
        offsets, weights = np.ascontiguousarray(np.hstack(halves))
        reaches = [_reach(2 * count, tolerance) for count in pairs[:-1]]
        return cls(np.array([*reaches, np.inf]), np.cumsum([0, *pairs]), offsets, weights)

    def astype(self, dtype: type[np.floating]) -> Self:
        return self._replace(offsets=self.offsets.astype(dtype), weights=self.weights.astype(dtype))


def _reach(nodes: int, tolerance: float) -> float:
    n = 2 * nodes
    log_error = (
        4 * math.lgamma(nodes + 1) - 3 * math.lgamma(n + 1) + n * math.log(n) - (n + 2) * math.log(n + 1)
    )
    return math.exp((math.log(tolerance) - log_error) / (n + 1))
