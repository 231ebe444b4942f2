"""The home page: each schedule's last run, the current jobs, and the problems that need attention."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from svmq.api.dashboard.attention import list_concerns
from svmq.api.dashboard.pages import go_to, render
from svmq.api.http.access import Admin, Reader, Reviewer, StoreDep
from svmq.api.views.base import Word
from svmq.api.views.jobs import page_of_jobs
from svmq.api.views.schedules import page_of_schedules
from svmq.core.specs.states import UNFINISHED_JOB, JobState, TaskState
from svmq.store.access import keys
from svmq.store.ledger import acknowledgements, statistics
from svmq.store.ledger.listings import file_names
from svmq.store.ledger.workers import live_workers, unlike_workers
from svmq.wire.releases import UNNAMED_RELEASES

router = APIRouter()

SHOWN_JOBS = 6
MOST_SCHEDULES = 1000


@router.get("/")
def show_home(request: Request, caller: Reader, store: StoreDep) -> Response:
    with store.database.read() as session:
        timetable = page_of_schedules(session, caller, MOST_SCHEDULES).items
        unfinished = [
            job
            for state in (JobState.RUNNING, JobState.QUEUED)
            for job in page_of_jobs(session, SHOWN_JOBS, state=state).items
        ][:SHOWN_JOBS]
        finished = [job for job in page_of_jobs(session, SHOWN_JOBS).items if job.state not in UNFINISHED_JOB]
        files = file_names(session, [job.id for job in (*unfinished, *finished)])
        acknowledged = acknowledgements.latest(session, SHOWN_JOBS)
        counts = {state.value: statistics.count_jobs_in(session, state) for state in UNFINISHED_JOB}
        workers, busy = live_workers(session), statistics.count_tasks_in(session, TaskState.RUNNING)
        unlike = unlike_workers(session)
    last_runs = [schedule.last_run for schedule in timetable if schedule.last_run and not schedule.paused]
    return render(
        request,
        "home.html",
        concerns=list_concerns(store),
        acknowledged=acknowledged,
        schedules=timetable,
        last_runs=len(last_runs),
        published=sum(run.published for run in last_runs),
        unfinished=unfinished,
        finished=finished,
        files=files,
        counts=counts,
        workers=workers,
        unlike_workers=unlike,
        unnamed_releases=UNNAMED_RELEASES,
        busy=busy,
        settings=store.settings,
    )


@router.post("/acknowledge")
def acknowledge(caller: Reviewer, store: StoreDep, concern: Annotated[Word, Form()]) -> Response:
    """Acknowledge a concern. If it has changed since the page was loaded, only show the page again."""
    for found in list_concerns(store):
        if found.subjects and found.key == concern:
            with store.database.write() as session:
                acknowledgements.acknowledge(session, found.subjects, found.headline, caller.name)
            return go_to("/", "acknowledged")
    return go_to("/")


@router.post("/flower")
def show_flower_login(request: Request, _: Admin, store: StoreDep) -> Response:
    """Show Flower's login. A password that the operator chose may open other things, so it is not shown."""
    password = None
    if store.settings.flower_password is None:
        with store.database.write() as session:
            password = keys.flower_password(session)
    return render(
        request, "flower.html", user=keys.FLOWER_USER, password=password, url=store.settings.flower_url
    )
