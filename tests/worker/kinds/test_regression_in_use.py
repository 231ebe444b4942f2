"""A regression after its training: gates, reason codes, outputs, audits, canaries and schedules."""

import json

import numpy as np
import pandas as pd
import pytest
import schemathesis

from svmq import HeldError, UsageError
from svmq.core.errors import ConflictError
from svmq.store.db.tables import Task
from svmq.store.storage.datasets import load_table, save_table
from svmq.store.storage.files import StoredFile
from tests.support.data import defaults, save
from tests.support.waiting import wait_for
from tests.support.warehouse import Warehouse

QUICK = {"task": "regression", "kernel": "additive", "interactions": 0, "cv": 2, "id": "id"}
CODES = [
    {"column": "ltv", "code": "R1", "text": "A large loan"},
    {"column": "age", "code": "R2", "text": "Its history"},
    {"column": "region", "code": "R2", "text": "Its history"},
]


def book(rows=600, seed=0, target="lgd"):
    frame = defaults(rows, seed)
    return frame[["ltv", "age", "region"]].assign(y=frame[target], id=[f"L{row}" for row in range(rows)])


@pytest.fixture(scope="module")
def lgd(client):
    """Its predictions are often exactly 0, as the squared loss is cut off there."""
    client.train(book(), "y", name="lgd", loss="squared", **QUICK).wait()
    return "lgd:1"


def test_a_gate_compares_errors_and_a_rollback_undoes_it(svmq, client, name):
    for ignored in ("ltv", "age", ["age", "region"]):
        client.train(book(), "y", name=name, ignore=ignored, fresh=True, **QUICK).wait()
    save(book(seed=1), "later.csv")
    evaluation = client.evaluate(f"{name}:2", "later.csv", against=name).wait()
    ours, theirs = (each["metrics"]["rmse"] for each in (evaluation.result, evaluation.result["against"]))

    with pytest.raises(HeldError, match="lower the RMSE by at least"):
        client.models.promote(f"{name}:2", evaluation=evaluation.id, min_gain=theirs - ours + 1e-6)
    with pytest.raises(UsageError, match="--max-shift is for an approval rate"):
        client.models.promote(f"{name}:2", evaluation=evaluation.id, max_shift=0.1)
    printed = svmq(
        "models", "promote", f"{name}:2", "--gate", "later.csv", "--min-gain", theirs - ours - 1e-6
    )
    svmq("models", "promote", f"{name}:3", "--gate", "later.csv", expect=5)

    assert f"RMSE {ours:.4g} against {theirs:.4g}" in printed
    assert f"{name}:1 is now the champion" in svmq("models", "rollback", name)


def test_a_gate_holds_a_version_with_lower_errors_but_a_clear_bias(client, name):
    client.train(book(), "y", name=name, ignore="ltv", **QUICK).wait()
    client.train(book().eval("y = 0.8 * y"), "y", name=name, fresh=True, **QUICK).wait()
    evaluation = client.evaluate(f"{name}:2", book(seed=1), against=name).wait()

    assert evaluation.result["against"]["rmse_difference"]["high"] < 0
    with pytest.raises(HeldError, match=r"clearly more biased: it predicts 0\.\d+ on average"):
        client.models.promote(f"{name}:2", evaluation=evaluation.id)


def test_a_version_that_is_worse_than_the_mean_needs_force(client, name):
    options = {"kernel": "sigmoid", "gamma": 5, "epsilon": 1, "C": 1e4, "cv": 2}
    result = (
        client.train(book(300, target="profit"), "y", name=name, task="regression", id="id", **options)
        .wait()
        .result
    )

    assert result["metrics"]["r2"] < -1
    assert not result["champion"]
    with pytest.raises(ConflictError, match=r"needs --force.*worse than predicting the mean"):
        client.models.promote(f"{name}:1")
    assert client.models.promote(f"{name}:1", force=True)["version"] == 1


