"""Dropping a column from the parabola gives what solving again without it would."""

import numpy as np
import pytest

from svmq.core.scorecard.elimination import Elimination


def test_the_other_factors_adapt_and_the_cost_is_the_rise_in_the_objective():
    rng = np.random.default_rng(0)
    effects = rng.normal(size=(5, 5)) @ rng.normal(size=(5, 200))
    hessian = effects @ effects.T

    def solve(kept):
        factors = np.zeros(5)
        factors[kept] = np.linalg.solve(hessian[np.ix_(kept, kept)], hessian[kept].sum(axis=1))
        return factors, (factors - 1) @ hessian @ (factors - 1) / 2

    elimination = Elimination(np.linalg.inv(hessian)[None], np.full(5, 0.5))
    elimination.drop(3)
    gain = elimination.gains()[1]
    elimination.drop(1)

    (_, before), (factors, after) = solve([0, 1, 2, 4]), solve([0, 2, 4])
    assert elimination.factors[0] == pytest.approx(factors)
    assert gain == pytest.approx(after - before - 0.5)
