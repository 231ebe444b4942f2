"""A job that another release left unfinished starts again. tests/test_releases.py has real ones."""

from pathlib import Path

import pytest
from sqlalchemy import select, update

import svmq
from svmq.store.db.tables import Dataset, Job, Task
from svmq.store.storage.datasets import input_of
from svmq.worker.kinds.table import kind_named
from tests.releases.unpacking import unpack
from tests.support import data
from tests.support.site import Site
from tests.support.waiting import PATIENCE_SECONDS, wait_for

RELEASES = Path(__file__).parents[1] / "releases"
LINEAR = {"name": "credit", "id": "id", "kernel": "linear", "cv": 2}


@pytest.fixture
def local(site):
    """A client whose detached jobs stay queued until it waits for them. Version 1 of two is the champion."""
    client = site.client(shard_rows=40)
    for cutoff in (0.3, 0.6):
        client.train(data.loans(120), "outcome", cutoff=cutoff, **LINEAR).wait()
    return client


def change(site, table, *which, **values):
    with site.store().database.write() as session:
        session.execute(update(table).where(*which).values(**values))


def age(site):
    """Make every job an earlier release's, with tasks that this release cannot run."""
    change(site, Job, release="0.2.0")
    change(site, Task, step="gone", args={})


def plans(site):
    with site.store().database.read() as session:
        return {job.id: (job.spec, job.plan, job.version, job.trial) for job in session.scalars(select(Job))}


def test_every_kind_of_job_keeps_its_versions_and_its_key_through_a_promotion(site, local):
    book = data.save(data.loans(120, 1), site.folder / "book.csv")
    local.score("credit", book).wait()
    submissions = [
        lambda **how: local.score("credit", book, idempotency_key="decision", **how),
        lambda **how: local.score("credit:2", book, idempotency_key="trial", **how),
        lambda **how: local.evaluate("credit:2", book, against="credit", idempotency_key="evaluate", **how),
        lambda **how: local.models.adjust("credit", cutoff=0.2, idempotency_key="adjust", **how),
        lambda **how: local.backtest("credit", book, idempotency_key="backtest", **how),
        lambda **how: local.train(book, "outcome", name="credit", cv=2, idempotency_key="train", **how),
    ]
    jobs = [submit(detach=True) for submit in submissions]
    age(site)
    before = plans(site)
    local.models.promote("credit:2", reason="Newer")

    decision, trial, evaluation, adjustment, backtest, training = (job.wait() for job in jobs)

    after = plans(site)
    assert [job.kind for job in jobs if after[job.id][:2] != before[job.id][:2]] == ["backtest"]
    assert [(job.result["version"], job.data["trial"]) for job in (decision, trial)] == [
        (1, False),
        (2, True),
    ]
    assert evaluation.result["against"]["version"] == adjustment.result["adjusted"]["version"] == 1
    assert backtest.result["matched"] == 120
    assert (training.result["inherited"]["from"], training.result["cutoff"]) == ("credit:1", 0.3)
    assert [job.data["tasks"]["succeeded"] for job in jobs] == [job.data["tasks"]["total"] for job in jobs]
    assert [submit(detach=True).id for submit in submissions] == [job.id for job in jobs]


def test_a_scheduled_job_keeps_its_gates_its_day_and_its_delivery(site, local):
    book, output = data.save(data.loans(120, 1), site.folder / "book.csv"), site.folder / "scores.csv"
    local.schedules.add("nightly", "credit", cron="30 2 1 1 *", input=book, output=output, settle_seconds=0)
    site.start("scheduler")

    def latest_run(state):
        return wait_for(lambda: [r for r in local.schedules.runs("nightly") if r["state"] == state], state)[0]

    first = local.schedules.run("nightly")
    local.jobs.get(latest_run("running")["job_id"]).wait()
    latest_run("published")
    data.save(data.loans(40, 2), book)
    local.schedules.run("nightly", first["id"])
    local.schedules.edit("nightly", max_rejects=0.02)
    job_id = latest_run("running")["job_id"]
    age(site)
    before = plans(site)[job_id]

    site.start_worker()

    assert "The file has 40 rows, and the last run had 120." in latest_run("held")["error"]
    assert plans(site)[job_id] == before
    local.jobs.get(job_id).release("The book was sold")
    assert latest_run("published")["job_id"] == job_id
    assert len(output.read_text().splitlines()) == 41


def test_a_job_that_cannot_start_again_fails_and_says_why(site, local):
    pruned = local.score("credit", data.loans(50, 1), detach=True)
    refused = local.score("credit", data.loans(50, 2), detach=True)
    age(site)
    change(site, Dataset, Dataset.id == pruned.data["dataset_id"], pruned_at=1)
    change(site, Job, Job.id == refused.id, spec=refused.data["spec"] | {"retired": True})

    for job in (pruned, refused):
        with pytest.raises(svmq.SvmqError, match="could not start again after svmq was upgraded"):
            job.wait()

    assert pruned.data["error"].endswith("Its input was pruned: submit the job again.")
    assert refused.data["error"].endswith('There is no option "retired".')
    assert local.dead_letters.list() == []


def test_dead_letters_stay_until_the_last_is_replayed(site, local):
    job = local.score("credit", data.loans(120, 1), detach=True)
    first, second = (task["id"] for task in job.tasks()[:2])
    age(site)
    change(site, Task, Task.id.in_([first, second]), state="dead")

    def dead_letters_after(waited):
        with pytest.raises(svmq.JobFailedError):
            waited.wait(PATIENCE_SECONDS)
        return [letter["id"] for letter in local.dead_letters.list()]

    assert dead_letters_after(job) == [first, second]
    assert dead_letters_after(local.dead_letters.replay(first)) == [second]
    assert local.dead_letters.replay(second).wait(PATIENCE_SECONDS).result["scored"] == 120


@pytest.mark.server
@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_every_released_training_would_be_planned_with_the_options_that_it_had(tmp_path, release):
    folder, _ = unpack(RELEASES / f"{release}-full.tar.xz", tmp_path, "http://127.0.0.1:9/hooks")
    with Site(folder) as site:
        site.run("db", "upgrade")
        store = site.store()
        with store.database.read() as session:
            trainings = session.scalars(select(Job).where(Job.kind.in_(["train", "search"]))).all()
            inputs = [input_of(session, job) for job in trainings]
            session.expunge_all()
        heirs = 0
        for job, dataset in zip(trainings, inputs, strict=True):
            then = job.spec | {"kernel": job.spec["kernel"] or ["laplacian"]}
            inherited, asked = job.plan.get("inherited", {}), job.plan.get("asked", job.spec)
            heirs += bool(inherited)

            kind_named(job.kind).work().plan_again(store, job, dataset)

            assert {name: job.spec[name] for name in then} == then
            assert (job.plan["prepared"]["plan"]["inherited"], job.plan["asked"]) == (inherited, asked)
    assert len(trainings) > 10
    assert bool(heirs) == (release == "0.2.0")
