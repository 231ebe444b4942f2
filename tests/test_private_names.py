"""The parts of libraries that we lean on although they promise nothing about them.

Each of these libraries is capped in pyproject.toml. To raise a cap, run the whole suite on the new version.
A private name that we import fails every test of its module when it goes. Those here would go quietly: an
override that is never called, a setting that is never read, or a name that only a rare path reaches.
"""

import inspect
import signal
import tomllib
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import uvicorn
from billiard.pool import Pool
from kombu.transport import filesystem, redis, virtual
from numba.core.caching import Cache
from numba.core.dispatcher import Dispatcher
from numba.core.errors import NumbaError
from packaging.requirements import Requirement

from svmq import SVC
from svmq.core.compute.compiler import compiled
from svmq.worker.celery.node import cause_of_death

CAPPED = {"billiard", "fastapi-offline", "flower", "kombu", "numba", "scikit-learn", "uvicorn"}


def test_these_libraries_are_capped_and_no_others():
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
    requirements = map(Requirement, project["dependencies"])

    assert {r.name for r in requirements if any(bound.operator == "<" for bound in r.specifier)} == CAPPED


@pytest.mark.parametrize(
    ("owner", "method", "parameters"),
    [
        (virtual.Transport, "_deliver", "(self, message, queue)"),
        (redis.Channel, "_brpop_read", "(self, **options)"),
        (filesystem.Channel, "_put", "(self, queue, payload, **kwargs)"),
        (filesystem.Channel, "_get", "(self, queue)"),
    ],
)
def test_kombu_has_the_methods_that_we_override(owner, method, parameters):
    assert str(inspect.signature(getattr(owner, method))) == parameters


def test_kombu_has_the_switches_that_keep_it_from_putting_messages_back():
    assert (redis.Channel.ack_emulation, redis.Channel.do_restore) == (True, True)


@pytest.mark.parametrize(
    ("exit_code", "cause"), [(-signal.SIGALRM, "signal 14 (SIGALRM)"), (3, "exitcode 3")]
)
def test_billiards_message_says_how_a_process_died(exit_code, cause):
    results = []
    job = SimpleNamespace(_job=7, _set=lambda _, result: results.append(result))

    Pool.mark_as_worker_lost(None, job, exit_code)

    ((_, failure),) = results
    assert cause_of_death(failure.exception.exc) == cause


def test_numba_compiles_our_loops_without_its_allocator():
    def allocate():
        return np.zeros(3).size

    with pytest.raises(NumbaError, match="Only accept returning of array passed into the function"):
        compiled(allocate)()


def test_numba_loads_and_saves_our_loops_through_our_cache():
    assert "self._cache.load_overload(" in inspect.getsource(Dispatcher.compile)
    assert "self._cache.save_overload(" in inspect.getsource(Dispatcher.compile)


def test_numba_reads_and_writes_its_files_through_the_object_that_we_replace():
    assert "self._cache_file.load(key)" in inspect.getsource(Cache)
    assert "self._cache_file.save(key, data)" in inspect.getsource(Cache)


def test_scikit_learn_checks_parameters_against_our_table():
    with pytest.raises(ValueError, match="'loss' parameter of SVC"):
        SVC(loss="huber").fit([[0], [1]], [0, 1])


def test_uvicorn_keeps_its_requests_and_connections_where_we_look_for_them():
    state = uvicorn.Server(uvicorn.Config(None, log_config=None)).server_state

    assert (state.tasks, state.connections) == (set(), set())


@pytest.mark.parametrize("name", ["swagger-ui-bundle.js", "swagger-ui.css"])
def test_fastapi_offline_keeps_swagger_where_we_serve_it_from(name):
    assert (files("fastapi_offline") / "static" / name).is_file()
