"""Directions that the training rows contradict, most often because the two options were mixed up."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from svmq.core.data.examples import Examples
from svmq.core.data.table import Numbers
from svmq.core.evidence.auc import Auc

# A column's own AUC, taken in its direction, must be clearly below this.
CONTRARY_AUC = 0.47


def find_contrary(
    examples: Examples, monotonic: Mapping[str, int], special: Mapping[str, Sequence[float]]
) -> list[str]:
    found = []
    for name, sign in monotonic.items():
        values = cast(Numbers, examples.table[name]).values
        rows = ~np.isnan(values) & ~np.isin(values, special.get(name, ()))
        risky = examples.truth[rows] == 1
        if 0 < risky.sum() < len(risky):
            _, high = Auc.of(sign * values[rows], risky, examples.weights[rows]).interval()
            found += [name] if high < CONTRARY_AUC else []
    return found
