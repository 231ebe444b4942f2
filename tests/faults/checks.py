"""What must hold after any faults."""

import csv
import io
import re
from collections import Counter

from sqlalchemy import select

from svmq.store.db.tables import Attempt, Job, ModelVersion, Task
from tests.support.data import read_rows


def check_results(finished, undisturbed):
    for job in finished:
        if job.order.kind == "score":
            ids = [row["id"] for row in csv.DictReader(io.StringIO(job.outcome.decode()))]
            assert ids == [row["id"] for row in read_rows(job.order.path)], (
                f"Job {job.id} lost or doubled rows."
            )
        assert job.outcome == undisturbed[job.order], f"Job {job.id} differs from the undisturbed run."


def check_ledger(setup, finished):
    jobs = setup.read(select(Job.id, Job.state))
    assert sorted(jobs) == sorted((job.id, "succeeded") for job in finished), "Each submission is one job."
    versions = setup.read(select(ModelVersion.job_id, ModelVersion.version).filter_by(model="searched"))
    searches = [job.id for job in finished if job.order.kind == "search"]
    assert sorted(versions, key=lambda row: row.version) == [(id, n) for n, id in enumerate(searches, 1)]
    assert {row.state for row in setup.read(select(Task.state))} == {"succeeded"}
    assert not setup.read(select(Attempt.task_id).where(Attempt.outcome.is_(None)))
    assert not setup.read(select(Attempt.detail).where(Attempt.detail.is_not(None))), "A task met a bug."
    assert not setup.crashes()


def failed_attempts(setup):
    """How many attempts failed for each cause."""
    failed = setup.read(select(Attempt.summary).filter_by(outcome="failed"))
    return Counter(re.sub(r"(?<=Worker )\S+ |(?<=stored file )\S+ ", "", row.summary) for row in failed)
