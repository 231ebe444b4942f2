"""The list of jobs, and one job from its submission to its result."""

from collections.abc import Sequence
from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from sqlalchemy import select

from svmq.api.dashboard.choices import model_names
from svmq.api.dashboard.forms import BlankIsNone, Reason, Ticked
from svmq.api.dashboard.pages import ROWS_PER_PAGE, go_to, render
from svmq.api.http.access import Admin, Reader, Scorer, StoreDep
from svmq.api.http.handling import may_handle
from svmq.api.http.paging import AfterName, AfterNumber
from svmq.api.routes import jobs
from svmq.api.views.base import PathWord, Word
from svmq.api.views.jobs import JobSummary
from svmq.core.errors import UsageError
from svmq.core.specs.states import JobState
from svmq.store.db.tables import Dataset, Job, Run
from svmq.store.ledger.jobs import get_job
from svmq.store.storage.datasets import usable_by
from svmq.store.store import Store
from svmq.worker.kinds.table import kind_named

router = APIRouter(prefix="/jobs")


@router.get("")
def list_jobs(
    request: Request,
    caller: Reader,
    store: StoreDep,
    state: Annotated[JobState | None, BlankIsNone] = None,
    kind: Annotated[Literal["train", "search", "score", "evaluate"] | None, BlankIsNone] = None,
    model: Annotated[Word | None, BlankIsNone] = None,
    after: AfterName = None,
) -> Response:
    page = jobs.list_jobs(caller, store, state, kind, model, ROWS_PER_PAGE, after)
    return render(
        request,
        "jobs.html",
        page=page,
        files=file_names(store, page.items),
        states=[state.value for state in JobState],
        models=model_names(store),
        filtered=any((state, kind, model, after)),
    )


@router.get("/{job_id}")
def show_job(
    request: Request, caller: Reader, store: StoreDep, job_id: PathWord, after: AfterNumber = 0
) -> Response:
    job = jobs.show_job(caller, store, job_id)
    with store.database.read() as session:
        pruned = get_job(session, job_id).pruned_at is not None
        schedule = session.scalar(select(Run.schedule).filter_by(job_id=job_id))
        usable = select(Dataset.id).filter_by(id=job.dataset_id, pruned_at=None).where(usable_by(caller))
        may_use_file = session.scalar(usable) is not None
    return render(
        request,
        "job.html",
        job=job,
        may_act=may_handle(caller, job.kind, job.submitted_by),
        may_use_file=may_use_file,
        file=file_names(store, [job])[job.id],
        tasks=jobs.list_tasks(caller, store, job_id, ROWS_PER_PAGE, after),
        typed_result=job.result and kind_named(job.kind).result.model_validate(job.result),
        pruned=pruned,
        schedule=schedule,
    )


@router.post("/{job_id}/cancel")
def cancel(caller: Scorer, store: StoreDep, job_id: PathWord, reason: Reason = "") -> Response:
    jobs.cancel(caller, store, job_id, jobs.Cancellation(reason=reason))
    return go_to(f"/jobs/{job_id}")


@router.post("/{job_id}/release")
def release(
    caller: Admin, store: StoreDep, job_id: PathWord, reason: Reason = "", force: Ticked = False
) -> Response:
    if not reason.strip():
        raise UsageError("A release needs a reason, which goes into the run's manifest.")
    jobs.release(caller, store, job_id, jobs.Release(reason=reason.strip(), force=force))
    return go_to(f"/jobs/{job_id}", "released")


def file_names(store: Store, listed: Sequence[JobSummary]) -> dict[str, str]:
    """The file that each job read, by which people tell their jobs apart."""
    query = select(Job.id, Dataset.name).join(Dataset).where(Job.id.in_([job.id for job in listed]))
    with store.database.read() as session:
        return dict(session.execute(query).all())
