"""Submitting, cancelling and releasing a job."""

from svmq.api.http.handling import get_job_to_handle
from svmq.core.errors import UsageError
from svmq.store.access.keys import Caller
from svmq.store.ledger import jobs
from svmq.store.store import Store
from svmq.worker.kinds.table import JobSpec, kind_of
from svmq.worker.submission import Upload, submit, submit_arriving


def submit_job(
    store: Store, caller: Caller, spec: JobSpec, dataset_id: str | None, idempotency_key: str | None = None
) -> str:
    """Queue a job and return its id. The caller must have the role that its kind needs."""
    caller.require(kind_of(spec).role)
    return submit(store, spec, dataset_id, caller, idempotency_key)


def submit_job_with_file(
    store: Store, caller: Caller, spec: JobSpec, upload: Upload, idempotency_key: str | None
) -> str:
    caller.require(kind_of(spec).role)
    return submit_arriving(store, spec, upload, caller, idempotency_key)


def cancel_job(store: Store, caller: Caller, job_id: str, reason: str) -> None:
    with store.database.write() as session:
        get_job_to_handle(session, job_id, caller, lock=True)
        jobs.cancel_job(session, job_id, caller.name, reason.strip())


def release_job(store: Store, caller: Caller, job_id: str, reason: str, force: bool) -> None:
    """Publish a run that a gate holds. `force` accepts the scores of a withdrawn version."""
    # This is imported late, as it would slow every command that submits a job.
    from svmq.worker.schedules.publishing import give_way_if_superseded

    if not reason.strip():
        raise UsageError("A release needs a reason, which goes into the run's manifest.")
    with store.database.write() as session:
        jobs.release_job(session, job_id, caller.name, reason.strip(), force)
    give_way_if_superseded(store, job_id)
