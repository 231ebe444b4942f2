"""The dead-letter queue."""

from fastapi import APIRouter

from svmq.api.actions import dead_letters
from svmq.api.http.access import Reader, Scorer, StoreDep
from svmq.api.http.paging import AfterNumber, Limit, Page
from svmq.api.http.paths import PathNumber, PathWord
from svmq.api.views.base import Word
from svmq.api.views.job_answers import Moved, TaskView
from svmq.api.views.jobs import page_of_dead_letters, view_tasks
from svmq.store.ledger.dead_letters import get_dead_letter

router = APIRouter(tags=["dead letters"])


@router.get("/dead-letters")
def list_dead_letters(
    caller: Reader, store: StoreDep, job: Word | None = None, limit: Limit = 100, after: AfterNumber = 0
) -> Page[TaskView]:
    """List the tasks that used up their retries, oldest first."""
    with store.database.read() as session:
        return page_of_dead_letters(session, job, caller, limit, after)


@router.get("/dead-letters/{task_id}")
def show_dead_letter(caller: Reader, store: StoreDep, task_id: PathNumber) -> TaskView:
    """Show one dead letter, with every attempt's error."""
    with store.database.read() as session:
        return view_tasks(session, [get_dead_letter(session, task_id)], caller)[0]


@router.post("/dead-letters/{task_id}/replay")
def replay_dead_letter(caller: Scorer, store: StoreDep, task_id: PathNumber) -> Moved:
    """Run the task again, with a new budget of retries."""
    return dead_letters.replay_task(store, caller, task_id)


@router.post("/dead-letters/{task_id}/discard")
def discard_dead_letter(caller: Scorer, store: StoreDep, task_id: PathNumber) -> Moved:
    """Give up on the task. Its job stays failed."""
    return dead_letters.discard_task(store, caller, task_id)


@router.post("/jobs/{job_id}/replay")
def replay_job(caller: Scorer, store: StoreDep, job_id: PathWord) -> Moved:
    """Replay all of a job's dead letters."""
    return dead_letters.replay(store, caller, job_id)


@router.post("/jobs/{job_id}/discard")
def discard_job(caller: Scorer, store: StoreDep, job_id: PathWord) -> Moved:
    """Discard all of a job's dead letters."""
    return dead_letters.discard(store, caller, job_id)