@pytest.mark.parametrize(
    ("options", "refusal"),
    [
        ({"cutoff": 0.3}, "--cutoff is for classes"),
        ({"approve": 0.8}, "--approve is for classes"),
        ({"base_rate": 0.1}, "--base-rate is for classes"),
        ({"points_odds": 20}, "--points-odds is for classes"),
        ({"grades": [{"grade": "A", "max_probability": 1}]}, "--grades is for classes"),
        ({"calibrate_on": book(seed=1)}, "--calibrate-on is for classes.*train it again"),
        ({}, "give --reason-codes"),
    ],
)
def test_only_reason_codes_can_be_adjusted(client, lgd, options, refusal):
    with pytest.raises(UsageError, match=refusal):
        client.models.adjust(lgd, **options).wait()


def test_reason_codes_sum_their_columns_and_change_no_prediction(svmq, client, lgd):
    new, contributions = book(80, seed=1), client.models.load(lgd).explain(book(80, seed=1))
    printed = svmq("models", "adjust", lgd, "--reason-codes", save(pd.DataFrame(CODES), "codes.csv"))
    coded = f"lgd:{client.models.get(lgd)['versions'][0]['version']}"

    before, after = (client.score(ref, new, reasons="adverse").wait().to_frame() for ref in (lgd, coded))

    sums = pd.DataFrame({"R1": contributions.ltv, "R2": contributions.age + contributions.region})
    adverse = sums.max(axis=1) > 0
    assert "the reason codes" in printed
    assert after.prediction.tolist() == before.prediction.tolist()
    assert after.reason_code_1[adverse].tolist() == sums.idxmax(axis=1)[adverse].tolist()
    assert after.contribution_1[adverse].tolist() == pytest.approx(
        sums.max(axis=1)[adverse].tolist(), abs=1e-6
    )
    assert after.reason_code_1[~adverse].isna().all()
    assert after.note.isna().all()


def test_segments_have_their_mean_prediction_and_no_approvals(svmq, client, lgd):
    result = json.loads(
        svmq("score", lgd, save(book(seed=1), "new.csv"), "--by", "region", "-o", "s.csv", "--json")
    )["result"]

    means = pd.read_csv("s.csv").prediction.groupby(book(seed=1).region).mean()
    assert {each["value"]: each["mean_prediction"] for each in result["segments"]} == pytest.approx(
        means.to_dict()
    )
    assert not any(each["approval_rate"] or each["remark"] for each in result["segments"])
    assert client.models.get(lgd)["cutoff"] is client.models.get(lgd)["points"] is None


@pytest.mark.parametrize("unit", [1e-9, 1e18])
def test_every_output_holds_the_same_numbers(client, name, tmp_path, unit):
    client.train(book(target="profit").eval(f"y = y * {unit}"), "y", name=name, **QUICK).wait()
    new = book(300, seed=1).astype({"ltv": str})
    new.loc[5, "ltv"] = "oops"
    readers = {
        "s.csv": lambda path: pd.read_csv(path, converters={"prediction": lambda text: float(text or "nan")}),
        "s.jsonl": lambda path: pd.DataFrame(map(json.loads, path.read_text().splitlines())),
        "s.parquet": pd.read_parquet,
        "parts/": pd.read_parquet,
    }
    expected = np.insert(client.models.load(name).predict(new.drop(index=5)), 5, np.nan)

    for output, read in readers.items():
        client.score(name, new, f"{tmp_path}/{output}", reasons="all").wait()

        np.testing.assert_array_equal(read(tmp_path / output).prediction.to_numpy(float), expected)
    assert [each["matches"] for each in client.audit(name, "L7")] == [True] * 4


def test_an_audit_takes_a_prediction_of_zero_for_a_prediction(svmq, client, lgd):
    row = book(1).assign(ltv=0.2, age=4.7, region="north", id="safest")
    assert client.score(lgd, row).wait().to_frame().prediction[0] == 0

    printed = svmq("audit", "lgd", "safest")

    assert ": 0.0, by lgd:1" in printed
    assert "the same" in printed


