"""Turning a request into a job. What the input's first rows show to be wrong is refused before any task."""

from collections.abc import Callable
from dataclasses import dataclass

from svmq.core.errors import BusyError, ConflictError, UsageError
from svmq.core.limits import RowLimit
from svmq.core.specs.reading import ReadOptions
from svmq.core.specs.states import UNFINISHED_JOB
from svmq.store.access.keys import Caller
from svmq.store.db.tables import Dataset, Job
from svmq.store.db.tables.base import new_id
from svmq.store.exchange.received import Incoming, WholeCopy
from svmq.store.ledger.statistics import count_jobs_in
from svmq.store.ledger.submissions import add_unless_repeated, job_with_key, key_unless_repeated
from svmq.store.storage.datasets import get_usable_dataset, input_of, no_file
from svmq.store.store import Store
from svmq.worker.arrival import arriving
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
        stage = kind_of(spec).work().plan(store, job, spec, dataset)
        if (earlier := add_unless_repeated(store.database, job, idempotency_key, stage, dataset)) is None:
            return job.id
    _require_same_request(store, earlier, spec, dataset)
    return earlier.id


@dataclass(frozen=True)
class Upload:
    """A job's input as it arrives. `read_whole` parses one that is not cut into pieces.

    `served_by` names a command's own worker, which must take the job before the command learns its id.
    """

    incoming: Incoming
    options: ReadOptions
    read_whole: Callable[[Store, WholeCopy, ReadOptions, RowLimit | None], Dataset]
    served_by: str | None = None


def submit_arriving(
    store: Store, spec: JobSpec, upload: Upload, caller: Caller, idempotency_key: str | None = None
) -> str:
    """Queue a job whose input is still arriving, and return its id once the input is whole."""
    kind = kind_of(spec)

    def plan(first_rows: Dataset) -> Job:
        job = new_job(spec, first_rows, caller.name)
        job.served_by = upload.served_by
        kind.work().plan(store, job, spec, first_rows)
        return job

    with store.database.read() as session:
        earlier = job_with_key(session, caller.name, idempotency_key)
        before = earlier and input_of(session, earlier)
    if (
        earlier
        and before
        and before.unread
        and (before.head or {})["options"] != upload.options.model_dump(mode="json")
    ):
        raise _other_request(earlier)
    if earlier is None:
        _refuse_if_busy(store)
        with arriving(store, upload.incoming, upload.options, caller.name, plan) as arrived:
            if arrived is not None:
                earlier = key_unless_repeated(store.database, arrived.job, idempotency_key, arrived.accept)
                if earlier is not None:
                    _require_same_request(store, earlier, spec, arrived.dataset)
                return (earlier or arrived.job).id
    dataset = upload.read_whole(store, upload.incoming.whole(), upload.options, kind.limit)
    return submit(store, spec, dataset.id, caller, idempotency_key)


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


def _is_same_input(one: Dataset, other: Dataset) -> bool:
    """Say whether two data sets are the same bytes, read in the same way as far as both have been read."""
    if one.unread or other.unread:
        return one.sha256 == other.sha256
    return _content(one) == _content(other)


def _content(dataset: Dataset) -> tuple[object, ...]:
    layout = dataset.layout
    notations = [(each["decimal"], each["date_order"]) for each in layout["notations"]]
    return dataset.sha256, layout["format"], layout["columns"], layout["rows"], notations


def _require_same_request(store: Store, job: Job, spec: JobSpec, now: Dataset) -> None:
    with store.database.read() as session:
        # A caller that starts again uploads again, so what counts is the content and not the data set's id.
        before = input_of(session, job)
    asked = (
        job.kind == kind_of(spec).name
        and type(spec).model_validate(job.plan.get("asked") or job.spec).as_json()
    )
    if asked != spec.as_json() or not _is_same_input(before, now):
        raise _other_request(job)


def _other_request(job: Job) -> ConflictError:
    return ConflictError(f"That idempotency key belongs to job {job.id}, which had other data or options.")
