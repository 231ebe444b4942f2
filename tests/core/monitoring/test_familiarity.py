import numpy as np
import pytest

from svmq.core.data.features import Encoder
from svmq.core.data.table import Categories, Numbers
from svmq.core.monitoring.drift import Histogram
from svmq.core.monitoring.familiarity import Familiar, Span
from svmq.core.monitoring.reference import count_column

RNG = np.random.default_rng(0)
ROWS = 2000
INCOME = RNG.lognormal(10, 0.6, ROWS).round(2)
AGE = RNG.integers(18, 70, ROWS).astype(float)
LATE = RNG.integers(0, 4, ROWS).astype(float)


def learn(column, from_histogram=False):
    rows = np.arange(ROWS)
    (feature,) = Encoder.fit({"x": column}, np.ones(ROWS), "rank").features
    if from_histogram:
        return feature, Familiar.of_histogram(feature, Histogram.of_column(feature, column, np.ones(ROWS)))
    return feature, Familiar.of_column(feature, column, np.ones(ROWS), (rows[400:], rows[:400]))


def count(feature, familiar, column):
    return count_column(feature, column, Histogram(edges=(), counts=(0, 0)), familiar)[1]


def is_broken(training, tonight, limit=0.1, **options):
    feature, familiar = learn(Numbers(training), **options)
    return familiar.broken_rows(*count(feature, familiar, Numbers(tonight)), len(tonight), limit) > 0


def replaced(values, share, value):
    return np.where(np.arange(len(values)) < share * len(values), value, values)


@pytest.mark.parametrize("from_histogram", [False, True])
@pytest.mark.parametrize(
    ("training", "tonight"),
    [
        (LATE, replaced(LATE, 0.5, -999)),
        (LATE, replaced(LATE, 0.15, 99)),
        (INCOME, replaced(INCOME, 0.2, -1)),
        (AGE, replaced(AGE, 0.2, 0)),
        (AGE, AGE * 12),
        (INCOME, INCOME[:20] * 100),
        (np.r_[1e9, INCOME[1:]], INCOME * 100),
        (np.r_[0, INCOME[1:]], INCOME / 1000),
        (INCOME, replaced(INCOME, 0.3, np.nan)),
        (replaced(INCOME, 0.4, np.nan), np.full(200, np.nan)),
        (LATE % 2, LATE % 2 + 1),
        (replaced(INCOME, 0.03, np.nan), replaced(INCOME, 0.6, np.nan)),
        (replaced(LATE, 0.03, -999), replaced(LATE, 0.5, -999)),
        (replaced(INCOME, 0.05, 999_999_999), INCOME * 100),
        (AGE * 8 + 300, replaced(AGE * 8 + 300, 0.5, 999)),
    ],
    ids=[
        "-999",
        "99",
        "-1",
        "0",
        "months",
        "cents",
        "cents, outlier",
        "thousands",
        "gaps",
        "emptied",
        "flags",
        "mostly emptied",
        "a rare code",
        "cents, with a code",
        "999",
    ],
)
def test_a_broken_feed_shows(training, tonight, from_histogram):
    assert is_broken(training, tonight, from_histogram=from_histogram)
    assert not is_broken(training, tonight, limit=1, from_histogram=from_histogram)


@pytest.mark.parametrize("from_histogram", [False, True])
@pytest.mark.parametrize(
    ("training", "tonight"),
    [
        (INCOME, INCOME / 2),
        (INCOME, INCOME * 2),
        (LATE, LATE + 2),
        (AGE, AGE + 15),
        (INCOME, replaced(INCOME, 0.09, -999)),
        (INCOME, replaced(INCOME[:20], 0.15, -999)),
        (AGE, np.array([-5.0])),
        (replaced(INCOME, 0.3, np.nan), replaced(INCOME, 0.6, np.nan)),
        (replaced(INCOME, 0.95, np.nan), np.full(200, np.nan)),
        (np.full(ROWS, 2026.0), np.full(200, 2027.0)),
    ],
    ids=["poorer", "richer", "later", "older", "9%", "3 of 20", "1 row", "more gaps", "sparse", "constant"],
)
def test_another_population_or_a_few_strays_do_not(training, tonight, from_histogram):
    assert not is_broken(training, tonight, from_histogram=from_histogram)


def test_unseen_categories_count_only_beyond_what_held_out_rows_show():
    names = tuple(f"employer {number}" for number in range(20_000))
    training, tonight = (Categories(RNG.zipf(1.2, ROWS) % 20_000, names) for _ in range(2))
    feature, familiar = learn(training)
    unseen, gaps = count(feature, familiar, tonight)

    assert unseen > 0.2 * ROWS
    assert familiar.broken_rows(unseen, gaps, ROWS, 0.1) == 0
    assert familiar.broken_rows(2 * unseen, gaps, ROWS, 0.1) == 2 * unseen


def test_huge_values_overflow_nothing():
    training = np.resize([-1.7e308, 0, 1.7e308], ROWS)

    assert not is_broken(training, training)


@pytest.mark.parametrize("least_size", [0, 2])
def test_odd_numbers_are_counted_as_if_each_were_tested(least_size):
    spans = Span(low=-20, high=12, stand_ins=(-9, 9)), Span(low=-11, high=15, least_size=least_size)
    familiar = Familiar(rows=100, gap_share=0, possible=spans[0], usual=spans[1])
    rng = np.random.default_rng(1)

    for size in (0, 1, 2, 5, 30, 3000):
        values = rng.choice([*np.arange(-25, 25, 0.5), -0.0, np.nan], size)
        assert familiar.count_odd(np.sort(values)) == sum(
            spans[0].excludes(values) | spans[1].excludes(values)
        )
