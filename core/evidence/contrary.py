"""Finding monotonic constraints that the data contradict, as when increasing and decreasing are swapped."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from svmq.core.data.examples import Examples
from svmq.core.data.table import Numbers
from svmq.core.evidence.auc import Auc

# A column is contrary if its own AUC, signed by its constraint, is significantly below this.
CONTRARY_AUC = 0.47


def find_contrary(
    examples: Examples, monotonic: Mapping[str, int], special: Mapping[str, Sequence[float]]
) -> list[str]:
    found = []
    for name, sign in monotonic.items():
        values = cast(Numbers, examples.table[name]).values
        rows = ~np.isnan(values) & ~np.isin(values, special.get(name, ()))
        risky = examples.risky[rows]
        if 0 < risky.sum() < len(risky):
            _, high = Auc.of(sign * values[rows], risky, examples.weights[rows]).interval()
            found += [name] if high < CONTRARY_AUC else []
    return found
