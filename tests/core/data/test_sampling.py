import numpy as np
import pytest

from svmq.core.data.sampling import draw_by_weight, sample_by_class, witnesses
from svmq.core.data.table import Categories, Numbers


def test_common_classes_are_thinned_first_and_the_factors_restore_their_sizes():
    truth = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [9000, 50, 2000]))

    rows, factors = sample_by_class(truth, 1000)

    assert np.bincount(truth[rows]).tolist() == [475, 50, 475]
    assert np.bincount(truth[rows], factors) == pytest.approx([9000, 50, 2000])
    assert (np.diff(rows) > 0).all()


def test_rows_are_drawn_as_often_as_they_weigh():
    weights = np.resize([1.0, 3.0], 10_000)

    assert np.mean(draw_by_weight(weights, 2000) % 2) == pytest.approx(0.75, abs=0.03)


def test_witnesses_hold_every_category_extreme_and_gap():
    values, codes = np.zeros(1000), np.zeros(1000, int)
    values[[10, 20, 30]], codes[[40, 50]] = [np.nan, -5, 5], [-1, 2]

    found = witnesses({"a": Numbers(values), "b": Categories(codes, ("x", "y", "z"))})

    assert found.tolist() == [10, 20, 30, 40, 50, 999]
