"""Keys and roles, against a real API process."""

import json
import re

import pytest

import svmq
from svmq.core.roles import Role
from tests.support.data import loans
from tests.support.waiting import wait_for

READ, SCORE, TRAIN, ADMIN = Role
# Every route must be listed, so that adding one forces a decision about who may call it.
ROLES = {
    READ: """
        GET /metrics, GET /v1/jobs, GET /v1/jobs/{}, GET /v1/jobs/{}/tasks, GET /v1/jobs/{}/manifest,
        GET /v1/jobs/{}/report, GET /v1/dead-letters, GET /v1/dead-letters/{}, GET /v1/models,
        GET /v1/models/{}, GET /v1/models/{}/history, GET /v1/models/{}/traffic, GET /v1/schedules,
        GET /v1/schedules/{}, GET /v1/schedules/{}/runs""",
    SCORE: """
        POST /v1/models/{}/predict, POST /v1/models/{}/audit, POST /v1/jobs, POST /v1/jobs/{}/cancel,
        GET /v1/jobs/{}/scores, POST /v1/jobs/{}/replay, POST /v1/jobs/{}/discard, POST /v1/datasets,
        GET /v1/datasets, GET /v1/datasets/{}, POST /v1/dead-letters/{}/replay,
        POST /v1/dead-letters/{}/discard, POST /v1/schedules/{}/runs, POST /v1/schedules/{}/runs/{}/again""",
    TRAIN: "GET /v1/models/{}/export, POST /v1/models",
    ADMIN: """
        POST /v1/jobs/{}/release, POST /v1/models/{}/promote, POST /v1/models/{}/rollback,
        POST /v1/models/{}/canary, POST /v1/schedules, POST /v1/schedules/{}/pause,
        POST /v1/schedules/{}/resume, DELETE /v1/schedules/{}, POST /v1/keys, GET /v1/keys,
        POST /v1/keys/{}/revoke, POST /v1/prune""",
}
NEEDED = {route.strip(): role for role, routes in ROLES.items() for route in routes.split(",")}


def status(caller, route):
    method, path = route.split()
    return caller.request(method, path.replace("{}", "999999")).status_code


def test_the_list_of_roles_names_every_route(http):
    paths = http.get("/openapi.json").json()["paths"]

    routes = {f"{method.upper()} {re.sub('{.*?}', '{}', path)}" for path in paths for method in paths[path]}

    assert routes == {*NEEDED, "GET /healthz"}


def test_nothing_but_liveness_answers_without_a_key(service, api):
    stranger = service.http(api, None)
    unlisted = [
        "GET /",
        "GET /docs",
        "GET /docs/assets/swagger-ui.css",
        "GET /openapi.json",
        "GET /nowhere",
        "GET /healthz/",
    ]

    assert {status(stranger, route) for route in [*NEEDED, *unlisted]} == {401}
    assert stranger.get("/healthz").json() == {"status": "ok"}
    refusal = stranger.get("/v1/jobs", headers={"Authorization": "Bearer svmq_guess"})
    assert (refusal.status_code, refusal.headers["Content-Type"]) == (401, "application/problem+json")


@pytest.mark.parametrize("role", Role)
def test_a_key_reaches_the_routes_of_its_role_and_no_others(service, api, role):
    caller = service.http(api, role)

    refused = {route for route in NEEDED if status(caller, route) == 403}

    assert refused == {route for route, needed in NEEDED.items() if not role.includes(needed)}


def test_a_scoring_key_cannot_train(service, api):
    with pytest.raises(svmq.UsageError, match="the train role"):
        service.client(url=api.url, api_key=service.key("score")).train(loans(), "outcome", name="m")


def test_a_reader_never_sees_a_customers_value(service, api, client, http, two_versions):
    book = loans(300, seed=4).astype({"income": object})
    book.loc[3, "income"] = "Jane Doe"
    jobs = [
        client.score(two_versions, book).wait(),
        client.evaluate(f"{two_versions}:2", book, against=two_versions).wait(),
    ]
    paths = [f"/v1/jobs/{job.id}{part}" for job in jobs for part in ("", "/tasks", "/manifest", "/report")]

    for caller, sees in ((http, True), (service.http(api, "read"), False)):
        shown = "".join(
            caller.get(path).text for path in [*paths, "/v1/jobs", f"/v1/models/{two_versions}", "/metrics"]
        )
        assert ("Jane Doe" in shown, "L4-0" in shown) == (sees, sees)


def test_a_key_is_stored_hashed_and_stops_working_when_revoked(service, api, client, name):
    key = client.keys.create(name, "read")["key"]
    caller = service.http(api, None)
    caller.headers["Authorization"] = f"Bearer {key}"
    assert caller.get("/v1/jobs").status_code == 200

    client.keys.revoke(name)

    wait_for(lambda: caller.get("/v1/jobs").status_code == 401, "the key to stop working")
    stored = b"".join(path.read_bytes() for path in service.settings["home"].glob("svmq.db*"))
    assert key.encode() not in stored + api.log.read_bytes() + json.dumps(client.keys.list()).encode()


@pytest.mark.parametrize("place", ["input", "output", "marker", "webhook"])
def test_a_remote_caller_names_only_the_places_that_the_operator_allowed(remote, api, credit, name, place):
    allowed = {part: f"{api.roots}/{part}.csv" for part in ("input", "output", "marker")} | {
        "webhook": "http://127.0.0.1:9/hooks/a"
    }
    outside = "http://127.0.0.1:9/admin" if place == "webhook" else f"{api.roots}/{{date:..}}/a.csv"

    with pytest.raises(svmq.UsageError, match="SVMQ_ALLOWED_"):
        remote.schedules.add(name, "credit", cron="0 0 1 1 *", **allowed | {place: outside})

    assert remote.schedules.add(name, "credit", cron="0 0 1 1 *", **allowed)["name"] == name
    remote.schedules.remove(name)


def test_a_scoring_key_cannot_read_a_training_file_by_scoring_it(service, api, credit):
    caller, theirs = service.http(api, "score"), credit.data["dataset_id"]
    own = caller.post("/v1/datasets", content=loans(5).to_csv(index=False)).json()["id"]
    spec = {"kind": "score", "model": "credit", "keep": ["outcome"]}

    answers = [caller.post("/v1/jobs", json={"dataset": dataset, "spec": spec}) for dataset in (theirs, own)]

    assert [answer.status_code for answer in answers] == [403, 202]
    assert [dataset["id"] for dataset in caller.get("/v1/datasets").json()["items"]] == [own]
