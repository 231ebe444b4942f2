import numpy as np
import pytest
from sklearn.calibration import _sigmoid_calibration
from sklearn.linear_model import LogisticRegression

from svmq.core.model.calibration import Calibration, cross_fitted_probabilities
from svmq.core.model.points_scale import to_points
from svmq.core.specs.jobs import PointsScale


def sample(rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    margins = rng.normal(size=(rows, 1))
    return margins, (2 * margins[:, 0] - 1 + rng.logistic(size=rows) > 0).astype(int), np.ones(rows)


@pytest.mark.parametrize("stretch", [1e-6, 1, 1e6])
def test_two_classes_give_platts_sigmoid_at_any_scale(stretch):
    margins, truth, weights = sample()
    slope, offset = _sigmoid_calibration(margins[:, 0], truth)

    calibration = Calibration.fit(margins * stretch, truth, weights)

    assert (calibration.slope * stretch, calibration.offsets[1]) == pytest.approx((-slope, -offset), rel=1e-3)


def test_separable_margins_give_a_finite_slope():
    calibration = Calibration.fit(np.array([[-2.0], [-1], [1], [2]]), np.array([0, 0, 1, 1]), np.ones(4))

    assert 0.5 < calibration.probabilities(np.array([[2.0]]))[0, 1] < 0.9


def test_many_classes_recover_the_slope_and_offsets_that_made_the_data():
    rng = np.random.default_rng(0)
    margins = rng.normal(size=(20_000, 3))
    truth = (3 * margins + [0, 1, -1] + rng.gumbel(size=margins.shape)).argmax(axis=1)

    calibration = Calibration.fit(margins, truth, np.ones(len(truth)))

    assert (calibration.slope, *calibration.offsets) == pytest.approx((3, 0, 1, -1), abs=0.08)


def test_a_cross_fitted_probability_ignores_its_own_blocks_labels():
    margins, truth, weights = sample()
    blocks = np.arange(len(truth)) % 5
    tampered = np.where(blocks == 3, 1 - truth, truth)

    honest, other = (
        cross_fitted_probabilities(margins, labels, weights, blocks) for labels in (truth, tampered)
    )

    np.testing.assert_allclose(honest[blocks == 3], other[blocks == 3], atol=1e-5)
    assert np.abs(honest[blocks == 0] - other[blocks == 0]).max() > 0.05


def test_points_are_600_at_50_to_1_and_gain_20_when_the_odds_double():
    risk = np.array([1 / 101, 1 / 51, 1 / 26])

    assert to_points(np.log(risk / (1 - risk)), PointsScale()) == pytest.approx([620, 600, 580])


def flattened_at_the_safe_end(rows):
    rng = np.random.default_rng(0)
    logits = rng.normal(-3, 1.5, rows)
    margins = np.where(logits < -3, -3 + (logits + 3) / 4, logits)[:, None]
    return logits, margins, (logits + rng.logistic(size=rows) > 0).astype(int)


def test_it_bends_where_a_sigmoid_does_not_fit_and_keeps_the_order():
    logits, margins, truth = flattened_at_the_safe_end(100_000)
    safest = logits < np.quantile(logits, 0.2)

    calibration = Calibration.fit(margins, truth, np.ones(len(truth)))

    stated = calibration.probabilities(margins)[:, 1]
    assert calibration.bends
    assert stated[safest].mean() == pytest.approx(truth[safest].mean(), rel=0.1)
    assert (np.diff(calibration.logits(np.linspace(-50, 50, 1001)[:, None])[:, 1]) > 0).all()


def test_it_stays_a_sigmoid_where_that_fits_however_many_the_rows():
    logits, _, truth = flattened_at_the_safe_end(300_000)

    calibration = Calibration.fit(logits[:, None] / 2, truth, np.ones(len(truth)))

    best = LogisticRegression(C=1e9, tol=1e-10).fit(logits[:, None] / 2, truth)
    assert calibration.bends == ()
    assert (calibration.slope, calibration.offsets[1]) == pytest.approx(
        (*best.coef_[0], *best.intercept_), abs=1e-3
    )


def test_bends_out_of_order_are_refused():
    with pytest.raises(ValueError, match="rising margins"):
        Calibration(slope=1, offsets=(0, 0), bends=[{"margin": 2, "slope": 5}, {"margin": 0, "slope": 0.1}])
