"""Submitting, watching and stopping jobs, and fetching what they made."""

import asyncio
import time
from typing import Annotated, Any

from fastapi import APIRouter, BackgroundTasks, Header, Path, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, StreamingResponse
from pydantic import BaseModel, Field

from svmq.api.actions import jobs
from svmq.api.http.access import Admin, Reader, Scorer, StoreDep
from svmq.api.http.handling import get_job_to_handle
from svmq.api.http.paging import AfterName, AfterNumber, Limit, Page
from svmq.api.http.paths import PathWord
from svmq.api.views.base import Sentence, VersionNumber, Word
from svmq.api.views.job_answers import JobSummary, JobView, TaskView
from svmq.api.views.jobs import page_of_jobs, page_of_tasks, view_job
from svmq.core.errors import ConflictError, ForbiddenError, NotFoundError
from svmq.core.specs.outputs import DownloadFormat
from svmq.core.specs.receipts import Receipt
from svmq.core.specs.states import JobState
from svmq.store.access.keys import Caller
from svmq.store.ledger.jobs import get_job, is_unfinished, keep_receipt
from svmq.store.rows.encoded import drop_encoded
from svmq.store.store import Store
from svmq.worker.kinds.scoring.manifest import build_manifest
from svmq.worker.kinds.scoring.stored_scores import StoredScores
from svmq.worker.kinds.table import JobSpec, KindName

router = APIRouter(prefix="/jobs", tags=["jobs"])

MOST_WAIT_SECONDS = 5
LEAST_PAUSE_SECONDS, PAUSE_SHARE = 0.015, 0.005
MEDIA_TYPES = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "jsonl": "application/jsonl",
    "copy": "text/tab-separated-values",
    "arrow": "application/vnd.apache.arrow.stream",
}


class Submission(BaseModel, extra="forbid"):
    dataset: Word | None = Field(
        None, description="The id of an uploaded data set. An adjustment needs none."
    )
    spec: JobSpec


class PartView(BaseModel):
    first_row: int = Field(description="The `row` of the part's first row, by which the part is fetched.")
    rows: int


class Cancellation(BaseModel, extra="forbid"):
    reason: Sentence = ""


class Release(BaseModel, extra="forbid"):
    reason: Annotated[Sentence, Field(min_length=1)]
    force: bool = Field(False, description="Accept the scores of a version that a rollback has withdrawn.")


@router.post("", status_code=202)
def submit_job(
    caller: Scorer,
    store: StoreDep,
    submission: Submission,
    response: Response,
    idempotency_key: Annotated[str | None, Header(pattern=r"^[ -~]{1,255}$")] = None,
) -> JobView:
    """Queue a job. The same `Idempotency-Key` with the same content gives the same job again."""
    job_id = jobs.submit_job(store, caller, submission.spec, submission.dataset, idempotency_key)
    response.headers["Location"] = f"/v1/jobs/{job_id}"
    return _view(caller, store, job_id)


@router.get("")
def list_jobs(
    _: Reader,
    store: StoreDep,
    state: JobState | None = None,
    kind: KindName | None = None,
    model: Word | None = None,
    version: VersionNumber | None = None,
    limit: Limit = 50,
    after: AfterName = None,
) -> Page[JobSummary]:
    """List the jobs, newest first."""
    with store.database.read() as session:
        return page_of_jobs(session, limit, after, state=state, kind=kind, model=model, version=version)


@router.get("/{job_id}")
async def show_job(
    caller: Reader,
    store: StoreDep,
    job_id: PathWord,
    wait: Annotated[
        float,
        Query(ge=0, le=MOST_WAIT_SECONDS, description="First wait this many seconds for the job to end."),
    ] = 0,
) -> JobView:
    """Show a job's state, with its progress while it runs and its result when it has one."""
    until = time.monotonic() + wait
    pause = await run_in_threadpool(_pause_between_looks, store, job_id) if wait else 0
    while (left := until - time.monotonic()) > 0 and await run_in_threadpool(_is_unfinished, store, job_id):
        await asyncio.sleep(min(pause, left))
    return await run_in_threadpool(_view, caller, store, job_id)


def _pause_between_looks(store: Store, job_id: str) -> float:
    """The pause grows with the job's age, so that those who wait for long jobs cost the database little."""
    with store.database.read() as session:
        return max(LEAST_PAUSE_SECONDS, PAUSE_SHARE * (time.time() - get_job(session, job_id).created_at))


def _is_unfinished(store: Store, job_id: str) -> bool:
    with store.database.read() as session:
        return is_unfinished(session, job_id)


def _view(caller: Caller, store: Store, job_id: str) -> JobView:
    with store.database.read() as session:
        return view_job(session, job_id, caller)


