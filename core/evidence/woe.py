"""Weight of evidence and information value."""

import numpy as np

from svmq.core.arrays import Floats


def weigh_evidence(totals: Floats, of_a_row: Floats | float) -> tuple[Floats, Floats]:
    """Give each bin's weight of evidence, and its part of the information value.

    `totals` has a row for each bin, with the weight of its goods and of its bads. A bin that lacks either
    gets half the weight `of_a_row` more of both.
    """
    goods, bads = ((totals + ~totals.all(axis=1, keepdims=True) * of_a_row / 2) / totals.sum(axis=0)).T
    woe = np.log(goods / bads)
    return woe, (goods - bads) * woe
