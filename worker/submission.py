"""Turning a request into a job. Whatever is wrong with the input is refused here, before any task."""

from svmq.core.errors import BusyError, ConflictError, UsageError
from svmq.core.specs.states import UNFINISHED_JOB
from svmq.store.access.keys import Caller
from svmq.store.db.tables import Dataset, Job
from svmq.store.db.tables.base import new_id
from svmq.store.ledger.statistics import count_jobs_in
from svmq.store.ledger.submissions import add_unless_repeated, job_with_key
from svmq.store.storage.datasets import get_usable_dataset, input_of, no_file
from svmq.store.store import Store
from svmq.worker.kinds.table import JobSpec, kind_of


def submit(
    store: Store, spec: JobSpec, dataset_id: str | None, caller: Caller, idempotency_key: str | None = None
) -> str:
    """Queue a job and return its id. A repeated idempotency key returns the original job's id."""
    if dataset_id is None and kind_of(spec).needs_a_file:
        raise UsageError(f"A {kind_of(spec).name} job needs a data set.")
    with store.database.read() as session:
        dataset = (
            no_file(caller.name) if dataset_id is None else get_usable_dataset(session, dataset_id, caller)
        )
        earlier = job_with_key(session, caller.name, idempotency_key)
    if earlier is None:
        _refuse_if_busy(store)
        job = new_job(spec, dataset, caller.name)
        job.idempotency_key, stage = idempotency_key, kind_of(spec).work().plan(store, job, spec, dataset)
        if (earlier := add_unless_repeated(store.database, job, stage, dataset)) is None:
            return job.id
    _require_same_request(store, earlier, spec, dataset)
    return earlier.id


def new_job(spec: JobSpec, dataset: Dataset, actor: str) -> Job:
    """Make a job's row, without the model and the plan, which its kind fills in."""
    kind = kind_of(spec)
    return Job(
        id=new_id(),
        kind=kind.name,
        lane=kind.lane,
        priority=kind.priority,
        spec=spec.as_json(),
        dataset_id=dataset.id,
        submitted_by=actor,
    )


def _refuse_if_busy(store: Store) -> None:
    with store.database.read() as session:
        waiting = count_jobs_in(session, *UNFINISHED_JOB)
    if waiting >= store.settings.max_queued_jobs:
        raise BusyError(
            f"{waiting:,} jobs are unfinished, which is the limit: wait for some, or cancel them."
        )


def _content(dataset: Dataset) -> tuple[object, ...]:
    """Return a key that is equal for two data sets if they are the same bytes, read in the same way."""
    return dataset.sha256, *(dataset.layout[name] for name in ("format", "columns", "rows", "notations"))


def _require_same_request(store: Store, job: Job, spec: JobSpec, now: Dataset) -> None:
    with store.database.read() as session:
        # A caller that starts again uploads again, so what counts is the content and not the data set's id.
        before = input_of(session, job)
    asked = (
        job.kind == kind_of(spec).name
        and type(spec).model_validate(job.plan.get("asked") or job.spec).as_json()
    )
    if (asked, _content(before)) != (spec.as_json(), _content(now)):
        raise ConflictError(f"That idempotency key belongs to job {job.id}, which had other data or options.")
