"""The gate on numbers that pile up, on a made-up book whose three counts of arrears move together."""

from dataclasses import replace

import numpy as np
import pytest

from svmq.core.data.examples import Examples
from svmq.core.data.features import Encoder
from svmq.core.data.folds import Folds
from svmq.core.data.table import Categories, Numbers, count_rows, take_rows, word_values
from svmq.core.monitoring.reference import Reference

ARREARS = ["arrears_1", "arrears_2", "arrears_3"]


def book(rows, seed):
    rng = np.random.default_rng(seed)
    risk, product = rng.normal(size=rows), rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    numbers = {name: (0.6 * risk + 0.4 * rng.normal(size=rows)).round().clip(-2, 5) for name in ARREARS} | {
        "income": rng.lognormal(10, 1, rows) * (rng.random(rows) > 0.02),
        "collateral": rng.lognormal(10, 1, rows) * (product > 0),
        "defaults": rng.poisson(0.1 * np.exp(risk)).astype(float),
        "limit": np.where(rng.random(rows) < 0.2, 5000, rng.integers(1, 200, rows) * 100.0),
        "owner": rng.integers(0, 2, rows).astype(float),
        "weekday": rng.integers(0, 7, rows).astype(float),
        "base_rate": np.repeat(rng.permutation(40) / 10 + 1, rows // 40),
        "noise": rng.poisson(2, rows).astype(float),
    }
    price = np.where(rng.random(rows) < 0.2, word_values(np.zeros(rows, int)), rng.uniform(1, 9, rows))
    return {name: Numbers(values) for name, values in numbers.items()} | {
        "price": Numbers(price, ("Unknown",)),
        "product": Categories(product, ("card", "car", "house")),
    }


TONIGHT = book(2000, seed=1)


@pytest.fixture(scope="module")
def piled():
    examples = Examples(book(8000, seed=0), np.arange(8000) % 2, np.ones(8000), ("good", "bad"))
    features = Encoder.fit(examples.table, examples.weights, "rank").features
    reference = Reference.of(features, examples, Folds(np.arange(8000) % 5), None)
    importance = dict.fromkeys(examples.table, 0.09) | {"noise": 0.01}

    def find(table, limit=0.1):
        counts = reference.count(features, table, np.zeros((count_rows(table), 1)))
        return reference.piled_columns(features, counts, importance, limit)

    return find


def overwritten(names, value, every=1):
    rows = np.arange(2000) % every == 0
    return TONIGHT | {
        name: replace(TONIGHT[name], values=np.where(rows, value, TONIGHT[name].values)) for name in names
    }


@pytest.mark.parametrize(
    ("names", "value", "every"),
    [
        (ARREARS, 0, 1),
        (ARREARS, 0, 4),
        (ARREARS, -1, 1),
        (ARREARS, -1, 4),
        (ARREARS, -2, 2),
        (ARREARS[:1], 0, 2),
        (["income"], 0, 4),
        (["income"], 22_000, 4),
        (["defaults"], 0, 1),
        (["price"], word_values(np.zeros(1, int))[0], 1),
    ],
)
def test_overwritten_columns_are_found_with_about_their_rows(piled, names, value, every):
    assert piled(overwritten(names, value, every)) == pytest.approx(
        dict.fromkeys(names, 2000 / every), rel=0.3
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [("noise", 0), ("limit", 5000), ("owner", 0), ("weekday", 0), ("weekday", 3), ("base_rate", 2.5)],
)
def test_a_weak_column_a_products_limit_a_flag_and_a_mark_of_the_time_may_be_the_same_in_every_row(
    piled, name, value
):
    assert piled(overwritten([name], value)) == {}


def test_a_segment_may_pile_up_as_it_did_in_training_and_no_further(piled):
    cards = np.flatnonzero(TONIGHT["product"].codes == 0)

    assert not TONIGHT["collateral"].values[cards].any()
    assert piled(take_rows(TONIGHT, cards)) == {}
    assert piled(take_rows(overwritten(["income"], 0), cards)).keys() == {"income"}


@pytest.mark.parametrize("rows", [slice(1200), slice(1200, None), slice(1700, None)])
def test_a_safer_or_riskier_book_passes(piled, rows):
    risk = sum(TONIGHT[name].values for name in ARREARS) + np.random.default_rng(0).normal(size=2000)

    assert piled(take_rows(TONIGHT, np.argsort(risk)[rows])) == {}


def test_small_files_pass_and_the_limit_can_be_raised(piled):
    assert not any(piled(take_rows(TONIGHT, np.arange(first, 2000, 100))) for first in range(100))
    assert piled(overwritten(ARREARS, 0, 4), limit=0.3) == {}


def test_a_few_rows_may_hold_a_column_fixed_but_a_small_feed_of_zeros_is_found(piled):
    few = np.arange(20)

    assert piled(take_rows(overwritten(["income"], 22_000), few)) == {}
    assert piled(take_rows(overwritten(["income"], 0), few)) == {"income": 20}
