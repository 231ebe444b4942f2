"""Workers whose children are new interpreters, as on macOS, and workers that cannot run tasks."""

import json
import os

import psutil
import pytest

from svmq.core.errors import JobFailedError, SvmqError
from svmq.host.tuning import NICENESS
from tests.support.data import blobs, read_rows, save
from tests.support.site import wait_for_log

pytestmark = pytest.mark.plain_start

SPAWN = """
import sys
from billiard import context
context._default_context._default_context = context._concrete_contexts["spawn"]
"""
WITHOUT_NUMBA = 'import sys\nsys.modules["numba"] = None\n'
CHILDREN_LACK_A_MODULE = (
    SPAWN + 'if "--billiard-fork" in sys.argv: sys.modules["svmq.worker.runner"] = None\n'
)
CHILDREN_CRASH = (
    SPAWN
    + """
import os
if "--billiard-fork" in sys.argv:
    sys.addaudithook(lambda event, args: event == "import" and "worker.runner" in args[0] and os._exit(7))
"""
)


def test_a_commands_own_worker_trains_and_scores(site, customise, tmp_path):
    customise(SPAWN)
    save(blobs(), tmp_path / "blobs.csv")

    site.run(
        "train", "blobs.csv", "--target", "label", "--name", "m", "--kernel", "rbf", "--cv", 2, workers=1
    )
    site.run("score", "m", "blobs.csv", "-o", "scores.csv", workers=1)

    assert len(read_rows(tmp_path / "scores.csv")) == 120


def test_a_clusters_worker_logs_gives_way_and_replaces_a_dead_child(cluster, customise, unruly_export):
    customise(SPAWN)
    client = cluster.client()
    client.models.import_file(unruly_export)
    cluster.start("scheduler")
    worker = cluster.start_worker(workers=1)
    cluster.order("hang always")
    job = client.score("unruly", blobs())
    child = psutil.Process(cluster.wait_for_hang())

    assert "--billiard-fork" in child.cmdline()
    assert child.nice() == min(19, os.nice(0) + NICENESS)
    child.kill()
    cluster.order(None)

    assert job.wait(90).result["scored"] == 120
    wait_for_log(worker, "task_ended")
    assert all(json.loads(line) for line in worker.log.read_text().splitlines() if "task_ended" in line)
    worker.terminate()
    assert worker.wait() == 0


@pytest.mark.parametrize(
    ("code", "cause"),
    [(CHILDREN_LACK_A_MODULE, "svmq.worker.runner"), (CHILDREN_CRASH, "exitcode 7")],
    ids=["error", "crash"],
)
def test_children_that_cannot_run_tasks_fail_the_command_with_the_cause(
    site, customise, unruly_export, tmp_path, code, cause
):
    site.client().models.import_file(unruly_export)
    customise(code)

    said = site.run("score", "unruly", save(blobs(), tmp_path / "b.csv"), "-o", "s.csv", workers=1, expect=1)

    assert all(words in said.stderr for words in ("cannot run tasks", cause, "svmq jobs wait"))


def test_a_worker_that_cannot_start_fails_the_wait_with_the_cause_and_the_job_is_kept(
    site, customise, unruly_export
):
    client = site.client(workers=1)
    client.models.import_file(unruly_export)
    customise(WITHOUT_NUMBA)
    job = client.score("unruly", blobs())

    with pytest.raises(SvmqError, match=r"cannot run tasks.*numba"):
        job.wait(90)

    customise("")
    assert job.wait(90).result["scored"] == 120


def test_a_clusters_broken_worker_records_the_cause_and_exits(cluster, customise, unruly_export):
    customise(CHILDREN_LACK_A_MODULE)
    client = cluster.client()
    client.models.import_file(unruly_export)
    cluster.start("scheduler")
    worker = cluster.start_worker(workers=1, max_retries=0)

    with pytest.raises(JobFailedError, match=r"cannot run tasks.*svmq.worker.runner"):
        client.score("unruly", blobs()).wait(90)

    assert worker.wait(90) == 1
    assert "The worker cannot run tasks" in worker.log.read_text()
