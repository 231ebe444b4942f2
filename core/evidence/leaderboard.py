"""Ranking a search's candidates, and the rounds of successive halving."""

import itertools
import math
from collections.abc import Mapping, Sequence

from svmq.core.evidence.metrics import LOWER_IS_BETTER

TIE_DECIMALS = 6
HALVING_ROUNDS = 2
FEWEST_SURVIVORS = 3


def badness(metric: str, value: float) -> float:
    """Return a sort key that puts the best first, and treats negligible differences as ties."""
    if metric in ("rmse", "mae"):  # These have the target's unit, so only a ratio of them can be negligible.
        value = math.log(max(value, 1e-300))
    return round(value if metric in LOWER_IS_BETTER else -value, TIE_DECIMALS)


def best_first(
    complexities: Sequence[tuple[float, ...]], metrics: Mapping[int, Mapping[str, float]], metric: str
) -> list[int]:
    """Rank the candidates that have metrics, and return their positions. A tie goes to the simpler model."""
    return sorted(metrics, key=lambda at: (badness(metric, metrics[at][metric]), complexities[at]))


def rounds_of_folds(folds: int, halving: bool) -> list[range]:
    """Return each round's folds. Halving looks at a fifth of them, then another fifth, then the rest."""
    step = math.ceil(folds / 5)
    cuts = sorted({0, folds, *(min(folds, step * (n + 1)) for n in range(HALVING_ROUNDS if halving else 0))})
    return [range(start, stop) for start, stop in itertools.pairwise(cuts)]


def survivors(ranked: Sequence[int]) -> list[int]:
    return list(ranked[: max(FEWEST_SURVIVORS, math.ceil(len(ranked) / 2))])
