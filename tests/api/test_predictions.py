"""Online scoring, against a real API process."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import svmq
from svmq.core.errors import ConflictError
from tests.support.data import blobs, loans
from tests.support.waiting import wait_for

APPLICANT = {"income": 31337.25, "debt": 0.9, "region": "north"}


def versions(answer):
    return [prediction["model_version"] for prediction in answer["predictions"]]


def test_predictions_are_exactly_the_batch_scores_alone_together_or_in_a_crowd(remote, credit):
    book = loans(60, seed=2)
    book.loc[1, "income"], book.loc[2, "region"] = None, "atlantis"
    batch = remote.score("credit", book, reasons="all").wait().to_frame()

    together = remote.predict("credit", book, explain=True)["predictions"]
    with ThreadPoolExecutor(8) as crowd:
        alone = list(
            crowd.map(lambda row: remote.predict("credit", book.iloc[row])["predictions"][0], range(60))
        )

    for online in (together, alone):
        assert [
            (p["prediction"], p["probabilities"]["bad"], p["margin"], p["points"], p["note"] or "")
            for p in online
        ] == list(
            zip(batch.prediction, batch.p_bad, batch.margin, batch.points, batch.note.fillna(""), strict=True)
        )
    strongest = [tuple(prediction["reasons"][0].values()) for prediction in together]
    assert strongest == list(zip(batch.reason_1, batch.contribution_1, strict=True))


def test_a_frame_of_narrow_floats_and_dates_gives_the_batch_scores_too(client, name):
    frame = loans(80).astype({"income": "float32", "debt": "float32"})
    frame["region"] = pd.to_datetime(
        frame.region.map({"north": "2024-01-01", "south": "2024-02-01", "west": None})
    )
    client.train(
        frame, "outcome", name=name, categorical="region", scale="none", kernel="rbf", gamma=1, cv=0
    ).wait()

    online = client.predict(name, frame)["predictions"]

    batch = client.score(name, frame).wait().to_frame()
    assert [(row["margin"], row["note"]) for row in online] == [(margin, None) for margin in batch.margin]


def test_a_model_of_libsvm_text_takes_features_by_index(remote, name, tmp_path):
    (tmp_path / "a.svm").write_text(
        "".join(f"{row % 2} {1 + row % 2}:1 {10 + row}:0.5\n" for row in range(40))
    )
    remote.train(tmp_path / "a.svm", name=name, cv=0).wait()

    answer = remote.predict(name, [{1: 1, 10: 0.5}, {11: 0.5, 2: 1}])

    batch = remote.score(name, tmp_path / "a.svm").wait().to_frame()
    assert [prediction["margin"] for prediction in answer["predictions"]] == batch.margin[:2].tolist()


def test_a_bad_row_is_rejected_alone_and_a_request_of_nothing_else_is_refused(remote, credit):
    good, bad = remote.predict("credit", [APPLICANT, APPLICANT | {"debt": "oops"}])["predictions"]

    assert (good["prediction"], bad["status"], bad["prediction"], "probabilities" in bad) == (
        "bad",
        "rejected",
        None,
        False,
    )
    with pytest.raises(svmq.InputError, match='column "income" is absent'):
        remote.predict("credit", {"incme": 1, "debt": 0.5, "region": "north"})


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (json.dumps({"rows": [APPLICANT] * 1001}), 413, "limit is 1,000"),
        (json.dumps({"rows": [{"a": "x" * 4_000_000}]}), 413, "limit of 4 MB"),
        ("[" * 100_000, 422, "nested deeper"),
        (json.dumps({"rows": []}), 422, "at least 1"),
        (json.dumps(APPLICANT), 422, '{"rows"'),
        ('{"rows": [{"income": NaN, "debt": 1e999, "region": "north"}]}', 422, "is not a number"),
        (b"\xff\xfe", 422, "Invalid JSON"),
    ],
    ids=["rows", "bytes", "nesting", "empty", "bare", "infinite", "binary"],
)
def test_a_bad_request_gets_a_problem_document(http, credit, body, status, message):
    answer = http.post("/v1/models/credit/predict", content=body)

    assert (answer.status_code, answer.json()["status"]) == (status, status)
    assert message in answer.json()["detail"]


def test_brackets_inside_text_are_not_nesting(remote, credit):
    assert remote.predict("credit", APPLICANT | {"region": '\\"' + "[{" * 50})["model_version"] == 1


def test_a_promotion_takes_effect_with_no_restart_and_a_version_can_be_pinned(remote, client, two_versions):
    assert remote.predict(two_versions, APPLICANT)["model_version"] == 1

    remote.models.promote(f"{two_versions}:2")

    assert remote.predict(two_versions, APPLICANT)["model_version"] == 2
    assert remote.predict(two_versions, APPLICANT, version=1)["model_version"] == 1
    client.models.rollback(two_versions)
    wait_for(
        lambda: remote.predict(two_versions, APPLICANT)["model_version"] == 1, "another process's rollback"
    )


def test_a_canary_takes_its_share_of_ids_and_keeps_them(remote, two_versions):
    book = loans(1000, seed=3)
    remote.models.canary(f"{two_versions}:2", 0.1)

    tenth = versions(remote.predict(two_versions, book))

    assert 70 < tenth.count(2) < 130
    assert versions(remote.predict(two_versions, book.assign(debt=0.1)[::-1])) == tenth[::-1]
    assert set(versions(remote.predict(two_versions, book, version=1))) == {1}

    def traffic():
        seen = remote.models.traffic(two_versions)["versions"]
        return sum(version["rows"] for version in seen) == 3000 and seen

    champion, canary = wait_for(traffic, "the traffic to be counted")
    assert (champion["requests"], canary["requests"], canary["rows"]) == (3, 2, 2 * tenth.count(2))
    assert canary["p50_ms"] > 0 < canary["mean_score"] < 1
    remote.models.canary(two_versions, 0.5)
    assert all(
        now >= before for now, before in zip(versions(remote.predict(two_versions, book)), tenth, strict=True)
    )


def test_a_rollback_leaves_no_canary_on_the_withdrawn_version(remote, two_versions):
    remote.models.canary(f"{two_versions}:2", 0.5)
    remote.models.promote(f"{two_versions}:2")

    remote.models.rollback(two_versions)

    assert set(versions(remote.predict(two_versions, loans(50)))) == {1}


def test_a_prediction_is_logged_with_no_value_and_no_secret(service, api, credit):
    caller = service.http(api, "score")

    for request_id, debt in (("first", 0.9), ("again", 0.9), ("other", "Jane Doe")):
        caller.post(
            "/v1/models/credit/predict",
            json={"rows": [APPLICANT | {"debt": debt}]},
            headers={"X-Request-Id": request_id},
        )

    text = api.log.read_text()
    lines = {line.get("request_id"): line for line in map(json.loads, text.splitlines())}
    first, again, other = lines["first"], lines["again"], lines["other"]
    assert (first["model"], first["model_version"], first["rows"], first["status"], other["status"]) == (
        "credit",
        1,
        1,
        200,
        422,
    )
    assert (first["key"][:6], first["inference_time_ms"] > 0) == ("score-", True)
    assert first["input_hash"] == again["input_hash"] != other["input_hash"]
    assert not any(secret in text for secret in ("31337.25", "Jane Doe", caller.headers["Authorization"][7:]))


def test_a_version_that_keeps_failing_gives_way_to_its_fallback_and_recovers(
    site, client, unruly_export, name
):
    client.train(blobs(), "label", name=name, cv=0).wait()
    client.models.export(name, site.folder / "steady.json")
    for path in (unruly_export, site.folder / "steady.json"):
        site.client().models.import_file(path, "m")
    http = site.http(site.start_api(breaker_seconds=0.5))

    def predict(x=0.5, **headers):
        answer = http.post("/v1/models/m/predict", json={"rows": [{"x": x, "y": 0}]}, headers=headers)
        return answer.json() | {"status": answer.status_code}

    assert {predict("oops")["status"] for _ in range(150)} == {422}
    assert (predict()["status"], http.get("/healthz").json()["success_rate"]) == (200, 1)
    site.order("raise always")
    wait_for(lambda: "no other version can stand in" in predict()["detail"], "the breaker to open")
    http.post("/v1/models/m:2/promote", json={"alias": "fallback"})

    answer = predict()

    assert (answer["model_version"], answer["fallback"], answer["predictions"][0]["fallback_from"]) == (
        2,
        True,
        1,
    )
    assert predict(**{"X-Model-Version": "1"})["status"] == 503
    health = http.get("/healthz").json()
    assert (health["status"], health["open_breakers"], health["loaded_models"]) == (
        "degraded",
        ["m:1"],
        ["m:1", "m:2"],
    )
    site.order(None)
    wait_for(
        lambda: predict()["model_version"] == 1 and not http.get("/healthz").json()["open_breakers"],
        "recovery",
    )


def test_a_forced_promotion_shows_the_requests_that_it_refuses(svmq, service, api, remote, http, name):
    for ignored in (["debt"], []):
        remote.train(loans(60), "outcome", name=name, id="id", ignore=ignored, cv=0, fresh=True).wait()
    caller, path = service.http(api, "predict"), f"/v1/models/{name}/predict"
    old = {"income": 1.0, "region": "north"}
    assert caller.post(path, json={"rows": [old]}).status_code == 200
    with pytest.raises(ConflictError, match=r'--force.*needs "debt".*online callers'):
        remote.models.promote(f"{name}:2")
    remote.models.promote(f"{name}:2", force=True)

    answers = [
        caller.post(path, json={"rows": [old, old]}),
        caller.post(path, json={"rows": [old, APPLICANT]}),
        caller.post(path, json={"rows": [APPLICANT] * 1001}),
        caller.post(path, content="[" * 100),
        caller.post(path, params={"explain": "perhaps"}, json={"rows": [APPLICANT]}),
        service.http(api, None).post(path, json={"rows": [old]}),
        caller.post(path, json={"rows": [old]}, headers={"X-Model-Version": "9"}),
        caller.post(path, json={}, headers={"X-Model-Version": "1"}),
    ]

    def traffic():
        seen = remote.models.traffic(name)["versions"]
        return seen[0]["refused"] and seen

    assert [answer.status_code for answer in answers] == [422, 200, 413, 422, 422, 401, 404, 422]
    assert [
        [version[count] for count in ("requests", "failures", "refused", "rows", "rejected_rows")]
        for version in wait_for(traffic, "the last refusal to be counted")
    ] == [[2, 0, 1, 1, 0], [5, 0, 4, 1, 3]]
    shown = " ".join(svmq("models", "canary", name).split())
    assert "Requests Failed Refused Rows Rejected" in shown
    assert "2 champion 5 0 4 1 3" in shown
    page = " ".join(re.sub("<.*?>", " ", http.get(f"/models/{name}").text).split())
    assert "Failures 0 Refused requests 4 Rejected rows 3" in page
