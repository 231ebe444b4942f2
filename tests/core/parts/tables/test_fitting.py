import itertools

import numpy as np
import pytest
from scipy.sparse import eye_array
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from svmq.core.data.table import Categories, Numbers, take_rows
from svmq.store.storage import bundles
from tests.core.parts.tables.cases import applicants, fitted, start


def joint_columns(predictor):
    scheme = predictor.tables[0].scheme
    names = [
        tuple(predictor.reason_names[at] for at in scheme.columns(table))
        for table in range(len(scheme.terms))
    ]
    variances = scheme.variances(predictor.tables[0].values, scheme.shares(predictor.background))
    return {columns: variance for columns, variance in zip(names, variances, strict=True) if len(columns) > 1}


def test_it_finds_the_pair_and_the_triple_that_are_there():
    table, positive = applicants(20_000)
    new, truth = applicants(5000, seed=1)

    full, scorecard = (fitted(table, positive, interactions=most)[0] for most in (200, 0))

    found = joint_columns(full)
    assert sorted(found, key=found.get)[-2:] == [("debt", "income", "region"), ("debt", "income")]
    assert joint_columns(scorecard) == {}
    assert roc_auc_score(truth, full.margins(new)) > roc_auc_score(truth, scorecard.margins(new)) + 0.02


@pytest.mark.parametrize("most", [1, 2, 5])
def test_it_keeps_to_the_interactions_that_it_is_allowed(most):
    assert 0 < len(joint_columns(fitted(*applicants(), interactions=most)[0])) <= most


def test_on_pure_noise_it_learns_next_to_nothing():
    rng = np.random.default_rng(0)
    table = {f"x{at}": Numbers(rng.normal(size=1000)) for at in range(15)}

    predictor, _ = fitted(table, rng.random(1000) < 0.3)

    assert predictor.margins(table).std() < 0.3


def test_levels_with_few_events_are_shrunk_nearly_as_well_as_by_their_true_spread():
    rng, names = np.random.default_rng(0), tuple(f"dealer {at}" for at in range(1000))
    risks, dealers = 1 / (1 + np.exp(3.5 - 1.5 * rng.normal(size=1000))), rng.integers(1000, size=8000)
    positive, one_hot = rng.random(8000) < risks[dealers], eye_array(1000, format="csr")

    predictor, _ = fitted({"dealer": Categories(dealers, names)}, positive)

    def expected_loss(margins):
        return np.mean(np.logaddexp(0, margins) - risks * margins)

    knowing = LogisticRegression(C=1.5**2).fit(one_hot[dealers], positive).decision_function(one_hot)
    ours = predictor.margins({"dealer": Categories(np.arange(1000), names)})[:, 0]
    assert expected_loss(ours) == pytest.approx(expected_loss(knowing), rel=0.005)


def test_each_special_value_and_the_gap_is_learned_apart():
    predictor, _ = fitted(*applicants(20_000), monotonic={"age": -1})
    table = take_rows(applicants(seed=1)[0], np.arange(500))

    def mean_margin(**values):
        return predictor.margins(
            table | {name: Numbers(np.full(500, value)) for name, value in values.items()}
        ).mean()

    assert mean_margin(age=-8.0) - mean_margin(age=-9.0) == pytest.approx(3.6, abs=0.6)
    assert mean_margin(age=-9.0) < mean_margin(age=1.0) < mean_margin(age=-8.5) == mean_margin(age=-1.0)
    assert mean_margin(income=np.nan) - mean_margin(income=0.0) == pytest.approx(0.9, abs=0.3)


def test_a_gap_that_training_never_had_counts_as_the_median_and_an_unseen_name_as_about_average():
    table, positive = applicants()
    predictor, _ = fitted(table, positive, interactions=0)
    some = take_rows(table, np.zeros(4, int))

    debts = predictor.margins(
        some | {"debt": Numbers(np.array([np.nan, np.median(table["debt"].values) - 1e-9] * 2))}
    )
    regions = predictor.margins(
        some | {"region": Categories(np.arange(4), ("north", "south", "west", "moon"))}
    )

    assert debts[0] == debts[1]
    assert regions[0] < regions[3] < regions[2]


