import numpy as np
import pytest
from scipy.spatial.distance import cdist

from svmq.core.data.encoded import Encoded
from svmq.core.parts.kernel.distances import mean_distance
from tests.core.parts.kernel.problems import mixed_rows


@pytest.mark.parametrize(("power", "metric"), [(1, "cityblock"), (2, "sqeuclidean")])
def test_the_mean_distance_is_that_over_all_weighted_pairs(power, metric):
    encoded, _ = mixed_rows(150)
    encoded.numbers[:, 0] += 1e6
    weights = np.random.default_rng(0).integers(0, 4, 150).astype(float)
    distances = cdist(encoded.to_dense(), encoded.to_dense(), metric)

    assert mean_distance(encoded, power) == pytest.approx(distances.mean(), rel=1e-9)
    expected = np.average(distances, weights=np.outer(weights, weights))
    assert mean_distance(encoded, power, weights) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("power", [1, 2])
def test_equal_rows_are_no_distance_apart(power):
    encoded = Encoded(np.full((7, 2), 0.1), np.ones((7, 1), np.int32), (3,))

    assert mean_distance(encoded, power) == 0