@router.get("/{job_id}/tasks")
def list_tasks(
    caller: Reader, store: StoreDep, job_id: PathWord, limit: Limit = 100, after: AfterNumber = 0
) -> Page[TaskView]:
    """List a job's tasks, each with all its attempts."""
    with store.database.read() as session:
        return page_of_tasks(session, job_id, caller, limit, after)


@router.post("/{job_id}/cancel")
def cancel(caller: Scorer, store: StoreDep, job_id: PathWord, body: Cancellation | None = None) -> JobView:
    """Stop a job, or give up scores that wait for a schedule's output. Running tasks end within seconds."""
    jobs.cancel_job(store, caller, job_id, body.reason if body else "")
    return _view(caller, store, job_id)


@router.post("/{job_id}/release")
def release(caller: Admin, store: StoreDep, job_id: PathWord, body: Release) -> JobView:
    """Publish a run that a gate holds. The reason goes into its manifest.

    For a scheduled run, `delivery` says what becomes of the scores. If it is `superseded`, they are not
    written.
    """
    jobs.release_job(store, caller, job_id, body.reason, body.force)
    return _view(caller, store, job_id)


@router.get(
    "/{job_id}/scores",
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
def download_scores(
    caller: Scorer,
    store: StoreDep,
    job_id: PathWord,
    format: DownloadFormat = "csv",
    decimal_comma: Annotated[
        bool | None, Query(description="CSV with semicolons and decimal commas.")
    ] = None,
) -> StreamingResponse:
    """Stream the scores of a job that has succeeded, one row for each input row."""
    with store.database.read() as session:
        scores = StoredScores(session, store.files, get_job_to_handle(session, job_id, caller), decimal_comma)
    store.files.require_present()  # Check now, as no error can be reported once streaming has begun.
    headers = {"Content-Disposition": f'attachment; filename="scores-{job_id}.{format}"'}
    return StreamingResponse(scores.encoded(format), media_type=MEDIA_TYPES[format], headers=headers)


@router.get("/{job_id}/parts")
def list_parts(
    caller: Scorer, store: StoreDep, job_id: PathWord, limit: Limit = 1000, after: AfterNumber = 0
) -> Page[PartView]:
    """List the Parquet parts that the scores can be fetched as, in the order of their rows."""
    with store.database.read() as session:
        parts = StoredScores(session, store.files, get_job_to_handle(session, job_id, caller)).parts()
    later = [PartView(first_row=part.first_row, rows=part.rows) for part in parts if part.first_row > after]
    return Page(items=later[:limit], next=later[limit - 1].first_row if later[limit:] else None)


@router.get(
    "/{job_id}/parts/{first_row}",
    response_class=Response,
    responses={200: {"content": {MEDIA_TYPES["parquet"]: {}}}},
)
def download_part(
    caller: Scorer, store: StoreDep, job_id: PathWord, first_row: Annotated[int, Path(ge=1, lt=2**31)]
) -> Response:
    """Send one part of the scores, as a Parquet file. Several can be fetched at once."""
    with store.database.read() as session:
        job = get_job_to_handle(session, job_id, caller)
        parts = StoredScores(session, store.files, job, start=first_row - 1).parts()
    if not parts:
        raise NotFoundError(f"No part of job {job.id} begins at row {first_row}: list its parts first.")
    return Response(parts[0].read(), media_type=MEDIA_TYPES["parquet"])


@router.post("/{job_id}/receipt")
def report_writing(
    caller: Scorer, store: StoreDep, job_id: PathWord, receipt: Receipt, afterwards: BackgroundTasks
) -> JobView:
    """Say whether the scores that you fetched reached their output. An audit shows it as `delivered`."""
    with store.database.write() as session:
        keep_receipt(get_job_to_handle(session, job_id, caller, lock=True), receipt)
    if receipt.state == "delivered":
        afterwards.add_task(drop_encoded, store.files, job_id)
    return _view(caller, store, job_id)


@router.get("/{job_id}/manifest")
def show_manifest(_: Reader, store: StoreDep, job_id: PathWord) -> dict[str, Any]:
    """Show the counts, hashes, model version, drift and attempts of a published run."""
    with store.database.read() as session:
        return build_manifest(session, get_job(session, job_id))


@router.get("/{job_id}/report", response_class=HTMLResponse)
def show_report(caller: Reader, store: StoreDep, job_id: PathWord) -> HTMLResponse:
    """Return the evidence of any job but a scoring run, as one self-contained page."""
    from svmq.api.report.page import render_report  # Matplotlib is slow to import.

    job = _view(caller, store, job_id)
    if job.state != JobState.SUCCEEDED:
        raise ConflictError(f"Job {job.id} has no report: its state is {job.state}.")
    if job.withheld:
        raise ForbiddenError(job.withheld)
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
    return HTMLResponse(
        render_report(job.model_dump(mode="json")), headers={"Content-Security-Policy": policy}
    )
