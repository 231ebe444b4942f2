import numpy as np
import pytest

from svmq.core.ensemble.mixing import Mix

ROWS = 20_000


@pytest.fixture
def signals():
    rng = np.random.default_rng(0)
    first, second, noise = rng.normal(size=(3, ROWS, 1))
    return first, second, noise, rng.logistic(size=(ROWS, 1))


def mix_of(tables, laplacian, logits):
    return Mix.fit(tables, laplacian, (logits[:, 0] > 0).astype(int), np.ones(len(logits)))


def test_it_recovers_the_log_odds_whatever_each_parts_scale(signals):
    first, second, _, luck = signals

    mix = mix_of(first, second / 10, first + second / 2 - 1 + luck)

    assert (mix.base, mix.added / 10, *mix.offsets) == pytest.approx((1, 0.5, -1), abs=0.05)


def test_a_part_that_adds_nothing_or_points_the_wrong_way_is_dropped(signals):
    first, second, noise, luck = signals

    assert mix_of(first, -first + noise, first + luck).added == 0
    assert mix_of(second + 2 * noise, second, 2 * second - noise / 10 + luck).base == 0


def test_a_mix_without_its_laplacian_still_gives_log_odds(signals):
    first, _, noise, luck = signals

    mix = mix_of(first / 2, -first + noise, first - 2 + luck)

    assert (mix.base, mix.added, *mix.offsets) == pytest.approx((2, 0, -2), abs=0.15)
