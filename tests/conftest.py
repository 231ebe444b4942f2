import itertools
import os
import shutil
import sys
from contextlib import nullcontext
from functools import partial

import pytest

from svmq.cli.main import main
from svmq.cli.terminal import console
from svmq.host.settings import DATABASE_FILE
from svmq.host.tuning import THREAD_LIMITS, collect_garbage_seldom
from tests import requirements
from tests.support import data, processes
from tests.support.forking import start_children_with
from tests.support.servers import Postgres, Redis
from tests.support.site import Site, wait_for_log

# A test needs a server if it uses one of these fixtures, however indirectly, or has one as a parameter.
SERVERS = {
    "service",
    "site",
    "cluster",
    "postgres",
    "postgresql",
    "redis_server",
    "browser_page",
    "project",
    "s3",
}

_model_numbers = itertools.count(1)


def pytest_configure():
    # No test may reach the developer's own home folder or service.
    for name in [
        name for name in os.environ if name.startswith("SVMQ_") and not name.startswith("SVMQ_TEST_")
    ]:
        del os.environ[name]
    sys.path.append(str(processes.PLUGINS))
    # Tests run side by side, and BLAS threads would spin on the cores that the others need.
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))
    collect_garbage_seldom()
    processes.withhold_tracing()
    start_children_with(processes.start)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for test in items:
        parameters = test.callspec.params.values() if hasattr(test, "callspec") else ()
        names = {*test.fixturenames, *(value for value in parameters if isinstance(value, str))}
        if names & SERVERS or test.get_closest_marker("plain_start"):
            test.add_marker("server")
    # The long files go first, so that the short ones fill the gaps at the end.
    long = {test.path for test in items if test.get_closest_marker("server")}
    items.sort(key=lambda test: test.path not in long)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    requirements.note_marks(item)
    processes.withhold_tracing()


@pytest.fixture
def site(tmp_path):
    """An empty home folder with nothing running."""
    with Site(tmp_path) as fresh:
        yield fresh


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """A home folder with a worker, shared by the tests that harm neither."""
    with Site(tmp_path_factory.mktemp("service"), traced=True) as shared:
        # Started plainly, it shares nothing with the forked workers that it is compared with.
        shared.start_worker(plain=True)
        yield shared


@pytest.fixture(autouse=True)
def _visit(request):
    with request.getfixturevalue("service").visit() if "service" in request.fixturenames else nullcontext():
        yield


@pytest.fixture(scope="session")
def client(service):
    return service.client()


@pytest.fixture(scope="session")
def api(service):
    """The shared home folder's API. Remote callers may name places under its `roots`."""
    roots = service.folder / "roots"
    roots.mkdir()
    allowed = {"allowed_roots": roots, "allowed_webhooks": "http://127.0.0.1:9/hooks"}
    process = service.start_api(**allowed, max_upload_mb=5)
    process.roots, process.allowed = roots, allowed
    return process


@pytest.fixture(scope="module")
def scheduler(service, api):
    """Two of them, as any number may run."""
    processes = [service.start("scheduler", **api.allowed) for _ in range(2)]
    for process in processes:
        wait_for_log(process, "scheduler_ready")
    yield processes
    for process in processes:
        process.terminate()


@pytest.fixture(scope="session")
def http(service, api):
    return service.http(api)


@pytest.fixture(scope="session")
def remote(service, api):
    return service.client(url=api.url, api_key=service.key())


@pytest.fixture
def two_versions(client, name):
    """A model of its own for this test. Version 1 is the champion, and version 2 has another cut-off."""
    for seed, cutoff in ((0, 0.5), (1, 0.3)):
        client.train(data.loans(300, seed), "outcome", name=name, id="id", cv=2, cutoff=cutoff).wait()
    return name


@pytest.fixture
def name():
    """A model name that no other test uses."""
    return f"model-{next(_model_numbers)}"


@pytest.fixture(scope="session")
def credit(client):
    """The finished job that trained the model `credit`, which tests only read."""
    return client.train(data.loans(1000), "outcome", name="credit", id="id").wait()


@pytest.fixture(scope="session")
def unruly_export(client, tmp_path_factory):
    """An exported model whose kernel misbehaves on order."""
    client.train(data.blobs(), "label", name="unruly", kernel="unruly", scale="none", cv=0).wait()
    path = tmp_path_factory.mktemp("export") / "unruly.json"
    client.models.export("unruly", path)
    return path


@pytest.fixture(scope="session")
def postgres():
    with Postgres("-c", "fsync=off") as server:
        yield server


@pytest.fixture
def redis_server():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def migrated_postgres(postgres, tmp_path_factory):
    """Makes a database that has the tables, by copying one. That is quicker than migrating each."""
    url = postgres.new_database()
    with Site(tmp_path_factory.mktemp("template"), database_url=url) as template:
        template.store()
    return partial(postgres.new_database, copy_of=url.rpartition("/")[2])


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("template")) as template:
        return template.store().settings.home / DATABASE_FILE


@pytest.fixture
def cluster(tmp_path, migrated_postgres, redis_server):
    """Settings for Redis and PostgreSQL, with nothing of svmq's running yet."""
    with Site(tmp_path, database_url=migrated_postgres(), broker_url=redis_server.url) as fresh:
        yield fresh


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    database = {}
    if request.param == "postgresql":
        database["database_url"] = request.getfixturevalue("migrated_postgres")()
    else:
        (tmp_path / "home").mkdir()
        shutil.copy(request.getfixturevalue("migrated_sqlite"), tmp_path / "home")
    with Site(tmp_path, **database) as fresh:
        yield fresh.store()


@pytest.fixture
def svmq(service, monkeypatch, capsys, tmp_path):
    """Runs the command in this process against the shared worker, and returns all that it printed."""
    monkeypatch.setenv("SVMQ_HOME", str(service.settings["home"]))
    monkeypatch.chdir(tmp_path)

    def run(*args, expect=0):
        console.cache_clear()
        monkeypatch.setattr(sys, "argv", ["svmq", *map(str, args)])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        assert stopped.value.code == expect, printed
        return printed.out if "--json" in args else printed.out + printed.err

    return run


@pytest.fixture
def customise(tmp_path, monkeypatch):
    """Gives the code that every Python runs as it starts. It needs a test marked `plain_start`."""
    folder = tmp_path / "customised"
    folder.mkdir()
    monkeypatch.setenv("PYTHONPATH", processes.import_path())
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=":")
    return (folder / "sitecustomize.py").write_text
