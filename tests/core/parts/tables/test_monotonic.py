import itertools

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize

from svmq.core.errors import InputError
from svmq.core.parts.tables.monotonic import Steps
from tests.core.parts.tables.cases import applicants, fitted

DIRECTIONS = {"debt": 1, "income": -1}


def margins_of_every_bin(predictor):
    sizes = [shape.size for shape in predictor.binner.shapes]
    return predictor.tables[0].margins(np.indices(sizes, np.uint16).reshape(len(sizes), -1)).reshape(sizes)


@pytest.mark.parametrize("loss", ["logistic", "squared"])
def test_a_monotonic_constraint_holds_in_every_combination_of_bins(loss):
    table, positive = applicants(8000)
    free, _ = fitted(table, positive, bins=40, loss=loss)
    bound, _ = fitted(table, positive, DIRECTIONS, bins=40, loss=loss)

    for column, sign in bound.binner.by_place(DIRECTIONS).items():
        ranges = range(bound.binner.shapes[column].ordered)
        wrong, right = (
            sign * np.diff(margins_of_every_bin(each).take(ranges, column), axis=column)
            for each in (free, bound)
        )
        assert wrong.min() < -0.05
        assert right.min() >= 0
        assert right.max() > 0
    assert any(len(term) == 3 for term in bound.tables[0].scheme.terms)


def test_tables_that_break_a_constraint_by_the_least_amount_are_refused():
    predictor, _ = fitted(*applicants(), DIRECTIONS)
    tables, arrays = predictor.tables[0], predictor.arrays()
    steps = Steps.of(tables.scheme, predictor.binner.shapes, {0: 1})
    tight = np.flatnonzero(steps.worst(steps.measure(tables.values)) == 0)[0]
    tampered = tables.values.copy()
    tampered[tight + 1] -= 2.0**-24

    predictor.record().with_arrays(arrays)
    with pytest.raises(InputError, match="do not obey its directions"):
        predictor.record().with_arrays(arrays | {"tables_0": tampered})


@pytest.mark.parametrize("seed", range(5))
def test_shortfalls_are_the_least_change_that_mends_every_edge(seed):
    sizes, edges = np.array([1, 1, 3, 4, 2]), np.array([0, 1, 0, 0, 1])
    none, firsts = np.zeros(sizes.sum(), int), np.cumsum(sizes) - sizes
    values = np.random.default_rng(seed).normal(size=sizes.sum()).round(1)
    stiffness = np.array([1, 2, 0.5, 0.1, 3])
    runs = [range(first, first + size) for first, size in zip(firsts, sizes, strict=True)]
    choices = [
        c for edge in (0, 1) for c in itertools.product(*(runs[at] for at in np.flatnonzero(edges == edge)))
    ]
    sums = np.array([np.isin(range(len(values)), choice) for choice in choices], float)

    best = minimize(
        lambda x: x @ (x * np.repeat(stiffness, sizes)),
        np.ones(len(values)),
        constraints=LinearConstraint(sums, -sums @ values),
        tol=1e-12,
    )

    assert Steps(none, none, firsts, edges).shortfalls(values, stiffness) == pytest.approx(best.x, abs=1e-5)
