"""What each role is shown, and what it may do."""

import re

import pytest

from svmq.api.dashboard.app import PAGES
from svmq.core.errors import HeldError
from svmq.core.specs.roles import Role
from tests.support.data import loans

# Every route must be listed, so that adding one forces a decision about who may call it.
ROLES = {
    Role.READ: """
        GET /, GET /static/{}, POST /logout, GET /jobs, GET /jobs/{}, GET /models,
        GET /models/{}, GET /schedules, GET /schedules/{}, GET /dead-letters""",
    Role.SCORE: """
        GET /new, GET /new/{}, POST /new/{}, POST /jobs/{}/cancel, POST /jobs/{}/replay, GET /applicants,
        POST /applicants, POST /dead-letters/{}/replay, POST /dead-letters/{}/discard""",
    Role.REVIEW: "POST /schedules/{}/runs, POST /schedules/{}/runs/{}/again",
    Role.ADMIN: """
        POST /jobs/{}/release, POST /models/{}/promote, POST /models/{}/rollback, POST /models/{}/canary,
        GET /new-schedule, POST /new-schedule, POST /schedules/{}/pause, POST /schedules/{}/resume,
        POST /schedules/{}/remove, POST /flower""",
}
NEEDED = {route.strip(): role for role, routes in ROLES.items() for route in routes.split(",")}


def status(caller, route):
    method, path = route.split()
    return caller.request(method, path.replace("{}", "999999")).status_code


def test_the_list_of_roles_names_every_page():
    routes = {
        f"{method} {re.sub('{.*?}', '{}', route.path)}"
        for pages in PAGES
        for route in pages.router.routes
        for method in route.methods
    }

    assert routes == {*NEEDED, "GET /login", "POST /login"}


def test_each_page_needs_its_role_and_no_more(service, api):
    stranger = service.http(api, None)
    assert {status(stranger, route) for route in NEEDED} == {401}

    for role in Role:
        caller = service.http(api, role)
        statuses = {route: status(caller, route) for route in NEEDED}

        assert {route for route in NEEDED if statuses[route] == 403} == {
            route for route, needed in NEEDED.items() if not role.includes(needed)
        }
        assert max(statuses.values()) < 500


def test_a_reader_sees_no_customers_value_and_no_button(stranger, key, client, credit):
    job = client.score("credit", loans(20).assign(debt=["private"] + [0.5] * 19))
    with pytest.raises(HeldError):
        job.wait()
    reader = stranger.logged_in(key("read"))

    reader.open(f"/jobs/{job.id}")

    reader.see("1 of 20 rows")
    assert "private" not in reader.page.content()
    assert reader.page.get_by_role("button").all_inner_texts() == ["Log out"]
    assert reader.text("nav") == "Home Jobs Models Schedules Dead letters"
    assert reader.open("/applicants").status == 403
    reader.see("needs a key with the score role")
    job.cancel()


def test_a_scorer_can_neither_train_nor_see_the_values_of_a_training_file(service, api, http, credit):
    path = f"/new/{http.get(f'/v1/jobs/{credit.id}').json()['dataset_id']}"
    scorer = service.http(api, "score")

    page = scorer.get(path).text

    assert "L0-000000" in http.get(path).text
    assert "L0-000000" not in page
    assert "kind=train" not in page
    assert scorer.post(path, data={"kind": "train", "target": "outcome", "name": "mine"}).status_code == 403
