"""A part joins a blend only for a gain that is beyond chance."""

import numpy as np
import pytest
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import roc_auc_score

from svmq.core.data.examples import Examples
from svmq.core.data.folds import Folds
from svmq.core.ensemble.gains import Gain
from svmq.core.ensemble.judges import ClassJudge, NumberJudge
from svmq.core.ensemble.mixing import Mix
from svmq.core.targets.families import FAMILIES
from svmq.core.targets.link import Link


def gain(seed, rows, strength, copies=1, grouped=False, weights=None):
    """Judge a part that knows a signal of this `strength`, on rows that each come in so many `copies`."""
    known, signal, noise = np.random.default_rng(seed).logistic(size=(3, rows)).repeat(copies, axis=1)
    truth, groups = 1 * (known + strength * signal + noise > 0), np.arange(rows).repeat(copies)
    examples = Examples({}, truth, np.ones(len(truth)) if weights is None else weights, ("good", "bad"))
    folds = Folds(np.zeros(len(truth), np.int64), groups=groups if grouped else None)
    judge = ClassJudge(examples, folds, known[:, None])
    mixed = judge.mix(signal[:, None]).margins(judge.base, signal[:, None])
    found = judge.gain("a part", mixed, mixed, settings=1)
    assert found.after == pytest.approx(roc_auc_score(truth, mixed, sample_weight=weights))
    return found


def test_a_real_gain_is_proven_only_on_enough_rows():
    assert [gain(0, rows, 0.15).verdict for rows in (200, 8000)] == ["chance", "beyond chance"]


def test_a_sure_gain_that_is_tiny_is_not_worth_a_blend():
    assert gain(0, 200_000, 0.025).verdict == "slight"


def test_copies_of_a_borrower_prove_nothing_once_they_are_grouped():
    apart, grouped = (
        sum(gain(seed, 150, 0, copies=30, grouped=grouped).is_proven for seed in range(40))
        for grouped in (False, True)
    )

    assert grouped <= 1 < 6 <= apart


def test_a_few_heavy_rows_count_as_few():
    weights = np.where(np.arange(8000) < 100, 1000.0, 1.0)

    assert not gain(0, 8000, 0.15, weights=weights).is_proven
    assert gain(0, 8000, 0.15, weights=np.full(8000, 1e-6)).is_proven


@pytest.mark.parametrize(
    ("metric", "before", "after", "words"),
    [
        ("auc", 0.99991, 0.99995, "AUC from 0.99991 to 0.99995"),
        ("rmse", 28724.2, 28527.9, "28,724 to 28,528"),
    ],
)
def test_the_sentence_shows_enough_digits(metric, before, after, words):
    assert words in Gain("a part", metric, before, after, 0, "beyond chance").clause


def test_the_mix_of_a_number_is_its_familys_regression_with_no_negative_weight():
    rng = np.random.default_rng(0)
    (base, added), weights = rng.normal(0, 0.5, (2, 5000)), rng.uniform(0.5, 2, 5000)
    targets = rng.poisson(np.exp(0.8 * base + 0.4 * added + 0.1)).astype(float)

    mix, contrary, useless_base = (
        Mix.fit_numbers(*terms, 0 * base, targets, weights, FAMILIES["log"])
        for terms in ((base, added), (base, -added), (-base, added))
    )

    theirs = PoissonRegressor(alpha=0, tol=1e-8).fit(np.c_[base, added], targets, weights)
    assert [mix.base, mix.added, *mix.offsets] == pytest.approx([*theirs.coef_, theirs.intercept_], abs=1e-3)
    assert (contrary.added, contrary.share) == (0, 0)
    assert useless_base.base > 0


@pytest.mark.parametrize("forward", [False, True])
def test_a_part_gets_no_credit_for_shrinking_an_overconfident_base(forward):
    known, useless, noise = np.random.default_rng(0).normal(size=(3, 3000, 1))
    examples = Examples({}, np.zeros(3000, int), np.ones(3000), (), (known / 2 + noise)[:, 0])
    judge = NumberJudge(
        examples, Folds(np.arange(3000) // 1000, forward), known, Link(name="identity", mean=0)
    )

    mixed = judge.mix(useless).margins(known, useless)

    assert judge.error(mixed).value < 0.92 * judge.error(known).value
    assert not judge.gain("a part", mixed, mixed, settings=1).is_promising
