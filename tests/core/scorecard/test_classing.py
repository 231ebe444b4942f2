"""Round edges, shapes and merged bins, each against a slower way to the same answer."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.isotonic import isotonic_regression

from svmq.core.parts.tables.bins import Cuts
from svmq.core.parts.tables.round_edges import count_digits, roundest
from svmq.core.scorecard import classing, shapes
from svmq.core.scorecard.classing import FineBins, merge_levels, merge_ranges
from svmq.core.scorecard.shapes import choose_shape, gain_of


@pytest.mark.parametrize(
    ("low", "high", "edge"),
    [
        (2, 3, 2),
        (4_871.2, 5_033.9, 5_000),
        (0.231, 0.262, 0.25),
        (0.29, 0.31, 0.3),
        (-0.004, 0.002, 0),
        (-13, -9, -10),
        (12, 24, 20),
        (1.0000001, 1.0000002, 1.0000001),
        (1e300, 1.7e308, 1e308),
        (1e-300, 3e-300, 1e-300),
    ],
)
def test_the_roundest_number_of_an_interval_is_found(low, high, edge):
    assert roundest(low, high) == edge


def test_digits_are_counted_as_a_reader_would():
    assert [count_digits(edge) for edge in (0, 3_000, 0.25, -23, 2_350)] == [0, 1, 1.5, 2, 2.5]


def test_round_edges_keep_the_bins_filled_and_a_common_value_apart():
    rng = np.random.default_rng(0)
    values = np.where(rng.random(20_000) < 0.3, 0, rng.lognormal(8, 1, 20_000))

    edges = np.array(Cuts.fit(values, np.ones(len(values)), (), 128, rounded=True).edges)

    assert {0, 1_000, 2_000, 5_000, 10_000} <= set(edges)
    assert max(map(count_digits, edges)) <= 3
    assert np.bincount(np.searchsorted(edges, values)).min() > 0


def error_of(fitted, effects, weights):
    return weights @ (fitted - effects) ** 2 / 2


@pytest.mark.parametrize("seed", range(20))
def test_the_shape_is_the_best_that_turns_at_most_once(seed):
    rng = np.random.default_rng(seed)
    effects, weights = np.cumsum(rng.normal(size=9)) / 3, rng.uniform(1, 60, 9)
    price = shapes.LEAST_GAIN_OF_A_TURN + shapes.LEAST_SHARE_OF_A_TURN * gain_of(effects, weights)

    def cost(at, rising):
        sides = (slice(at), rising), (slice(at, None), not rising)
        fits = [
            isotonic_regression(effects[s], sample_weight=weights[s], increasing=up)
            for s, up in sides[: 1 + (at < 9)]
        ]
        return error_of(np.concatenate(fits), effects, weights) + price * (at < 9)

    fitted, signs = choose_shape(effects, weights)

    turns = np.count_nonzero(np.diff(signs))
    assert turns <= 1
    assert (signs * np.diff(fitted) >= -1e-12).all()
    least = min(cost(at, rising) for at in range(1, 10) for rising in (True, False))
    assert error_of(fitted, effects, weights) + price * turns == pytest.approx(least)


def test_a_declared_direction_overrules_a_turn():
    effects, weights = np.array([2.0, 0, 1, 2, 3]), np.full(5, 100.0)

    fitted, signs = choose_shape(effects, weights, direction=1)

    assert fitted == pytest.approx([1, 1, 1, 2, 3])
    assert signs.tolist() == [1] * 4
    assert choose_shape(effects, weights)[1].tolist() == [-1, 1, 1, 1]


@pytest.mark.parametrize("seed", range(20))
def test_no_other_cuts_gain_more(seed):
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.ones(9))
    fine = FineBins(np.cumsum(rng.normal(size=(1, 9)), axis=1) / 4, 300 * shares, shares)
    price = classing.LEAST_GAIN_OF_A_BIN + classing.LEAST_SHARE_OF_A_BIN * fine.gain

    def net_gain(merged):
        if np.bincount(merged, shares).min() < 0.1:
            return -np.inf
        totals = np.bincount(merged, fine.curvatures)
        return (
            gain_of(np.bincount(merged, fine.effects[0] * fine.curvatures) / totals, totals)
            - price * merged[-1]
        )

    merged = merge_ranges(fine, np.arange(1.0, 9), most=4, least_share=0.1)

    every = (
        np.searchsorted(cuts, np.arange(9)) for size in range(4) for cuts in combinations(range(8), size)
    )
    assert merged[-1] < 4
    assert net_gain(merged) == pytest.approx(max(map(net_gain, every)))


def test_of_two_edges_that_do_about_as_well_the_rounder_is_kept():
    fine = FineBins(np.array([[0, 0.55, 1]]), np.array([500, 10, 500.0]), np.array([0.495, 0.01, 0.495]))

    assert merge_ranges(fine, np.array([4_870.0, 5_000]), 2, 0.02).tolist() == [0, 0, 1]
    assert merge_ranges(fine, np.array([4_000.0, 5_000]), 2, 0.02).tolist() == [0, 1, 1]


def test_categories_of_like_risk_share_a_bin():
    fine = FineBins(np.array([[1, -1, 0.98, 0, -1.01]]), np.full(5, 100.0), np.full(5, 0.2))

    assert merge_levels(fine, 8, 0.02).tolist() == [2, 0, 2, 1, 0]
