"""The OpenAPI document: that the service keeps to it, and that its page works with no network."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.browser import chromium_page
from tests.support.data import loans
from tests.support.site import Site

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    """A service of its own, with a model and a job for requests to find, as they may change anything."""
    with Site(tmp_path_factory.mktemp("fuzzed")) as site:
        with site.client() as client:
            client.train(loans(100), "outcome", name="m", id="id", cv=2).wait()
            job = client.score("m", loans(5)).wait()
        http = site.http(api := site.start_api())
        headers = {"Authorization": http.headers["Authorization"]}
        found = {
            "path.name": "m",
            "path.ref": "m:1",
            "path.job_id": job.id,
            "path.dataset_id": job.data["dataset_id"],
        }
        config = schemathesis.Config.from_dict({"headers": headers, "parameters": found})
        yield schemathesis.openapi.from_url(f"{api.url}/openapi.json", headers=headers, config=config)


operations = schemathesis.pytest.from_fixture("schema")


@operations.parametrize()
@settings(
    max_examples=10,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],
)
def test_no_request_gives_a_5xx_or_breaks_the_document(case):
    case.call_and_validate(checks=CHECKS)


def test_the_documentation_page_needs_no_network(api, http):
    with chromium_page() as page:
        page.set_extra_http_headers({"Authorization": http.headers["Authorization"]})
        page.goto(f"{api.url}/docs")

        page.get_by_text("/v1/prune").wait_for()
        assert page.title() == "svmq API"
