"""The first page: last night, what is running, and what needs a person."""

from fastapi import APIRouter, Request, Response
from sqlalchemy import select

from svmq.api.dashboard.attention import list_concerns
from svmq.api.dashboard.jobs import file_names
from svmq.api.dashboard.pages import render
from svmq.api.http.access import Admin, Reader, StoreDep
from svmq.api.routes import jobs, schedules
from svmq.core.specs.states import UNFINISHED_JOB, JobState, TaskState
from svmq.store.access import keys
from svmq.store.db.tables import Worker
from svmq.store.ledger import statistics
from svmq.store.ledger.workers import ALIVE

router = APIRouter()

SHOWN_JOBS = 6
MOST_SCHEDULES = 1000


@router.get("/")
def show_home(request: Request, caller: Reader, store: StoreDep) -> Response:
    timetable = schedules.list_schedules(caller, store, MOST_SCHEDULES).items
    last_runs = [schedule.last_run for schedule in timetable if schedule.last_run and not schedule.paused]
    unfinished = [
        job
        for state in (JobState.RUNNING, JobState.QUEUED)
        for job in jobs.list_jobs(caller, store, state, limit=SHOWN_JOBS).items
    ][:SHOWN_JOBS]
    latest = jobs.list_jobs(caller, store, limit=SHOWN_JOBS).items
    finished = [job for job in latest if job.state not in UNFINISHED_JOB]
    with store.database.read() as session:
        concerns = list_concerns(session, timetable)
        counts = {state.value: statistics.count_jobs_in(session, state) for state in UNFINISHED_JOB}
        workers = session.scalars(select(Worker).where(ALIVE).order_by(Worker.name)).all()
        busy_slots = statistics.count_tasks_in(session, TaskState.RUNNING)
    return render(
        request,
        "home.html",
        concerns=concerns,
        schedules=timetable,
        last_runs=len(last_runs),
        published=sum(run.published for run in last_runs),
        unfinished=unfinished,
        finished=finished,
        files=file_names(store, [*unfinished, *finished]),
        counts=counts,
        workers=workers,
        busy_slots=busy_slots,
        settings=store.settings,
    )


@router.post("/flower")
def show_flower_login(request: Request, _: Admin, store: StoreDep) -> Response:
    """A password that the operator chose may open other things too, so only svmq's own is shown."""
    password = None
    if store.settings.flower_password is None:
        with store.database.write() as session:
            password = keys.flower_password(session)
    return render(
        request, "flower.html", user=keys.FLOWER_USER, password=password, url=store.settings.flower_url
    )
