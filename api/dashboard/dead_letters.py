"""Dead letters, and what can be done about them."""

from fastapi import APIRouter, Request, Response
from sqlalchemy import select

from svmq.api.dashboard.pages import go_to, render
from svmq.api.http.access import Reader, Scorer, StoreDep
from svmq.api.http.handling import may_handle
from svmq.api.http.paging import AfterNumber
from svmq.api.routes import dead_letters
from svmq.api.views.base import PathNumber, PathWord, Word
from svmq.store.db.tables import Job

router = APIRouter()

LETTERS_PER_PAGE = 20


@router.get("/dead-letters")
def list_dead_letters(
    request: Request, caller: Reader, store: StoreDep, job: Word | None = None, after: AfterNumber = 0
) -> Response:
    page = dead_letters.list_dead_letters(caller, store, job, LETTERS_PER_PAGE, after)
    query = select(Job.id, Job.kind, Job.submitted_by).where(
        Job.id.in_([letter.job for letter in page.items])
    )
    with store.database.read() as session:
        handled = {row.id for row in session.execute(query) if may_handle(caller, row.kind, row.submitted_by)}
    return render(request, "dead_letters.html", page=page, handled=handled, job=job)


@router.post("/dead-letters/{task_id}/replay")
def replay(caller: Scorer, store: StoreDep, task_id: PathNumber) -> Response:
    return go_to(f"/jobs/{dead_letters.replay_dead_letter(caller, store, task_id).job}", "replayed")


@router.post("/dead-letters/{task_id}/discard")
def discard(caller: Scorer, store: StoreDep, task_id: PathNumber) -> Response:
    dead_letters.discard_dead_letter(caller, store, task_id)
    return go_to("/dead-letters", "discarded")


@router.post("/jobs/{job_id}/replay")
def replay_job(caller: Scorer, store: StoreDep, job_id: PathWord) -> Response:
    dead_letters.replay_job(caller, store, job_id)
    return go_to(f"/jobs/{job_id}", "replayed")
