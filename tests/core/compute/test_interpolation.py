import numpy as np
import pytest

from svmq.core.compute.interpolation import interpolate

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "knots",
    [
        *(np.sort(RNG.normal(size=count)) for count in (1, 2, 3, 4, 40, 255, 256)),
        np.array([-1.7e308, 1.7e308]),
        np.array([-1.0, 0.0, 5e-324, 1e-323, 1.0]),
    ],
)
def test_it_gives_what_numpy_gives(knots):
    heights = np.sort(RNG.random(len(knots)))
    beside = [np.nextafter(knots, end) for end in (-np.inf, np.inf)]
    values = np.concatenate([RNG.normal(size=1000), knots, *beside, [-np.inf, -1e308, 1e308, np.inf]])

    np.testing.assert_allclose(interpolate(values, knots, heights), np.interp(values, knots, heights), 3e-16)
