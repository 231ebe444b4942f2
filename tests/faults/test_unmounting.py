"""A share that is unmounted is an outage: nothing is written, and work waits for it."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from sqlalchemy import select

import svmq
from svmq.store.db.tables import Worker
from svmq.store.storage.files import DamagedFileError, StorageOutageError
from svmq.store.storage.pruning import prune
from tests.support.data import blobs, read_rows, save
from tests.support.site import wait_for_log
from tests.support.waiting import wait_for
from tests.support.webhook import webhook_receiver

RELEASE = Path(__file__).parents[1] / "releases" / "0.1.0.tar.gz"
CAUSE = "does not hold this database's files"


@contextmanager
def unmounted(folder, leaves_folder=True):
    away = folder.rename(folder.with_name("away"))
    if leaves_folder:
        folder.mkdir()
    yield
    assert (list(folder.iterdir()) == []) if leaves_folder else not folder.exists(), "Something was written."
    away.replace(folder)


@pytest.fixture
def share(site, unruly_export):
    share = site.folder / "share"
    site.settings |= {"storage_url": str(share / "svmq"), "shard_rows": 100, "max_retries": 0}
    site.client().models.import_file(unruly_export)
    return share


@pytest.mark.parametrize("leaves_folder", [True, False])
def test_no_file_is_read_written_or_pruned_by_an_old_process_or_a_new_one(store, leaves_folder):
    store.mark_storage()
    stored = store.files.put("jobs/a", b"rows")

    with unmounted(store.files.folder, leaves_folder):
        for opened in (store, type(store).open(store.settings)):
            for action, *args in (
                (opened.files.get, stored),
                (opened.files.put, "jobs/a", b"more"),
                (opened.files.remove, stored.key),
                (opened.files.modified, stored.key),
                (opened.files.sizes, "jobs"),
                (opened.mark_storage,),
                (prune, opened, 0, 0, False),
                (prune, opened, 0, 0, False, True),
            ):
                with pytest.raises(StorageOutageError, match=CAUSE):
                    action(*args)
            opened.close()

    assert store.files.get(stored) == b"rows"
    store.files.remove(stored.key)
    with pytest.raises(DamagedFileError, match="missing"):
        store.files.get(stored)


def test_the_first_releases_storage_is_missed_too_and_a_lost_one_can_be_replaced(site, unruly_export):
    shutil.unpack_archive(RELEASE, site.folder, filter="data")
    files = site.folder / "home" / "files"
    shutil.rmtree(files)
    site.run("db", "upgrade")

    assert (
        "svmq storage adopt" in site.run("score", "credit", "tonight.csv", "-o", "now.csv", expect=6).stderr
    )
    assert (len(site.client().jobs.list()), files.exists()) == (2, False)

    assert "now stored" in site.run("storage", "adopt").stdout
    assert site.client().models.import_file(unruly_export)["version"] == 1
    assert site.client().prune()["dry_run"] is False
    assert not site.store().adopt_storage()


def test_storage_that_was_moved_whole_just_works(site, share):
    site.settings["storage_url"] = str(share.rename(site.folder / "moved") / "svmq")

    assert len(site.client().predict("unruly", blobs(2))["predictions"]) == 2
    assert site.client().prune()["files"] == 0


def test_a_job_waits_without_retries_or_spinning_while_the_api_names_the_cause(site, share):
    worker, store = site.start_worker(workers=1), site.store()
    api = site.start_api()
    http, remote = site.http(api), site.client(url=api.url, api_key=site.key())
    site.order("hang always")
    job = remote.score("unruly", blobs(300))
    site.wait_for_hang()

    def announced(column):
        with store.database.read() as session:
            return session.scalars(select(column)).one()

    def beat():
        return announced(Worker.alive_until)

    def outcomes():
        return [attempt["outcome"] for task in job.tasks() for attempt in task["attempts"]]

    with unmounted(share):
        site.order(None)
        wait_for_log(worker, "storage_unavailable")
        # A task that was sent before the worker said so is handed back too.
        wait_for(lambda: announced(Worker.concurrency) == 0, "the worker to offer no process")
        wait_for(
            lambda: not {"sent", "running"} & {task["state"] for task in job.tasks()}, "the handing back"
        )
        settled, since = outcomes(), beat()
        wait_for(lambda: beat() > since + 2, "some heartbeats")
        assert (outcomes(), set(settled), job.refresh().state) == (settled, {"handed back"}, "running")
        health = http.get("/healthz").json()
        assert (health["status"], health["storage"], health["database"]) == ("degraded", "down", "ok")
        assert "svmq_storage_up 0.0" in http.get("/metrics").text
        upload = http.post("/v1/datasets", content=b"x\n1\n")
        assert (upload.status_code, CAUSE in upload.json()["detail"]) == (503, True)
        with pytest.raises(svmq.UnreachableError, match=CAUSE):
            remote.predict("unruly", blobs(1))

    assert len(job.wait(90).to_frame()) == 300
    assert "failed" not in outcomes()
    assert http.get("/healthz").json()["storage"] == "ok"
    assert len(remote.predict("unruly", blobs(1))["predictions"]) == 1
    with unmounted(share):
        assert len(remote.predict("unruly", blobs(1))["predictions"]) == 1
        with pytest.raises(svmq.UnreachableError, match=CAUSE):
            job.to_frame()


def test_a_late_run_is_alerted_and_still_takes_its_file_and_delivers_once_the_share_is_back(site, share):
    site.start_worker(workers=1)
    client, output = site.client(), share / "out" / "scores.csv"
    places = {"input": save(blobs(50), share / "book.csv"), "output": output}

    def waits(state):
        (run,) = client.schedules.runs("nightly")
        return run["state"] == state and CAUSE in (run["error"] or "")

    with webhook_receiver() as receiver:
        timing = {"cron": "0 0 1 1 *", "settle_seconds": 0, "deadline_minutes": 0.0001}
        client.schedules.add("nightly", "unruly", webhook=receiver.url, **places, **timing)
        site.order("hang always")
        with unmounted(share):
            client.schedules.run("nightly")
            scheduler = site.start("scheduler")
            wait_for(lambda: waits("waiting") and receiver.alerts, "the run to wait, with an alert")
        site.wait_for_hang()
        scheduler.terminate()
        scheduler.wait()
        site.order(None)
        client.jobs.get(client.jobs.list()[0]["id"]).wait(90)
        with unmounted(share):
            site.start("scheduler")
            wait_for(lambda: waits("running"), "the delivery to wait")

        wait_for(lambda: client.schedules.runs("nightly")[0]["state"] == "published", "the delivery")

    assert len(read_rows(output)) == 50
    assert CAUSE in receiver.alerts[0]["cause"]