def test_a_weight_of_two_repeats_a_row():
    table, positive = applicants(1500)
    weights = 1 + np.arange(1500) % 2
    repeated = np.repeat(np.arange(1500), weights)

    weighted, _ = fitted(table, positive, weights=weights.astype(float), tol=1e-9)
    spelled, _ = fitted(take_rows(table, repeated), positive[repeated], tol=1e-9)

    assert weighted.margins(table) == pytest.approx(spelled.margins(table), abs=1e-3)


@pytest.mark.parametrize("weight", [50.0, 1 / 1000])
def test_weighing_one_class_moves_the_odds_and_does_not_discard_the_other_as_evidence(weight):
    table, positive = applicants(600)

    plain, weighted = (
        fitted(table, positive, weights=np.where(positive, 1, w))[0].margins(table) for w in (1.0, weight)
    )

    assert weighted.std() > 0.5 * plain.std()
    stated = np.average(1 / (1 + np.exp(-weighted[:, 0])), weights=np.where(positive, 1, weight))
    assert stated / (1 - stated) == pytest.approx(positive.sum() / (~positive).sum() / weight, rel=0.2)


def test_ten_copies_of_each_borrower_are_not_ten_times_the_evidence():
    table, positive = applicants(600)
    new, truth = applicants(5000, seed=1)
    copies = np.repeat(np.arange(600), 10)

    def loss(rows, groups=None):
        predictor, _ = fitted(take_rows(table, rows), positive[rows], groups=groups)
        return log_loss(truth, 1 / (1 + np.exp(-predictor.margins(new))))

    assert loss(copies, groups=copies) == pytest.approx(loss(np.arange(600)), abs=0.005)
    assert loss(copies) > loss(copies, groups=copies) + 0.1


def test_a_kernel_learned_on_a_sample_is_solved_on_every_row():
    table, positive = applicants(60_000)
    positive &= np.arange(60_000) % 10 == 0

    predictor, fit = fitted(table, positive)

    assert len(fit.problem.rows) == 60_000
    assert np.mean(1 / (1 + np.exp(-predictor.margins(table)))) == pytest.approx(positive.mean(), rel=0.005)


@pytest.mark.parametrize("monotonic", [None, {"debt": 1}])
def test_pausing_after_every_step_and_within_rounds_changes_no_bit(monotonic):
    table, positive = applicants()
    options = {
        "monotonic": monotonic,
        "groups": np.arange(len(positive)) // 2,
        "tol": 1e-3 if monotonic else 1e-12,
    }
    straight, _ = fitted(table, positive, **options)
    fit, steps, within_rounds = start(table, positive, **options)[2], 0, 0
    pauses = itertools.cycle([True] * 3 + [False] * 30)

    while not fit.finished:
        fit.advance(should_pause=pauses.__next__)
        within_rounds += fit.is_within_a_round
        fit, steps = (
            start(table, positive, saved=bundles.unpack(bundles.pack(*fit.to_saved())), **options)[2],
            steps + 1,
        )

    assert steps - within_rounds >= 7
    assert within_rounds >= 2
    assert fit.tables().values.tobytes() == straight.tables[0].values.tobytes()


@pytest.mark.parametrize(
    "column",
    [
        Numbers(np.full(40, 7.0)),
        Numbers(np.full(40, np.nan)),
        Numbers(np.r_[np.full(39, np.nan), 1.0]),
        Numbers(np.resize([1e308, -1e308, 5e-324, 0.0], 40)),
        Numbers(1 + np.arange(40) * 2.0**-52),
        Categories(np.zeros(40, int), ("only",)),
        Categories(np.full(40, -1), ()),
        Categories(np.arange(40), tuple(f"name {at}" for at in range(40))),
    ],
)
def test_a_degenerate_column_does_no_harm(column):
    debt = np.linspace(0, 1, 40)
    monotonic = {"odd": 1} if isinstance(column, Numbers) else None

    predictor, fit = fitted(table := {"odd": column, "debt": Numbers(debt)}, debt > 0.5, monotonic)

    assert fit.converged
    assert roc_auc_score(debt > 0.5, predictor.margins(table)) > 0.99
