import numpy as np
import pytest
from sklearn.preprocessing import MinMaxScaler, StandardScaler, normalize

from svmq.core.data.features import Encoder
from svmq.core.data.table import Categories, Numbers, SparseRows, take_rows


def numbers(matrix):
    return {
        f"x{place}": Numbers(np.array(column, float)) for place, column in enumerate(np.transpose(matrix))
    }


def fit(table, scale, rows):
    return Encoder.fit(table, np.ones(rows), scale)


@pytest.mark.parametrize(
    ("scale", "expected"),
    [
        ("standard", StandardScaler().fit_transform),
        ("minmax", MinMaxScaler((-1, 1)).fit_transform),
        ("unit", normalize),
        ("none", np.copy),
    ],
)
def test_each_scale_matches_scikit_learn(scale, expected):
    matrix = np.random.default_rng(0).lognormal(size=(50, 3))

    encoded = fit(numbers(matrix), scale, 50).encode(numbers(matrix))

    np.testing.assert_allclose(encoded.numbers, expected(matrix), atol=1e-12)


def test_ranks_keep_the_order_have_unit_variance_and_bound_outliers():
    values = np.random.default_rng(0).pareto(1, (5000, 1))
    encoder = fit(numbers(values), "rank", 5000)

    ranks = encoder.encode(numbers(values)).numbers[:, 0]

    assert (np.diff(ranks[np.argsort(values[:, 0])]) > 0).all()
    assert (ranks.mean(), ranks.std()) == pytest.approx((0, 1), abs=1e-9)
    assert encoder.encode(numbers([[1e300]])).numbers[0, 0] == ranks.max()


def test_ranks_keep_detail_in_a_column_that_is_mostly_zeros():
    values = np.r_[np.zeros(9500), np.arange(1.0, 501)][:, None]

    zero, small, large = fit(numbers(values), "rank", 10_000).encode(numbers([[0], [1], [500]])).numbers[:, 0]

    assert large - small > small - zero > 0


@pytest.mark.parametrize("scale", ["rank", "standard", "minmax"])
def test_a_constant_column_has_no_effect(scale):
    encoder = fit(numbers([[3, 80000], [4, 80000]]), scale, 2)

    assert encoder.encode(numbers([[3, 5], [4, 80000]])).numbers.tolist() == [[-1, 0], [1, 0]]


def test_a_missing_number_takes_the_median_and_raises_an_indicator():
    table = numbers([[1], [2], [10], [np.nan]])

    assert fit(table, "none", 4).encode(table).numbers.tolist() == [[1, 0], [2, 0], [10, 0], [2, 1]]


def test_categories_match_by_spelling_with_codes_for_missing_and_unseen():
    encoder = fit({"c": Categories(np.array([0, 2]), ("north", "only in validation", "south"))}, "rank", 2)

    points = encoder.encode(
        {"c": Categories(np.array([0, 1, 2, -1]), (" SOUTH", "only in validation", "North"))}
    )

    assert (points.codes[:, 0].tolist(), points.levels) == ([1, 3, 0, 2], (4,))


@pytest.mark.parametrize("scale", ["rank", "standard", "minmax"])
def test_a_weight_of_two_equals_repeating_the_row(scale):
    rng = np.random.default_rng(1)
    matrix, weights = rng.normal(size=(600, 2)), rng.integers(1, 4, 600)
    matrix[::7, 0] = np.nan
    table = numbers(matrix)
    repeated = take_rows(table, np.repeat(np.arange(600), weights))

    weighted = Encoder.fit(table, weights.astype(float), scale).encode(table)

    np.testing.assert_allclose(weighted.numbers, fit(repeated, scale, weights.sum()).encode(table).numbers)


@pytest.mark.parametrize(
    ("scale", "first_row"), [("rank", [0.5, 0, -1]), ("standard", [2, 0, -2]), ("none", [2, 0, -3])]
)
def test_sparse_columns_are_scaled_and_stay_sparse(scale, first_row):
    rows = SparseRows(np.array([0, 2, 3]), np.array([0, 2, 0], np.int32), np.array([2.0, -3, 4]), 3)

    encoded = fit({"features": rows}, scale, 2).encode({"features": rows}).sparse

    assert (encoded.to_dense()[0].tolist(), len(encoded.values)) == (first_row, 3)
