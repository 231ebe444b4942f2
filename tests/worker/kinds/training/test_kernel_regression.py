"""The named kernels with --task regression."""

import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from svmq import UsageError
from tests.support.data import loans

REGRESSION = {"task": "regression", "id": "id", "kernel": "rbf", "cv": 2}


def balances(rows=300):
    """Dollars that rise with debt and income, and may be negative."""
    frame = loans(rows)[["id", "income", "debt"]]
    noise = np.random.default_rng(1).normal(size=rows)
    return frame.assign(balance=frame.income * (frame.debt**2 - 0.2) + 2000 * noise)


def test_c_and_epsilon_mean_what_they_mean_in_libsvm(client, name):
    frame = balances().assign(w=np.resize([1.0, 1.5, 0.5], 300))
    settings = {"C": 20_000, "epsilon": 1500, "gamma": 0.5}

    result = (
        client.train(
            frame, "balance", name=name, weight="w", scale="standard", tol=1e-6, **settings, **REGRESSION
        )
        .wait()
        .result
    )
    scores = client.score(name, frame, reasons="all").wait().to_frame()

    rows = (
        StandardScaler()
        .fit(frame[["income", "debt"]], sample_weight=frame.w)
        .transform(frame[["income", "debt"]])
    )
    peer = SVR(**settings).fit(rows, frame.balance, sample_weight=frame.w)
    coefs = peer.dual_coef_[0]
    sums = peer.predict(peer.support_vectors_) - peer.intercept_
    objective = coefs @ (frame.balance[peer.support_] - sums / 2) - 1500 * np.abs(coefs).sum()
    assert result["params"].items() >= (settings | {"loss": "hinge"}).items()
    assert scores["prediction"].to_numpy(float) == pytest.approx(peer.predict(rows), abs=2)
    assert result["fits"][0]["objective"] == pytest.approx(objective, rel=1e-6)
    assert result["fits"][0]["support_vectors"] == len(coefs)
    assert set(scores["reason_1"].dropna()) == {"income", "debt"}
    assert any("does not aim at the mean" in note for note in result["notes"])


@pytest.mark.parametrize("loss", [None, "hinge"])
def test_the_defaults_give_the_same_model_in_any_unit(client, name, loss):
    frame, options = balances(), REGRESSION | ({"loss": loss} if loss else {})

    dollars, millions = (
        client.train(frame.assign(balance=frame.balance / unit), "balance", name=f"{name}-{unit}", **options)
        .wait()
        .result
        for unit in (1, 1_000_000)
    )

    assert dollars["metrics"]["r2"] > 0.7
    assert dollars["metrics"]["rmse"] == pytest.approx(1e6 * millions["metrics"]["rmse"], rel=1e-3)
    assert dollars["params"]["loss"] == (loss or "squared")
    epsilon = 0.1 * frame.balance.std() if loss else 0
    assert dollars["params"]["epsilon"] == pytest.approx(epsilon, rel=0.05)


def test_a_search_ranks_c_gamma_and_epsilon_by_their_error(client, name):
    grid = {"C": [1, 50_000], "gamma": [0.1, 0.5], "epsilon": [1000, 30_000]}

    result = client.search(balances(), "balance", name=name, **grid, **REGRESSION).wait().result

    errors = [candidate["metrics"]["rmse"] for candidate in result["candidates"]]
    assert len(set(errors)) == 8
    assert errors == sorted(errors)
    assert (result["params"]["C"], result["params"]["epsilon"]) == (50_000, 1000)
    assert any("smallest epsilon" in note for note in result["notes"])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_tube_that_holds_every_row_gives_a_constant(client, name, kernel):
    frame = balances(60)

    client.train(frame, "balance", name=name, epsilon=1e7, **REGRESSION | {"kernel": kernel}).wait()

    predicted = (
        client.score(f"{name}:1", frame, reasons="all").wait().to_frame()["prediction"].to_numpy(float)
    )
    assert predicted == pytest.approx((frame.balance.min() + frame.balance.max()) / 2, abs=0.1)


def test_a_hard_margin_is_refused(client, name):
    with pytest.raises(UsageError, match="A regression has no hard margin"):
        client.train(balances(), "balance", name=name, C="inf", **REGRESSION)
