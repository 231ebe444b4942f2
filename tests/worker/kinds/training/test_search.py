import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from svmq import JobFailedError
from svmq.core.data.folds import make_folds
from tests.support.data import blobs, loans
from tests.support.waiting import wait_for

TEXTBOOK = {"kernel": "rbf", "loss": "hinge", "scale": "standard", "class_weight": "none"}


def test_every_candidates_auc_matches_scikit_learns_on_the_same_folds(client, name):
    frame = loans(600)[["income", "debt", "outcome"]]
    truth = (frame.outcome == "bad").to_numpy(int)
    folds, _ = make_folds(truth, ("good", "bad"), 5, np.random.default_rng(0))
    grid = {"svc__C": [0.3, 3, 30], "svc__gamma": [0.1, 1]}
    peer = GridSearchCV(
        make_pipeline(StandardScaler(), SVC()), grid, scoring="roc_auc", cv=PredefinedSplit(folds.of_row)
    )
    results = peer.fit(frame[["income", "debt"]], truth).cv_results_

    job = client.search(frame, "outcome", name=name, C=[0.3, 3, 30], gamma=[0.1, 1], **TEXTBOOK).wait()

    ours = {(c["params"]["C"], c["params"]["gamma"]): c["metrics"]["auc"] for c in job.result["candidates"]}
    theirs = {
        tuple(p.values()): auc for p, auc in zip(results["params"], results["mean_test_score"], strict=True)
    }
    assert ours == pytest.approx(theirs, abs=1e-3)
    assert list(ours.values()) == sorted(ours.values(), reverse=True)
    assert (job.result["params"]["C"], job.result["params"]["gamma"]) == next(iter(ours))
    assert job.result["metrics_kind"] == "selection"
    assert sum("fold" in task["title"] for task in job.tasks()) == 2 * 5


def test_a_candidate_that_overflows_fails_once_and_the_search_goes_on(client, name):
    frame = blobs().assign(x=lambda f: f.x * 1e9)

    job = client.search(
        frame, "label", name=name, kernel="laplacian,poly", degree=30, C=1, gamma=1, scale="none", cv=2
    )

    winner, loser = job.wait().result["candidates"]
    assert (winner["state"], loser["state"], "overflow" in loser["error"]) == ("succeeded", "failed", True)
    assert all(len(task["attempts"]) == 1 for task in job.tasks())


def test_a_search_in_which_every_candidate_fails_registers_nothing(client, name):
    with pytest.raises(JobFailedError, match="Every candidate failed"):
        client.search(blobs(), "label", name=name, kernel="linear", C="inf").wait()


def test_halving_spends_all_the_folds_only_on_the_promising(client, name):
    grid = {"C": [1e-4, 1, 1e3], "gamma": [1e-3, 0.2, 100, 1000], "metric": "log-loss"}

    full, halved = (
        client.search(loans(), "outcome", name=name, halving=halving, **grid).wait().result["candidates"]
        for halving in (False, True)
    )

    assert (halved[0]["params"], halved[0]["folds"]) == (full[0]["params"], 5)
    assert [(c["state"], c["folds"]) for c in halved] == (
        [("succeeded", 5)] * 3 + [("dropped", 2)] * 3 + [("dropped", 1)] * 6
    )


def test_grouped_folds_stop_a_borrowers_twin_rows_from_flattering_the_score(client, name):
    rng = np.random.default_rng(0)
    once = pd.DataFrame(
        {"x": rng.normal(size=150), "y": rng.normal(size=150), "label": rng.integers(2, size=150)}
    )
    twins = pd.concat([once.assign(borrower=np.arange(150))] * 3)
    options = {"name": name, "C": 100, "gamma": 30}

    leaky = client.train(twins, "label", ignore="borrower", **options).wait().result["metrics"]["auc"]
    honest = client.train(twins, "label", group="borrower", **options).wait().result["metrics"]["auc"]

    assert honest < 0.65 < 0.9 < leaky


def test_validation_forward_in_time_never_judges_the_first_period(client, name):
    frame = loans(600).assign(opened=pd.date_range("2020-01-01", periods=600))

    result = client.search(frame, "outcome", name=name, time="opened", C=1).wait().result

    assert (result["rows"], result["evidence"]["rows"]) == (600, 500)


def test_leave_one_out_ranks_many_classes_by_accuracy(client, name):
    result = (
        client.search(blobs(24, classes=3), "label", name=name, cv="loo", gamma=0.5, C=[1, 10]).wait().result
    )

    assert (result["metric"], result["params"]["cv"]) == ("accuracy", 24)
    assert np.sum(result["evidence"]["confusion"], axis=1).tolist() == [8, 8, 8]


@pytest.mark.parametrize(("metric", "shift"), [("auc", 1e-9), ("brier", 0.02)])
def test_the_leaderboard_fills_while_the_search_runs(service, client, name, metric, shift):
    service.order("hang always")
    job = client.search(
        blobs(), "label", name=name, kernel="rbf,unruly", C=[0.01, 2], gamma=1, cv=2, metric=metric
    )

    def finished_rbf():
        return [entry for entry in job.refresh().data["progress"]["leaderboard"] if entry["folds"] == 2]

    try:
        board = wait_for(finished_rbf, "the first results")
    finally:
        service.order(None)

    final = {
        c["params"]["C"]: c["metrics"][metric]
        for c in job.wait().result["candidates"]
        if c["params"]["kernel"] == "rbf"
    }
    live = {entry["params"]["C"]: entry["metrics"][metric] for entry in board}
    assert live == pytest.approx(final, abs=shift)
    assert list(live.values()) == sorted(live.values(), reverse=metric == "auc")
