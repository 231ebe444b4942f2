"""The OpenAPI document: that the service keeps to it, and that its page works with no network."""

import os
import sys
from contextlib import suppress

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.control import SkipTest
from schemathesis.specs.openapi import checks

from tests.support.browser import chromium_page
from tests.support.data import loans
from tests.support.site import Site

pytestmark = pytest.mark.server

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


@pytest.fixture
def _untraced():
    """The service is another process, so tracing would only slow the fuzzer. xdist defeats `no_cover`."""
    tracer = sys.gettrace()
    sys.settrace(None)
    yield
    sys.settrace(tracer)


@pytest.mark.usefixtures("_untraced")
@pytest.mark.parametrize("mode", GenerationMode)
def test_no_request_gives_a_5xx_or_breaks_the_document(schema, mode):
    examples = int(os.environ.get("SVMQ_TEST_FUZZ_EXAMPLES", 5))
    statuses = set()
    for operation in (found.ok() for found in schema.get_all_operations()):

        @settings(
            max_examples=examples,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
            phases=[Phase.generate],
        )
        @given(operation.as_strategy(mode))
        def send(case):
            statuses.add(case.call_and_validate(checks=CHECKS).status_code)

        with suppress(Unsatisfiable, SkipTest):  # A route with no parameters has no invalid request.
            send()

    assert {200, 422} <= statuses


def test_the_documentation_page_needs_no_network(api, http):
    with chromium_page() as page:
        page.set_extra_http_headers({"Authorization": http.headers["Authorization"]})
        page.goto(f"{api.url}/docs")

        page.get_by_text("/v1/prune").wait_for()
        assert page.title() == "svmq API"