@pytest.mark.parametrize(
    ("unit", "factor", "differences"), [(1e-9, 1.01, ["prediction"]), (1e9, 1 + 1e-7, [])]
)
def test_an_audit_measures_a_difference_in_the_targets_unit(client, service, name, unit, factor, differences):
    client.train(book(target="profit").eval(f"y = y * {unit}"), "y", name=name, **QUICK).wait()
    job, store = client.score(name, book(1).assign(ltv=1.5)).wait(), service.store()
    with store.database.write() as session:
        task = session.get_one(Task, job.tasks()[0]["id"])
        scores = load_table(store.files, StoredFile(**task.result["scores"]))
        moved = [scores["prediction"].to_numpy() * factor]
        forged = scores.set_column(scores.column_names.index("prediction"), "prediction", moved)
        task.result = task.result | {"scores": save_table(store.files, "jobs/forged", forged).as_json()}

    (decision,) = client.audit(name, "L0")

    assert decision["differences"] == differences


def test_a_canary_is_compared_by_its_mean_prediction(svmq, client, remote, http, api, name):
    for _ in range(2):
        client.train(book(target="profit"), "y", name=name, **QUICK).wait()
    remote.models.canary(f"{name}:2", 0.5)

    answers = pd.DataFrame(remote.predict(name, book(100, seed=1), reasons="all")["predictions"])

    def traffic():
        seen = remote.models.traffic(name)["versions"]
        return sum(version["rows"] for version in seen) == 100 and seen

    seen, means = (
        wait_for(traffic, "the traffic to be counted"),
        answers.groupby("model_version").prediction.mean(),
    )
    assert [each["mean_prediction"] for each in seen] == pytest.approx(means.tolist())
    assert {each[figure] for each in seen for figure in ("mean_score", "positive_share")} == {None}
    printed = svmq("models", "canary", name)
    assert ("Mean prediction" in printed, "Positive" in printed) == (True, False)
    assert f'svmq_predictions_total{{model="{name}"' in http.get("/metrics").text


def test_the_routes_keep_to_the_openapi_document(client, http, lgd):
    schema = schemathesis.openapi.from_dict(http.get("/openapi.json").json())
    new = book(100, seed=3)
    jobs = [client.score(lgd, new, by="region"), client.evaluate(lgd, new), client.backtest(lgd, new)]
    asked = [("GET", "/v1/jobs/{job_id}", f"/v1/jobs/{job.wait().id}", None) for job in jobs]
    asked += [
        ("GET", "/v1/models/{ref}", f"/v1/models/{lgd}", None),
        ("GET", "/v1/models/{name}/traffic", "/v1/models/lgd/traffic", None),
        ("POST", "/v1/models/{name}/predict", "/v1/models/lgd/predict", {"rows": new[:2].to_dict("records")}),
    ]

    for method, route, url, body in asked:
        response = http.request(method, url, json=body)

        assert response.status_code == 200
        schema[route][method].validate_response(response)


def test_a_schedule_publishes_and_is_held_when_the_predictions_drift(svmq, night, lgd, service):
    night.add(lgd, max_psi=0.25, shadow=lgd)
    published = night.run(book(300, seed=1), "published")
    mean = pd.read_csv(night.output).prediction.mean()

    night.pass_a_day(service.store())
    night.run(book(300, seed=2).eval("ltv = 1.2 + ltv / 4"), "held")

    assert "PSI is above 0.25 in" in json.dumps(night.only_alert())
    assert "the score" in json.dumps(night.only_alert())
    assert f"mean {mean:.4g}" in svmq("schedules", "runs", night.name)
    assert published["mean_prediction"] == pytest.approx(mean)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_table_of_scores_has_numbers(request, client, lgd, tmp_path, monkeypatch, database):
    url = (
        request.getfixturevalue(database).new_database()
        if database == "postgres"
        else f"sqlite:///{tmp_path}/dw.db"
    )
    monkeypatch.setenv("SVMQ_CONNECTION_DW", url)
    (warehouse := Warehouse(url)).run("CREATE TABLE unused (a INTEGER)")

    job = client.score(lgd, book(50, seed=1), "sql://dw/scores").wait()

    found = warehouse.frame('SELECT prediction FROM scores ORDER BY "row"').prediction
    assert found.tolist() == job.to_frame().prediction.tolist()
