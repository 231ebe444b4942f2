import numpy as np
import pytest
from sklearn import metrics as reference

from svmq.core.evidence.auc import Auc
from svmq.core.evidence.curves import compare, describe
from svmq.core.evidence.metrics import Judged
from svmq.core.model.calibration import class_scores, softmax
from svmq.core.model.policy import Policy
from svmq.core.specs.jobs import PointsScale


def judged(classes=2, rows=500, seed=0, weighted=False):
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=rows)
    margins = (np.eye(classes)[truth] + rng.normal(size=(rows, classes))).round(1)[:, classes == 2 :]
    weights = rng.uniform(0.5, 3, rows) if weighted else np.ones(rows)
    return Judged(truth, weights, margins, softmax(class_scores(margins)))


def test_the_metrics_of_six_known_rows():
    risk = np.array([0.1, 0.2, 0.2, 0.4, 0.6, 0.9])

    found = Judged(np.array([0, 0, 1, 0, 1, 1]), np.ones(6), risk[:, None], np.c_[1 - risk, risk]).metrics()

    expected = {"auc": 0.8333, "gini": 0.6667, "ks": 0.6667, "brier": 0.17}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize("classes", [2, 4])
def test_weighted_metrics_with_ties_match_scikit_learn(classes):
    answers = judged(classes, weighted=True)
    truth, called, weighted = answers.truth, answers.predicted, {"sample_weight": answers.weights}
    one_hot = truth if classes == 2 else np.eye(classes)[truth]

    expected = {
        "auc": reference.roc_auc_score(one_hot, answers.margins.squeeze(), **weighted),
        "accuracy": reference.accuracy_score(truth, called, **weighted),
        "balanced_accuracy": reference.balanced_accuracy_score(truth, called, **weighted),
        "f1": reference.f1_score(truth, called, average="binary" if classes == 2 else "macro", **weighted),
        "log_loss": reference.log_loss(truth, answers.probabilities, **weighted),
        "brier": reference.brier_score_loss(truth, answers.probabilities, **weighted),
    }
    if classes == 2:
        expected["average_precision"] = reference.average_precision_score(truth, answers.margins, **weighted)
    assert {name: answers.metrics()[name] for name in expected} == pytest.approx(expected)


def test_the_interval_covers_the_true_auc_about_95_times_in_100():
    true_auc = judged(rows=400_000, seed=1000).auc.value

    intervals = [judged(rows=300, seed=seed).auc.interval() for seed in range(400)]

    assert 0.92 < np.mean([low < true_auc < high for low, high in intervals]) < 0.98


def test_a_difference_between_like_models_has_a_narrower_interval_than_either():
    ours = judged()
    noisy = ours.margins + np.random.default_rng(1).normal(scale=0.1, size=ours.margins.shape)

    difference = compare(ours, Judged(ours.truth, ours.weights, noisy, None)).as_json()["auc_difference"]

    low, high = ours.auc.interval()
    assert 0 < difference["high"] - difference["low"] < (high - low) / 4


def test_the_auc_over_folds_ignores_each_folds_own_offset():
    answers, folds = judged(), np.arange(500) % 5
    scores, positive = answers.margins[:, 0], answers.truth == 1

    found = Auc.over_folds(scores + 100 * folds, positive, answers.weights, folds)

    each = [reference.roc_auc_score(positive[folds == fold], scores[folds == fold]) for fold in range(5)]
    assert found.value == pytest.approx(np.mean(each))


def test_the_curves_account_for_every_row():
    answers = judged()

    evidence = describe(
        answers, ("good", "bad"), Policy(calibration=None, cutoff=0.5, points=PointsScale())
    ).as_json()

    roc, bands = evidence["roc"], evidence["bands"]
    area = np.trapezoid(roc["true_positive_rate"], roc["false_positive_rate"])
    assert area == pytest.approx(answers.auc.value, abs=0.002)
    assert sum(band["rows"] * band["bad_rate"] for band in bands) == pytest.approx(answers.truth.sum())
    assert bands[0]["bad_rate"] > bands[-1]["bad_rate"]
    for row in evidence["cutoffs"]:
        approved = answers.probabilities[:, 1] < row["cutoff"]
        assert (row["approval_rate"], row["bad_rate"]) == pytest.approx(
            (approved.mean(), answers.truth[approved].mean())
        )
