"""Every page and reading route, served from this process, so that the quick tests cover the web libraries.

CI runs the quick tests at the lowest allowed versions too. A release's archive supplies things to show.
"""

import socket
import threading
from contextlib import closing

import httpx
import pytest
import uvicorn

from svmq.api.server import create_shared_app
from svmq.host.settings import Settings
from svmq.store.db import schema
from svmq.store.db.database import Database
from svmq.store.store import Store
from tests.releases.answers import ask
from tests.releases.unpacking import unpack
from tests.support.waiting import PATIENCE_SECONDS
from tests.test_releases import ARCHIVES, dashboard_pages, listed


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    """An HTTP client that has logged in to the dashboard, and the archive's facts."""
    folder, facts = unpack(ARCHIVES[0], tmp_path_factory.mktemp("release"), "http://127.0.0.1:9/hooks")
    settings = Settings.load(home=folder / "home")
    schema.upgrade(Database(settings))
    with closing(Store.open(settings)) as store, socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(create_shared_app(store), log_config=None, lifespan="off"))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with httpx.Client(base_url=url, timeout=PATIENCE_SECONDS, trust_env=False) as http:
            http.post("/login", data={"key": facts["keys"]["operator"]})
            yield http, facts
        server.should_exit = True
        thread.join()


def test_every_page_opens(visit):
    http, facts = visit
    jobs = {(job["kind"], job["state"]): f"/jobs/{job['id']}" for job in listed(facts["answers"], "jobs")}
    others = [page for page in dashboard_pages(facts) if not page.startswith(("/models/", "/jobs/"))]
    forms = ["/new", "/new-schedule", "/applicants", "/keys"]
    service = ["/healthz", "/metrics", "/openapi.json", "/docs", "/docs/assets/swagger-ui.css"]
    pages = [*others, *jobs.values(), "/models/credit", *forms, *service]

    statuses = {page: http.get(page).status_code for page in pages}

    assert {page: status for page, status in statuses.items() if status != 200} == {}


def test_every_route_answers_with_the_fields_that_it_had(visit):
    http, facts = visit

    for route, then in facts["answers"].items():
        assert not isinstance(then, dict) or then.keys() <= ask(http, route).keys(), route
