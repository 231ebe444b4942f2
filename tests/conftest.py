import itertools
import os
import sys

import pytest

from tests.support import data
from tests.support.servers import Postgres, Redis
from tests.support.site import PLUGINS, Site

_model_numbers = itertools.count(1)


def pytest_configure():
    # No test may reach the developer's own home folder or service.
    for name in [name for name in os.environ if name.startswith("SVMQ_") and name != "SVMQ_TEST_DATA"]:
        del os.environ[name]
    sys.path.append(str(PLUGINS))


@pytest.fixture
def site(tmp_path):
    """An empty home folder with nothing running."""
    with Site(tmp_path) as fresh:
        yield fresh


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """A home folder with a worker, shared by the tests that harm neither."""
    with Site(tmp_path_factory.mktemp("service")) as shared:
        shared.start_worker()
        yield shared


@pytest.fixture(scope="session")
def client(service):
    return service.client()


@pytest.fixture
def name():
    """A model name that no other test uses."""
    return f"model-{next(_model_numbers)}"


@pytest.fixture(scope="session")
def credit(client):
    """The finished job that trained the model `credit`, which tests only read."""
    return client.train(data.loans(1000), "outcome", name="credit", id="id").wait()


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def redis_server():
    with Redis() as server:
        yield server


@pytest.fixture
def cluster(tmp_path, postgres, redis_server):
    """Settings for Redis and PostgreSQL, with nothing of svmq's running yet."""
    with Site(tmp_path, database_url=postgres.new_database(), broker_url=redis_server.url) as fresh:
        yield fresh


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    database = {}
    if request.param == "postgresql":
        database["database_url"] = request.getfixturevalue("postgres").new_database()
    with Site(tmp_path, **database) as fresh:
        yield fresh.store()
