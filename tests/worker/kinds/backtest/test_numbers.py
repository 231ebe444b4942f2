"""Back-tests of a regression."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, ttest_rel
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

from svmq import InputError, UsageError
from svmq.core.backtest.disclosure import is_exposed, public_backtest
from svmq.core.specs.results import BacktestResult
from tests.support.data import defaults

QUICK = {"task": "regression", "kernel": "additive", "interactions": 0, "cv": 3, "id": "id"}


def book(rows, seed=0):
    return defaults(rows, seed)[["ltv", "age", "region", "exposure"]].assign(
        id=[f"L{at}" for at in range(rows)]
    )


@pytest.fixture(scope="module")
def published(client):
    """Three months of scores beside their outcomes. The last month has only 20."""
    client.train(book(1500), "exposure", name="drawn", **QUICK).wait()
    new, months = book(820, seed=1), []
    for at in range(3):
        job = client.score("drawn", new[400 * at : 400 * at + 400], as_of=f"2025-0{at + 1}-15").wait()
        months.append(job.to_frame().assign(period=f"2025-0{at + 1}"))
    return new.merge(pd.concat(months))[["id", "exposure", "region", "prediction", "period"]]


def test_every_figure_equals_an_independent_computation(client, published):
    extra = pd.DataFrame({"id": ["nobody", "later", "odd"], "exposure": [1.0, None, "open"]})

    job = client.backtest("drawn", pd.concat([published, extra]).astype({"exposure": "string"}), by="region")

    result, then = job.wait().result, client.models.get("drawn")["metrics"]
    assert [result[name] for name in ("matched", "unmatched", "open", "rejected")] == [820, 1, 1, 1]
    groups = [*(rows for _, rows in published.groupby("period")), published]
    for found, rows in zip([*result["periods"], *result["versions"]], groups, strict=True):
        pair = rows.exposure, rows.prediction
        assert (found["observed"], found["stated"]) == pytest.approx([each.mean() for each in pair])
        assert [found["metrics"][name] for name in ("rmse", "mae", "r2")] == pytest.approx(
            [metric(*pair) for metric in (root_mean_squared_error, mean_absolute_error, r2_score)]
        )
        if len(rows) == 20:
            assert not {"mean_p", "rmse_p", "jeffreys_p"} & found.keys()
            continue
        squares = (rows.exposure - rows.prediction) ** 2
        now = squares.std(ddof=0) / np.sqrt(4 * squares.sum())
        error = np.hypot(now, (then["rmse_high"] - then["rmse"]) / norm.ppf(0.975))
        assert found["mean_p"] == pytest.approx(ttest_rel(*pair, alternative="greater").pvalue)
        assert found["rmse_p"] == pytest.approx(norm.sf((squares.mean() ** 0.5 - then["rmse"]) / error), 1e-4)
    tenths = published.groupby(pd.qcut(published.prediction.rank(), 10), observed=True).exposure.mean()
    assert [each["observed"] for each in result["evidence"]["prediction_bands"]] == pytest.approx(
        tenths.tolist(), 0.05
    )
    assert {each["value"]: each["mean_prediction"] for each in result["segments"]} == pytest.approx(
        published.groupby("region").prediction.mean().to_dict()
    )
    assert result["verdict"] == "Version 1 passes both tests."


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (lambda rows: rows.assign(exposure=rows.exposure * 1.3), "predicts too little"),
        (lambda rows: rows.assign(exposure=rows.exposure * 100), "have the unit of its training"),
        (lambda rows: rows.assign(exposure=rows.exposure * 0.7), "predicts too much"),
        (lambda rows: rows.assign(exposure=rows.exposure.to_numpy()[::-1]), "has larger errors"),
        (lambda rows: rows[:10], "too few outcomes"),
    ],
)
def test_the_verdict_says_what_is_wrong(svmq, published, tmp_path, change, verdict):
    change(published).to_csv(tmp_path / "outcomes.csv", index=False)

    printed = svmq("backtest", "drawn", tmp_path / "outcomes.csv")

    assert verdict in printed
    assert "Predicted" in printed
    assert not any(word in printed for word in ("AUC", "risk", "Jeffreys", "calibrate"))


def test_the_public_see_no_small_month_and_no_outcomes_that_are_all_alike(client, published):
    whole, alike = (
        BacktestResult.model_validate(client.backtest("drawn", rows).wait().result)
        for rows in (published, published.assign(exposure=0.5))
    )

    assert (is_exposed(whole), is_exposed(alike)) == (False, True)
    assert [each.rows for each in public_backtest(whole).periods] == [400]


def test_an_rmse_that_was_weighted_at_training_is_no_yardstick(client, name):
    client.train(book(600).assign(w=np.arange(1, 601) / 7), "exposure", name=name, weight="w", **QUICK).wait()
    client.score(name, new := book(300, seed=2)).wait()

    result = client.backtest(name, new).wait().result

    assert "rmse_p" not in result["versions"][0]
    assert result["verdict"] == "Version 1 passes the test of its mean."


def test_two_amounts_for_one_id_and_a_reference_group_are_refused(client, published):
    with pytest.raises(InputError, match="rows 1 and 821 contradict"):
        client.backtest("drawn", pd.concat([published, published[:1].assign(exposure=1.0)])).wait()
    with pytest.raises(UsageError, match="predicts a number"):
        client.backtest("drawn", published, by="region", reference={"region": "north"}).wait()
