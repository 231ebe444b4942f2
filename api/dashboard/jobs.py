"""The list of jobs, and one job from its submission to its result."""

from typing import Annotated

from fastapi import APIRouter, Request, Response

from svmq.api.actions import jobs
from svmq.api.dashboard.choices import model_names, options_of
from svmq.api.dashboard.forms import BlankIsNone, Reason, Ticked
from svmq.api.dashboard.pages import ROWS_PER_PAGE, go_to, render
from svmq.api.http.access import Admin, Reader, Scorer, StoreDep
from svmq.api.http.handling import may_handle
from svmq.api.http.paging import AfterName, AfterNumber
from svmq.api.http.paths import PathWord
from svmq.api.views.base import VersionNumber, Word
from svmq.api.views.jobs import page_of_jobs, page_of_tasks, view_job
from svmq.core.specs.states import JobState
from svmq.store.ledger.jobs import get_job, run_of
from svmq.store.ledger.listings import file_names
from svmq.store.storage.datasets import is_usable
from svmq.worker.kinds.table import KindName, kind_named

router = APIRouter(prefix="/jobs")


@router.get("")
def list_jobs(
    request: Request,
    _: Reader,
    store: StoreDep,
    state: Annotated[JobState | None, BlankIsNone] = None,
    kind: Annotated[KindName | None, BlankIsNone] = None,
    model: Annotated[Word | None, BlankIsNone] = None,
    version: Annotated[VersionNumber | None, BlankIsNone] = None,
    after: AfterName = None,
) -> Response:
    with store.database.read() as session:
        page = page_of_jobs(
            session, ROWS_PER_PAGE, after, state=state, kind=kind, model=model, version=version
        )
        files = file_names(session, [job.id for job in page.items])
    return render(
        request,
        "jobs.html",
        page=page,
        files=files,
        states=[state.value for state in JobState],
        models=model_names(store),
        filtered=any((state, kind, model, version, after)),
    )


@router.get("/{job_id}")
def show_job(
    request: Request, caller: Reader, store: StoreDep, job_id: PathWord, after: AfterNumber = 0
) -> Response:
    with store.database.read() as session:
        job, run = view_job(session, job_id, caller), run_of(session, job_id)
        tasks = page_of_tasks(session, job_id, caller, ROWS_PER_PAGE, after)
        stored = get_job(session, job_id)
        file, may_use_file = file_names(session, [job_id])[job_id], is_usable(session, job.dataset_id, caller)
    shows_result = job.result and not job.withheld
    return render(
        request,
        "job.html",
        job=job,
        may_act=may_handle(caller, job.kind, job.submitted_by),
        may_use_file=may_use_file,
        file=file,
        tasks=tasks,
        typed_result=kind_named(job.kind).result.model_validate(job.result) if shows_result else None,
        pruned=stored.pruned_at is not None,
        options=options_of(stored),
        run=run,
    )


@router.post("/{job_id}/cancel")
def cancel(caller: Scorer, store: StoreDep, job_id: PathWord, reason: Reason = "") -> Response:
    jobs.cancel_job(store, caller, job_id, reason)
    return go_to(f"/jobs/{job_id}")


@router.post("/{job_id}/release")
def release(
    caller: Admin, store: StoreDep, job_id: PathWord, reason: Reason = "", force: Ticked = False
) -> Response:
    jobs.release_job(store, caller, job_id, reason, force)
    return go_to(f"/jobs/{job_id}", "released")
