"""A key below the review role learns no customer's outcome."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.support.data import loans

GRADES = [{"grade": grade, "max_probability": most} for grade, most in {"A": 0.1, "B": 0.5, "C": 1}.items()]


def with_groups(frame):
    """The ten customers of the group "rare" all went bad."""
    groups = pd.Series(np.resize(["large", "large", "large", "middle", "middle", "small"], len(frame)))
    groups[frame.index[frame.outcome == "bad"][:10]] = "rare"
    return frame.assign(group=groups)


def observed(groups):
    return {each["value"]: each.get("observed") for each in groups}


@pytest.fixture(scope="module")
def trained(client):
    options = {"name": "discreet", "id": "id", "kernel": "additive", "cv": 2, "grades": GRADES}
    return client.train(with_groups(loans(1200)), "outcome", protected="group", **options).wait()


@pytest.fixture(scope="module")
def book(client, trained):
    """Three ordinary months, and one with a single decision."""
    applicants = loans(901, seed=3)
    for month, rows in enumerate((slice(0, 400), slice(400, 700), slice(700, 900), slice(900, 901)), 1):
        client.score("discreet", applicants[rows], as_of=f"2025-0{month}-01").wait()
    return applicants[["id", "outcome"]]


@pytest.fixture(scope="module")
def keys(service):
    return {role: {"Authorization": f"Bearer {service.key(role)}"} for role in ("read", "review")}


def test_a_backtest_of_one_row_shows_a_read_key_its_counts_alone(client, http, keys, book, service, api):
    job = client.backtest("discreet", book[:1].assign(outcome="bad")).wait()

    seen, page, report = (
        http.get(route, headers=keys["read"])
        for route in (f"/v1/jobs/{job.id}", f"/jobs/{job.id}", f"/v1/jobs/{job.id}/report")
    )

    assert seen.json()["result"]["matched"] == 1
    assert not {"overall", "periods", "versions", "evidence", "verdict"} & seen.json()["result"].keys()
    assert (page.status_code, report.status_code) == (200, 403)
    assert "needs a key with the review role" in page.text
    assert "went bad" not in page.text
    assert http.get(f"/v1/jobs/{job.id}", headers=keys["review"]).json()["result"] == job.result


def test_a_small_month_cannot_be_worked_out_from_the_others(client, http, keys, book):
    job = client.backtest("discreet", book).wait()

    seen = http.get(f"/v1/jobs/{job.id}", headers=keys["read"]).json()["result"]

    assert seen["periods"] == job.result["periods"][:2]
    assert (seen["overall"], seen["verdict"]) == (job.result["overall"], job.result["verdict"])
    assert "2025-04" not in json.dumps(seen)
    for route in (f"/jobs/{job.id}", f"/v1/jobs/{job.id}/report"):
        page = http.get(route, headers=keys["read"]).raise_for_status().text
        assert ("2025-02" in page, "2025-04" in page, "some groups are left out" in page) == (
            True,
            False,
            True,
        )


def test_pages_open_when_no_month_can_be_shown(client, http, keys, book):
    job = client.backtest("discreet", book[700:]).wait()

    assert http.get(f"/v1/jobs/{job.id}", headers=keys["read"]).json()["result"]["periods"] == []
    for route in (f"/jobs/{job.id}", f"/v1/jobs/{job.id}/report"):
        assert job.result["verdict"][:20] in http.get(route, headers=keys["read"]).raise_for_status().text


def test_a_group_that_all_went_bad_is_private_in_jobs_and_in_the_model(client, http, keys, trained):
    evaluated = client.evaluate("discreet", with_groups(loans(900, seed=4))).wait()

    def groups(route, role):
        answer = http.get(route, headers=keys[role]).json()
        return observed(answer.get("result", answer)["protected"])

    for route in (f"/v1/jobs/{trained.id}", f"/v1/jobs/{evaluated.id}", "/v1/models/discreet"):
        whole = groups(route, "review")
        assert whole["rare"] == 1
        assert groups(route, "read") == whole | {"rare": None, "small": None}
    for route in (f"/jobs/{trained.id}", f"/v1/jobs/{evaluated.id}/report", "/models/discreet"):
        private, whole = (http.get(route, headers=keys[role]).raise_for_status().text for role in keys)
        assert ("100.0% went bad" in private, "<td>private</td>" in private) == (False, True)
        assert "<td>private</td>" not in whole


def test_an_evaluation_of_a_few_rows_is_withheld(client, http, keys, trained, svmq, monkeypatch, api):
    job = client.evaluate("discreet", loans(300, seed=5).groupby("outcome").head(2)).wait()
    monkeypatch.setenv("SVMQ_URL", api.url)
    monkeypatch.setenv("SVMQ_API_KEY", keys["read"]["Authorization"].split()[1])

    printed = svmq("jobs", "show", job.id)

    assert "review role" in printed
    assert "AUC" not in printed


def test_pages_open_when_the_one_declined_row_would_be_given_away(client, http, keys, trained):
    scores = client.score("discreet", rows := loans(300, seed=6), trial=True).wait().to_frame()
    approved = scores.prediction == "good"
    job = client.evaluate("discreet", pd.concat([rows[approved], rows[~approved][:1]])).wait()

    seen = http.get(f"/v1/jobs/{job.id}", headers=keys["read"]).json()["result"]

    assert (seen["evidence"].get("confusion"), "accuracy" in seen["metrics"]) == (None, False)
    assert seen["metrics"]["auc"] == job.result["metrics"]["auc"]
    for route in (f"/jobs/{job.id}", f"/v1/jobs/{job.id}/report"):
        assert http.get(route, headers=keys["read"]).status_code == 200


def test_a_read_key_sees_no_bad_rate_of_a_small_swap_set(client, http, keys, trained, name):
    frame = loans(150, seed=5)
    client.train(
        frame.assign(old=frame.debt), "outcome", name=name, id="id", benchmark="old", kernel="additive", cv=2
    ).wait()
    job = client.evaluate("discreet", frame.assign(old=frame.debt), against=name, benchmark="old").wait()

    seen = http.get(f"/v1/jobs/{job.id}", headers=keys["read"]).json()["result"]

    for whole, shown in ((job.result, seen), (job.result["benchmark"], seen["benchmark"])):
        assert 0 < whole["swap_sets"]["swapped_in"]["rows"] < 30
        assert shown["swap_sets"]["swapped_in"] == whole["swap_sets"]["swapped_in"] | {"bad_rate": None}
        assert shown["swap_sets"]["against"] == whole["swap_sets"]["against"]
    assert "review role" in seen["notes"][-1]
