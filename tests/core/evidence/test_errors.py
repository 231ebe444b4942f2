import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

from svmq.core.evidence.disclosure import public_evidence
from svmq.core.evidence.errors import Errors
from svmq.core.specs.evidence import Evidence

RNG = np.random.default_rng(0)
PREDICTED, WEIGHTS = RNG.normal(size=2000), RNG.uniform(0.5, 2, 2000)
OBSERVED = PREDICTED + RNG.normal(size=2000)
ERRORS = Errors(OBSERVED, PREDICTED, WEIGHTS)


def test_the_weighted_metrics_are_scikit_learns():
    peers = {"rmse": root_mean_squared_error, "mae": mean_absolute_error, "r2": r2_score}

    for name, peer in peers.items():
        assert ERRORS.metrics()[name] == pytest.approx(peer(OBSERVED, PREDICTED, sample_weight=WEIGHTS))


def test_the_standard_errors_are_the_bootstraps():
    other, rng = Errors(OBSERVED, 0.7 * PREDICTED, WEIGHTS), np.random.default_rng(1)
    draws = rng.integers(2000, size=(600, 2000))
    ours, theirs = (
        np.sqrt(np.average(each.misses[draws] ** 2, axis=1, weights=WEIGHTS[draws]))
        for each in (ERRORS, other)
    )

    assert ERRORS.rmse.standard_error == pytest.approx(ours.std(), rel=0.1)
    assert ERRORS.rmse.minus(other.rmse).standard_error == pytest.approx((ours - theirs).std(), rel=0.1)
    assert ERRORS.compare(other).gain.low > 0


def test_copies_within_a_group_add_no_certainty():
    copied = Errors(*(np.tile(each, 3) for each in (OBSERVED, PREDICTED, WEIGHTS, np.arange(2000))))

    assert copied.metrics() == pytest.approx(ERRORS.metrics())


def test_the_bands_cover_all_rows_and_four_in_five_of_their_misses():
    bands = ERRORS.bands()

    assert sum(band.rows for band in bands) == 2000
    assert np.mean([band.miss_high - band.miss_low for band in bands]) == pytest.approx(2 * 1.2816, rel=0.05)
    assert sum(band.observed_low < band.predicted < band.observed_high for band in bands) >= 8


def test_a_public_band_whose_outcomes_are_all_the_same_is_pooled_with_the_next():
    floored, ones = np.where(PREDICTED < -1, 0, OBSERVED), np.ones(len(OBSERVED))
    whole, pooled, alike = (
        public_evidence(Evidence(prediction_bands=Errors(each, PREDICTED, ones).bands())).prediction_bands
        for each in (OBSERVED, floored, ones)
    )

    lowest = floored[np.argsort(PREDICTED)[: pooled[0].rows]]
    assert (len(whole), len(pooled), alike) == (10, 9, None)
    assert pooled[0].observed == pytest.approx(lowest.mean())
    assert pooled[0].observed_high == pytest.approx(
        lowest.mean() + 1.96 * lowest.std() / len(lowest) ** 0.5, abs=1e-5
    )
