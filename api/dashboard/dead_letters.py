"""Dead letters, and what can be done about them."""

from fastapi import APIRouter, Request, Response

from svmq.api.actions import dead_letters
from svmq.api.dashboard.pages import go_to, render
from svmq.api.http.access import Reader, Scorer, StoreDep
from svmq.api.http.paging import AfterNumber
from svmq.api.http.paths import PathNumber, PathWord
from svmq.api.views.base import Word
from svmq.api.views.jobs import jobs_handled_by, page_of_dead_letters

router = APIRouter()

LETTERS_PER_PAGE = 20


@router.get("/dead-letters")
def list_dead_letters(
    request: Request, caller: Reader, store: StoreDep, job: Word | None = None, after: AfterNumber = 0
) -> Response:
    with store.database.read() as session:
        page = page_of_dead_letters(session, job, caller, LETTERS_PER_PAGE, after)
        handled = jobs_handled_by(session, caller, [letter.job for letter in page.items])
    return render(request, "dead_letters.html", page=page, handled=handled, job=job)


@router.post("/dead-letters/{task_id}/replay")
def replay(caller: Scorer, store: StoreDep, task_id: PathNumber) -> Response:
    moved = dead_letters.replay_task(store, caller, task_id)
    return go_to(f"/jobs/{moved.job}", "replayed")


@router.post("/dead-letters/{task_id}/discard")
def discard(caller: Scorer, store: StoreDep, task_id: PathNumber) -> Response:
    dead_letters.discard_task(store, caller, task_id)
    return go_to("/dead-letters", "discarded")


@router.post("/jobs/{job_id}/replay")
def replay_job(caller: Scorer, store: StoreDep, job_id: PathWord) -> Response:
    dead_letters.replay(store, caller, job_id)
    return go_to(f"/jobs/{job_id}", "replayed")


@router.post("/jobs/{job_id}/discard")
def discard_all(caller: Scorer, store: StoreDep, job_id: PathWord) -> Response:
    dead_letters.discard(store, caller, job_id)
    return go_to(f"/jobs/{job_id}", "discarded")
