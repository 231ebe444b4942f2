"""Single faults that once stopped a worker, hung a job or cost a retry."""

import os
import signal

import psutil
import pytest
from sqlalchemy import text

from svmq.core.errors import UnreachableError
from svmq.store.ledger import dispatch
from svmq.store.ledger.tasks import finished_tasks
from svmq.worker.celery.broker import Broker, create_app
from tests.support.data import blobs, save
from tests.support.junk import every_junk, push
from tests.support.ledger import Ledger
from tests.support.site import wait_for_log
from tests.support.waiting import wait_for


def worker_names(store):
    with store.database.read() as session:
        return session.scalars(text("SELECT name FROM workers")).all()


def score(site, export):
    client = site.client()
    client.models.import_file(export)
    return client.score("unruly", blobs(), detach=True)


def wait_for_success(job):
    """Not `job.wait`, which would start a worker of its own."""
    wait_for(lambda: job.refresh().state == "succeeded", "the job to succeed", 45)


@pytest.mark.parametrize("kind", ["site", "cluster"])
def test_a_worker_outlives_every_kind_of_junk(kind, request):
    site = request.getfixturevalue(kind)
    worker, store = site.start_worker(workers=1), site.store()
    (name,) = wait_for(lambda: worker_names(store), "the worker to announce itself")
    ledger = Ledger(store)

    for data in every_junk():
        push(store.settings, name, data)
    ledger.add_job()
    Broker(create_app(store.settings)).publish(ledger.do(dispatch.feed, name))

    wait_for(lambda: ledger.attempts() or worker.poll() is not None, "the message behind the junk")
    assert worker.poll() is None, worker.log.read_text()
    assert "junk_dropped" in worker.log.read_text()


def test_a_worker_outlives_a_restart_of_redis_while_it_holds_a_message(cluster, redis_server):
    worker, store = cluster.start_worker(workers=1), cluster.store()
    (name,) = wait_for(lambda: worker_names(store), "the worker to announce itself")
    broker = Broker(create_app(store.settings))
    psutil.Process(worker.pid).children()[0].suspend()

    def deliver():
        wait_for(lambda: broker.publish([dispatch.Message(1, name, "held")]), "Redis to take the message")
        wait_for(lambda: not broker.depth(name) or worker.poll() is not None, "the worker to fetch it")

    deliver()
    deliver()
    redis_server.stop()
    redis_server.start()
    deliver()

    assert worker.poll() is None, worker.log.read_text()


def test_an_embedded_worker_goes_on_when_its_idle_child_is_killed(site, unruly_export):
    worker = site.start_worker(workers=1)
    wait_for_success(score(site, unruly_export))
    (child,) = psutil.Process(worker.pid).children()
    wait_for(lambda: worker.log.read_text().count("task_ended") == 2, "the child to be done")
    wait_for(lambda: child.status() == psutil.STATUS_SLEEPING, "the child to wait for work")

    child.kill()

    wait_for_success(site.client().score("unruly", blobs(), detach=True))


def test_a_workers_heartbeat_outlives_an_unexpected_error(cluster):
    worker, store = cluster.start_worker(workers=1, lease_seconds=1), cluster.store()

    with store.database.write() as session:
        session.execute(text("ALTER TABLE workers RENAME TO hidden"))
    wait_for_log(worker, "DatabaseFaultError")
    with store.database.write() as session:
        session.execute(text("DELETE FROM hidden; ALTER TABLE hidden RENAME TO workers"))

    wait_for(lambda: worker_names(store), "the next heartbeat", 20)


def test_a_worker_that_beats_but_takes_no_message_gives_up_its_tasks_until_it_does(site, unruly_export):
    deaf = site.start_worker(workers=1, lease_seconds=1)
    (child,) = psutil.Process(deaf.pid).children()
    child.suspend()
    job = score(site, unruly_export)
    wait_for(lambda: job.tasks()[0]["state"] == "sent", "the task to be sent")

    other = site.start_worker(workers=1)

    wait_for_success(job)
    assert [len(task["attempts"]) for task in job.tasks()] == [1, 1]
    os.killpg(other.pid, signal.SIGKILL)
    child.resume()
    wait_for_log(deaf, "worker_hears_again")


def test_scores_damaged_after_the_job_succeeded_are_made_again_or_not_delivered(
    service, unruly_export, tmp_path
):
    client, files = service.client(shard_rows=50), service.folder / "home" / "files"
    book, inputs = save(blobs(seed=4242), tmp_path / "book.csv"), set((files / "datasets").iterdir())
    job = client.score("unruly", book, tmp_path / "first.csv").wait()
    (chunk,) = set((files / "datasets").iterdir()) - inputs
    with service.store().database.read() as session:
        last = finished_tasks(session, job.id, "score")[-1]
    (files / last.result["scores"]["key"]).write_bytes(b"damaged")
    chunk.unlink()

    with pytest.raises(UnreachableError, match=r"stored file datasets.* is missing"):
        job.download(tmp_path / "again.csv")
    assert not [path for path in tmp_path.iterdir() if "again" in path.name or ".part" in path.name]

    client.score("unruly", book).wait()
    job.download(tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_bytes() == (tmp_path / "first.csv").read_bytes()
