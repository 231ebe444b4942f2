"""The baseline is one that a validator would accept."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, QuantileTransformer, StandardScaler

from svmq.core.data.encoded import Encoded
from svmq.core.data.examples import Examples, output_classes
from svmq.core.data.table import Numbers, take_rows, word_values
from svmq.core.evidence.baseline import Baseline
from svmq.core.evidence.design import Design
from svmq.core.evidence.regression import Regression
from svmq.core.model.calibration import class_scores, softmax

TRAINING_ROWS, ROWS = 1200, 6000


def wide_and_skewed(rng):
    normal = rng.normal(size=(ROWS, 40))
    return np.exp(1.5 * normal), 0.25 * normal[:, :12].sum(axis=1)


def linear_in_the_amounts(rng):
    amounts = rng.exponential(size=(ROWS, 8))
    return amounts, 0.7 * (amounts[:, 0] + amounts[:, 1] - amounts[:, 2] - 1)


def risky_at_both_ends(rng):
    amounts = rng.normal(size=(ROWS, 6))
    return amounts, 1.5 * (np.abs(amounts[:, :3]) > 1).sum(axis=1) - 1.5


def margins_of_baseline(table, truth):
    examples = Examples(table, truth, np.ones(len(truth)), ("good", "bad"))
    training = examples.take(np.arange(TRAINING_ROWS))
    model = Baseline.model_validate(Baseline.prepare(training, {}).fit(training).as_json())
    return model.margins(take_rows(table, np.arange(TRAINING_ROWS, len(truth))))[:, 0]


def aucs_of_baseline_and_rivals(book, seed):
    rng = np.random.default_rng(seed)
    amounts, risk = book(rng)
    truth = 1 * (risk + rng.logistic(size=ROWS) > 1.5)
    rivals = [
        make_pipeline(form, LogisticRegression(C=c, max_iter=500))
        .fit(amounts[:TRAINING_ROWS], truth[:TRAINING_ROWS])
        .decision_function(amounts[TRAINING_ROWS:])
        for form in (QuantileTransformer(n_quantiles=100), StandardScaler(), KBinsDiscretizer(8))
        for c in (0.03, 1)
    ]
    ours = margins_of_baseline({str(at): Numbers(each) for at, each in enumerate(amounts.T)}, truth)
    return [roc_auc_score(truth[TRAINING_ROWS:], margins) for margins in (ours, *rivals)]


@pytest.mark.parametrize("book", [wide_and_skewed, linear_in_the_amounts, risky_at_both_ends])
def test_it_is_level_with_the_best_regression_on_ranks_standardised_values_or_bins(book):
    """One small sample can favour any of them by 0.01, so the AUCs are means over several."""
    ours, *rivals = np.mean([aucs_of_baseline_and_rivals(book, seed) for seed in range(6)], axis=0)

    assert ours > max(rivals) - 0.005 > 0.65


def test_a_word_is_told_from_a_gap():
    truth = np.arange(2000) % 2
    values = np.where(truth, word_values(np.array([0])), np.nan)

    margins = margins_of_baseline({"x": Numbers(values, ("never",))}, truth)

    assert roc_auc_score(truth[TRAINING_ROWS:], margins) == 1


@pytest.mark.parametrize("classes", [2, 3])
def test_with_given_penalties_it_is_scikit_learns_logistic_regression(classes):
    rng = np.random.default_rng(0)
    truth, codes = rng.integers(classes, size=300), rng.integers(3, size=(300, 1), dtype=np.int32)
    numbers = (truth + rng.normal(size=300))[:, None]
    design, outputs = Design.of(Encoded(numbers, codes, (3,), None)), output_classes(tuple("pqr"[:classes]))

    coefs = Regression(design, truth, np.ones(300), outputs).fit(np.full(4, 0.25))

    dense = np.hstack([numbers, np.eye(3)[codes[:, 0]]])
    theirs = LogisticRegression(C=0.25, tol=1e-8).fit(dense, truth).predict_proba(dense)
    np.testing.assert_allclose(softmax(class_scores(design.times(coefs).T)), theirs, atol=3e-3)
