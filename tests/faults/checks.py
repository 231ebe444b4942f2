"""What must hold after any faults."""

import re
from collections import Counter

from sqlalchemy import func, select

from svmq.core.specs.states import UNFINISHED_JOB
from svmq.store.db.tables import Attempt, Delivery, Job, ModelVersion, Run, Task
from tests.faults.orders import Night, Registering, ids_in
from tests.support.waiting import wait_for

STEPS_OF_LARGE_INPUTS = {
    "parse",
    "settle",
    "discard",
    "survey",
    "read",
    "assemble",
    "bin",
    "start",
    "fingerprint",
}


def check_results(finished, undisturbed):
    for job in finished:
        now, then = job.outcome, undisturbed[job.order]
        fields = [name for name in then if now.get(name) != then[name]] if isinstance(then, dict) else "rows"
        assert now == then, f"The {job.order.kind} job {job.id} differs from the undisturbed run in {fields}."


def check_ledger(setup, finished, prepared):
    # A job whose input was cut off was never accepted. It must have ended, and its user sent the file again.
    accepted = Job.arriving_until.is_(None)
    wait_for(lambda: not setup.read(select(Job.id).where(Job.state.in_(UNFINISHED_JOB))), "every job to end")
    assert {row.state for row in setup.read(select(Job.state).where(~accepted))} <= {"cancelled", "failed"}
    jobs = setup.read(select(Job.id, Job.state).where(accepted))
    asked = [*prepared, *(job.id for job in finished)]
    assert sorted(jobs) == sorted((id, "succeeded") for id in asked), "Each submission is one job."
    versions = setup.read(select(ModelVersion.job_id).where(ModelVersion.job_id.is_not(None)))
    registering = [job.id for job in finished if isinstance(job.order, Registering)]
    assert sorted(row.job_id for row in versions) == sorted(registering), "Each job registers one version."
    counts = select(func.count(), func.max(ModelVersion.version)).group_by(ModelVersion.model)
    assert all(count == last for count, last in setup.read(counts)), "A version's number was skipped."
    assert {row.state for row in setup.read(select(Task.state).join(Job).where(accepted))} == {"succeeded"}
    assert not setup.read(select(Attempt.task_id).where(Attempt.outcome.is_(None)))
    assert not setup.read(select(Attempt.detail).where(Attempt.detail.is_not(None))), "A task met a bug."
    assert not setup.crashes()
    assert {row.step for row in setup.read(select(Task.step))} >= STEPS_OF_LARGE_INPUTS


def check_warehouse(setup, finished):
    """Once more at the end, as a delivery may have been repeated since its rows were collected."""
    nights = {job.id: len(ids_in(job.order.path)) for job in finished if isinstance(job.order, Night)}
    undelivered = select(Delivery.id).where(Delivery.state != "delivered")
    wait_for(lambda: not setup.read(undelivered), "the repeated deliveries")
    assert sorted(setup.read(select(Run.job_id, Run.state))) == [(id, "published") for id in sorted(nights)]
    assert Counter(setup.warehouse.frame("SELECT job FROM scores").job) == nights
    assert sorted(setup.warehouse.frame("SELECT job FROM svmq_manifests").job) == sorted(nights)


def failed_attempts_by_kind(setup):
    """The schedule's jobs count as scoring."""
    failed = select(Job.kind).join(Task).join(Attempt).where(Attempt.outcome == "failed")
    return Counter(row.kind for row in setup.read(failed))


def failed_attempts(setup):
    """How many attempts failed for each cause."""
    failed = setup.read(select(Attempt.summary).filter_by(outcome="failed"))
    return Counter(re.sub(r"(?<=Worker )\S+ |(?<=stored file )\S+ ", "", row.summary) for row in failed)
