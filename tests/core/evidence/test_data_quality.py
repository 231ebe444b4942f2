import numpy as np
import pandas as pd
import pytest

from svmq.core.data.examples import Examples
from svmq.core.data.table import POOLED, Categories, Numbers, word_values
from svmq.core.evidence.data_quality import measure_quality

ROWS = 4000


def quality_of(column, truth=None, weights=None, special=(), labels=("good", "bad")):
    rows = len(column.codes if isinstance(column, Categories) else column.values)
    truth = np.arange(rows) % 2 if truth is None else np.asarray(truth, np.int64)
    examples = Examples({"x": column}, truth, np.ones(rows) if weights is None else weights, labels)
    return measure_quality(examples, {"x": special}).table[0]


def information_value(bins, bad, weights):
    shares = pd.crosstab(bins, bad, weights, aggfunc="sum", normalize="columns")
    return ((shares[False] - shares[True]) * np.log(shares[False] / shares[True])).sum()


def test_a_number_matches_pandas():
    rng = np.random.default_rng(0)
    amounts = pd.Series(rng.lognormal(10, 1, ROWS))
    kinds = pd.Series(np.repeat(["amount", "gap", "code", "word"], [3000, 600, 300, 100]))
    bad = rng.random(ROWS) < np.where(kinds == "gap", 0.5, 0.1 + 0.3 * amounts.rank(pct=True))
    word = word_values(np.zeros(1))[0]
    values = np.select([kinds == "gap", kinds == "code", kinds == "word"], [np.nan, -1, word], amounts)

    found = quality_of(Numbers(values, ("never",)), bad, special=[-1])

    amounts = amounts[:3000]
    bins = np.r_[pd.qcut(amounts, 10, labels=False).astype(str), kinds[3000:]]
    assert (found.missing, found.special, found.distinct, found.flags) == (0.15, 0.1, 3000, ())
    assert [found.low, found.median, found.high] == pytest.approx(
        [*amounts.quantile([0.01, 0.5, 0.99])], rel=0.06
    )
    assert found.information_value == pytest.approx(information_value(bins, bad, np.ones(ROWS)), abs=1e-4)


def test_a_weighted_category_matches_pandas():
    rng = np.random.default_rng(1)
    codes, weights = rng.choice([-1, 0, 1, 2], ROWS, p=[0.1, 0.4, 0.2, 0.3]), rng.uniform(0.2, 3, ROWS)
    bad = rng.random(ROWS) < 0.2 + 0.1 * codes

    found = quality_of(Categories(codes, ("a", "b", POOLED)), bad, weights)

    shares = pd.Series(weights).groupby(codes).sum() / weights.sum()
    assert (found.missing, found.commonest) == pytest.approx((shares[-1], shares[0]), abs=1e-4)
    assert (found.distinct, found.median, found.flags) == (3, None, ("many rare levels",))
    assert found.information_value == pytest.approx(information_value(codes, bad, weights), abs=1e-4)


@pytest.mark.parametrize("usual", [0, 1])
def test_a_rare_flag_keeps_its_information_value(usual):
    is_rare, bad = np.arange(ROWS) < 160, np.r_[np.arange(160) % 2, np.arange(ROWS - 160) % 10] == 0

    found = quality_of(Numbers(np.where(is_rare, 1.0 - usual, usual)), bad)

    assert (found.commonest, found.flags) == (0.96, ("nearly constant",))
    assert found.information_value == pytest.approx(information_value(is_rare, bad, np.ones(ROWS)), abs=1e-4)


def test_the_information_value_does_not_tell_the_outcomes_of_a_few_rows():
    column = Numbers((np.arange(ROWS) < 3).astype(float))

    assert quality_of(column, np.arange(ROWS) < 400).information_value == 0


@pytest.mark.parametrize("rows", [30, 45, 300, 20_000])
def test_no_percentile_is_a_customers_value_or_follows_the_largest(rows):
    values = np.sort(np.random.default_rng(rows).lognormal(10, 1, rows)).round(2)
    weights = np.r_[np.ones(rows - 1), rows]

    found = quality_of(Numbers(values), weights=weights)
    richer = quality_of(Numbers(np.r_[values[:-3], 1e9, 2e9, 3e9]), weights=weights)

    assert found == richer
    assert not np.isin([found.low, found.median, found.high], values).any()
    assert found.low <= found.median <= found.high


def test_values_that_many_share_stay_as_they_are():
    found = quality_of(Numbers(np.resize([2016.0, 2017, 2018], 300)))

    assert (found.low, found.median, found.high) == (2016, 2017, 2018)


@pytest.mark.parametrize(
    ("values", "flags"),
    [
        (np.full(100, np.nan), ("mostly empty",)),
        (np.r_[np.full(80, np.nan), np.arange(20)], ("mostly empty",)),
        (np.r_[np.full(40, np.nan), np.ones(60)], ()),
        (np.ones(100), ("constant",)),
        (np.r_[np.linspace(-1, 1, 100) * 1.7e308], ()),
    ],
)
def test_odd_columns_get_their_flags(values, flags):
    found = quality_of(Numbers(values), labels=("a", "b", "c"))

    assert (found.flags, found.information_value) == (flags, None)
    assert (found.median is None) == ("mostly empty" in flags)
