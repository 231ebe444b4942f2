"""Keys and roles, against a real API process."""

import json
import re

import pytest

import svmq
from svmq.core.specs.roles import Role
from tests.support.data import blobs, loans, save
from tests.support.waiting import wait_for

READ, PREDICT, SCORE, REVIEW, TRAIN, ADMIN = Role
# Every route must be listed, so that adding one forces a decision about who may call it.
ROLES = {
    READ: """
        GET /metrics, GET /v1/jobs, GET /v1/jobs/{}, GET /v1/jobs/{}/tasks, GET /v1/jobs/{}/manifest,
        GET /v1/jobs/{}/report, GET /v1/dead-letters, GET /v1/dead-letters/{}, GET /v1/models,
        GET /v1/models/{}, GET /v1/models/{}/history, GET /v1/models/{}/traffic, GET /v1/schedules,
        GET /v1/schedules/{}, GET /v1/schedules/{}/runs""",
    PREDICT: "POST /v1/models/{}/predict",
    SCORE: """
        POST /v1/models/{}/audit, POST /v1/jobs, POST /v1/jobs/{}/cancel,
        GET /v1/jobs/{}/scores, POST /v1/jobs/{}/replay, POST /v1/jobs/{}/discard, POST /v1/datasets,
        GET /v1/datasets, GET /v1/datasets/{}, POST /v1/dead-letters/{}/replay,
        POST /v1/dead-letters/{}/discard, POST /v1/jobs/{}/receipt, GET /v1/jobs/{}/parts,
        GET /v1/jobs/{}/parts/{}, POST /v1/jobs/upload""",
    REVIEW: """
        POST /v1/schedules/{}/runs, POST /v1/schedules/{}/runs/{}/again,
        POST /v1/schedules/{}/runs/{}/cancel""",
    TRAIN: "GET /v1/models/{}/export, POST /v1/models",
    ADMIN: """
        POST /v1/jobs/{}/release, POST /v1/models/{}/promote, POST /v1/models/{}/rollback,
        POST /v1/models/{}/canary, POST /v1/schedules, POST /v1/schedules/{}/pause, PATCH /v1/schedules/{},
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


@pytest.fixture
def portal(service, api):
    return service.client(url=api.url, api_key=service.key("score"))


@pytest.fixture
def troubled(service, portal, client, unruly_export, name):
    """A portal's published, held and failed jobs, each with a customer's value somewhere in it."""
    client.models.import_file(unruly_export, name)
    book = blobs(20).assign(id="A1", x=lambda frame: ["Jane Doe", *frame.x[1:]])
    published, held = (portal.score(name, book, id="id", max_rejects=share) for share in (1, 0))
    published.wait()
    with pytest.raises(svmq.HeldError):
        held.wait()
    service.order("raise")
    try:
        failed = portal.score(name, blobs(5).assign(x=31337.5), max_unfamiliar=1)
        with pytest.raises(svmq.JobFailedError):
            failed.wait()
    finally:
        service.order(None)
    yield published, held, failed
    held.cancel()
    if portal.dead_letters.list(failed.id):
        portal.dead_letters.discard(job=failed.id)


def test_only_reviewers_find_a_value_of_anothers_job_on_any_route_or_page(
    service, api, http, portal, troubled, name
):
    (letter,) = portal.dead_letters.list(troubled[2].id)
    names = [name, letter["id"], *(part for job in troubled for part in (job.id, job.data["dataset_id"]))]
    routes = [path for path, methods in http.get("/openapi.json").json()["paths"].items() if "get" in methods]
    pages = ["/", "/jobs", "/jobs/{}", "/dead-letters?job={}", "/models/{}", "/new/{}"]
    paths = {re.sub("{.*?}", str(each), path) for path in [*routes, *pages] for each in names}

    for role in Role:
        caller = service.http(api, role)
        answers = [caller.get(path) for path in paths]
        answers.append(caller.post(f"/v1/models/{name}/audit", json={"id": "A1"}))
        answers.append(caller.post("/applicants", data={"model": name, "id": "A1"}, follow_redirects=True))
        shown, sees = "".join(answer.text for answer in answers), role.includes(REVIEW)
        assert ("Jane Doe" in shown, "31337.5" in shown) == (sees, sees), role
        assert max(answer.status_code for answer in answers) < 500


def test_a_scoring_key_acts_on_its_own_jobs_and_a_reviewer_on_everyones(service, api, portal, troubled, name):
    published, held, failed = troubled
    (letter,) = portal.dead_letters.list(failed.id)
    other, reviewer = (service.http(api, role) for role in (SCORE, REVIEW))
    actions = [f"/jobs/{held.id}/cancel"] + [
        f"{place}/{action}"
        for place in (f"/jobs/{failed.id}", f"/dead-letters/{letter['id']}")
        for action in ("replay", "discard")
    ]
    pages = [f"/dead-letters?job={failed.id}", *(f"/jobs/{job.id}" for job in troubled)]
    offers = [f"/v1/jobs/{published.id}/scores", *(path for path in actions if path != actions[2])]

    assert {other.post(f"/v1{path}").status_code for path in actions} == {403}
    assert "review role" in other.get(offers[0]).json()["detail"]
    for caller, offered in ((other, []), (reviewer, offers)):
        shown = "".join(caller.get(page).text for page in pages)
        assert [offer for offer in offers if offer in shown] == offered

    assert "Jane Doe" in published.to_frame().note[0]
    assert "Jane Doe" in held.result["rejections"][0]["cause"]
    assert "31337.5" in letter["attempts"][0]["detail"]
    assert {decision["job"] for decision in portal.audit(name, "A1")} == {published.id}
    assert portal.dead_letters.replay(job=failed.id).wait().state == "succeeded"
    assert reviewer.post(f"/v1{actions[0]}").json()["state"] == "cancelled"
    assert "/new/" not in reviewer.get(f"/jobs/{held.id}").text


def test_an_idempotency_key_never_leads_to_another_callers_job(service, api, portal, credit):
    other = service.client(url=api.url, api_key=service.key("score"))

    jobs = [caller.score("credit", loans(5), idempotency_key="same").wait() for caller in (portal, other)]

    assert jobs[0].id != jobs[1].id


def test_a_runs_details_and_buttons_are_for_reviewers(
    service, api, client, scheduler, credit, name, tmp_path
):
    book = save(loans(5).rename(columns={"income": "incomes"}), tmp_path / "book.csv")
    places = {"input": book, "output": tmp_path / "out.csv"}
    client.schedules.add(name, "credit", cron="0 0 1 1 *", settle_seconds=0, **places)
    client.schedules.run(name)
    wait_for(lambda: client.schedules.runs(name)[0]["state"] == "failed", "the run to fail")

    for role in (SCORE, REVIEW):
        caller = service.http(api, role)
        (run,), page = (
            caller.get(f"/v1/schedules/{name}/runs").json()["items"],
            caller.get(f"/schedules/{name}"),
        )
        assert {bool(run["detail"]), "Run now" in page.text, "Run again" in page.text} == {role == REVIEW}
    client.schedules.remove(name)
