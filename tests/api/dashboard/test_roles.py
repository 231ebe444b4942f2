"""What each role is shown, and what it may do."""

import re

import pytest

from svmq.api.dashboard.app import PAGES
from svmq.core.errors import HeldError
from svmq.core.specs.roles import Role
from tests.api.dashboard.visitor import Visitor
from tests.support.data import loans

# Every route must be listed, so that adding one forces a decision about who may call it.
ROLES = {
    Role.READ: """
        GET /, GET /static/{}, POST /logout, GET /jobs, GET /jobs/{}, GET /models,
        GET /models/{}, GET /schedules, GET /schedules/{}, GET /dead-letters""",
    Role.SCORE: """
        GET /new, GET /new/{}, POST /new/{}, POST /jobs/{}/cancel, POST /jobs/{}/replay, GET /applicants,
        POST /applicants, POST /dead-letters/{}/replay, POST /dead-letters/{}/discard,
        POST /jobs/{}/discard""",
    Role.REVIEW: """
        POST /schedules/{}/runs, POST /schedules/{}/runs/{}/again, POST /schedules/{}/runs/{}/cancel,
        POST /acknowledge""",
    Role.TRAIN: "GET /models/{}/adjust, POST /models/{}/adjust, POST /new/bins",
    Role.ADMIN: """
        POST /jobs/{}/release, POST /models/{}/promote, POST /models/{}/rollback, POST /models/{}/canary,
        GET /new-schedule, POST /new-schedule, POST /schedules/{}/pause, POST /schedules/{}/resume,
        POST /schedules/{}/remove, POST /flower, GET /schedules/{}/edit, POST /schedules/{}/edit,
        GET /keys, POST /keys, POST /keys/{}/revoke, GET /models/{}/gate""",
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


def test_a_key_is_made_shown_once_and_revoked(admin, name):
    admin.open("/keys")
    admin.fill({"Name": name, "Role": "read"})
    admin.press("Make the key")
    as_its_owner = {"Authorization": f"Bearer {admin.text('#key')}"}
    assert admin.page.request.get(f"{admin.url}/keys", headers=as_its_owner).status == 403
    assert admin.fits_a_phone()

    admin.open("/keys")
    assert "svmq_" not in admin.text()
    while not (row := admin.page.locator(f"#key-{name}")).count():
        admin.follow("More keys")
    row.get_by_role("button", name="Revoke", exact=True).click()
    admin.press("Revoke the key")

    assert admin.page.request.get(f"{admin.url}/v1/jobs", headers=as_its_owner).status == 401


def test_a_pruned_id_is_said_to_be_pruned(page, site):
    client = site.client()
    client.train(book := loans(100), "outcome", name="credit", id="id", kernel="linear", cv=0).wait()
    client.score("credit", book).wait()
    site.run("prune", "--keep-days", "0", "--keep-decisions", "0")
    admin = Visitor(page, site.start_api(flower_url="http://127.0.0.1:9").url).logged_in(site.key())
    admin.open("/applicants")

    admin.fill({"Applicant id": book.id[0]})
    admin.press("Look up")

    admin.see("Pruning has removed the rows of 1 published run")
    assert "Check the id" not in admin.text()
    as_reader = {"Authorization": f"Bearer {site.key('read')}"}
    offered = ["Open Flower" in page.request.get(admin.url, headers=who).text() for who in ({}, as_reader)]
    assert offered == [True, False]
