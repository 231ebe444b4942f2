import numpy as np
import pytest
from scipy.stats import ks_2samp

from svmq.core.data.features import CategoryFeature
from svmq.core.data.table import Categories
from svmq.core.monitoring.drift import Histogram, measure_drift, psi
from svmq.core.monitoring.familiarity import Familiar
from svmq.core.monitoring.gates import Gates, RunFacts
from svmq.core.monitoring.reference import count_column
from svmq.core.specs.segments import Drift, DriftReport

TRAINING = np.random.default_rng(0).lognormal(size=5000)


def drift(values, training=TRAINING, weights=None):
    reference = Histogram.of_numbers(training, np.ones(len(training)) if weights is None else weights)
    return measure_drift(reference, reference.count_numbers(np.asarray(values, float)))


def test_psi_of_known_shares():
    assert psi(np.full(4, 0.25), np.array([0.4, 0.3, 0.2, 0.1])) == pytest.approx(0.228217, abs=1e-6)


def test_psi_is_taken_over_deciles_and_ks_matches_scipy():
    tonight = np.random.default_rng(1).lognormal(0.4, size=20_000)
    shares = np.histogram(tonight, np.r_[0, np.quantile(TRAINING, np.arange(1, 10) / 10), np.inf])[0] / 20_000

    found = drift(tonight)

    assert found.psi == pytest.approx(psi(np.full(10, 0.1), shares), abs=0.002)
    assert found.ks == pytest.approx(ks_2samp(TRAINING, tonight).statistic, abs=0.01)


@pytest.mark.parametrize("rows", [1, 5, 20, 100, 1000])
def test_small_samples_of_the_training_data_raise_no_alarm(rows):
    rng = np.random.default_rng(rows)

    assert not any(drift(rng.choice(TRAINING, rows)).flagged for _ in range(300))


@pytest.mark.parametrize(
    "tonight",
    [TRAINING[:100] * 100, np.where(np.arange(500) % 2, np.nan, TRAINING[:500])],
    ids=["cents", "gaps"],
)
def test_a_real_change_is_flagged(tonight):
    assert drift(tonight).flagged


def test_a_column_that_was_nearly_all_zeros_is_flagged_when_it_fills():
    training = np.r_[np.zeros(4900), TRAINING[:100]]

    assert drift(np.r_[np.zeros(600), TRAINING[:400]], training).psi > 0.25


def test_a_stand_in_below_a_common_lowest_value_is_flagged():
    counts = np.arange(400.0) % 4

    assert drift(np.where(counts == 0, -999, counts), counts).flagged


@pytest.mark.parametrize(
    "stored",
    [
        lambda x: x.astype(np.float32),
        lambda x: x.round(2),
        lambda x: x * (1 + 1e-15),
        lambda x: x * (1 - 1e-15),
    ],
    ids=["float32", "rounded", "an ulp up", "an ulp down"],
)
@pytest.mark.parametrize("values", [[0.1], [0.1, 0.2, 0.7], [1 / 3, 2 / 3, 1], [0.3, 0.1 + 0.2, 0.6]])
def test_the_same_values_stored_another_way_are_no_drift(stored, values):
    training = np.resize(values, 3000)

    assert drift(stored(training), training).psi < 1e-3


def test_the_reference_honours_weights():
    kept = (TRAINING > 1) | (np.arange(5000) % 10 == 0)
    sample, weights = TRAINING[kept], np.where(TRAINING[kept] > 1, 1.0, 10.0)

    assert drift(TRAINING, sample).flagged
    assert drift(TRAINING, sample, weights).psi < 0.03


def test_unseen_categories_count_as_drift():
    known = Categories(np.arange(900) % 3, ("a", "b", "c"))
    feature = CategoryFeature.fit("c", known)
    reference = Histogram.of_column(feature, known, np.ones(900))

    tonight = Categories(np.arange(300) % 3, ("a", "b", "z"))

    found = measure_drift(
        reference, count_column(feature, tonight, reference, Familiar(rows=900, gap_share=0))[0]
    )

    assert (found.flagged, found.ks) == (True, None)


@pytest.mark.parametrize(
    ("run", "reason"),
    [
        ({}, None),
        ({"blank_ids": 100}, None),
        ({"blank_ids": 101}, "101 of 1,000 rows have no id."),
        ({"last_line_ended": False}, None),
        ({"last_row_sound": False}, None),
        (
            {"last_line_ended": False, "last_row_sound": False},
            "The file ends in the middle of a row, so its copy may have stalled.",
        ),
        ({"rejected": 10}, None),
        ({"rejected": 11}, "11 of 1,000 rows (1.1%) were rejected, and the limit is 1%."),
        ({"rows": 500}, "The file has 500 rows, and the last run had 1,000."),
        ({"sha256": "last"}, "The file is identical to the last run's."),
        (
            {"drift": DriftReport(score=Drift(psi=0.3, ks=0, significant=True, flagged=True))},
            "PSI is above 0.25 in the score (0.30).",
        ),
        ({"drift": DriftReport(score=Drift(psi=0.3, ks=0, significant=False, flagged=False))}, None),
    ],
)
def test_each_gate_holds_for_its_own_reason(run, reason):
    gates = Gates(
        max_rejects=0.01,
        max_psi=0.25,
        scheduled=True,
        max_fall=0.3,
        previous_rows=1000,
        previous_sha256="last",
    )

    holds = gates.holds(RunFacts(**{"rows": 1000, "rejected": 0, "sha256": "new"} | run))

    assert holds == ([reason] if reason else [])
