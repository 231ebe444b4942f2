"""Schedules and their runs."""

from fastapi import APIRouter, Request, Response

from svmq.api.actions import runs, schedules
from svmq.api.dashboard.forms import values_of
from svmq.api.dashboard.pages import ROWS_PER_PAGE, go_to, render
from svmq.api.http.access import Admin, Reader, Reviewer, StoreDep
from svmq.api.http.paging import AfterName, AfterNumber
from svmq.api.http.paths import PathNumber, PathWord
from svmq.api.views.schedules import page_of_runs, page_of_schedules, view_schedule
from svmq.core.specs.schedules import ScheduleSpec
from svmq.store.schedules import timetable

router = APIRouter()


@router.get("/schedules")
def list_schedules(request: Request, caller: Reader, store: StoreDep, after: AfterName = None) -> Response:
    with store.database.read() as session:
        page = page_of_schedules(session, caller, ROWS_PER_PAGE, after)
    return render(request, "schedules.html", page=page)


@router.get("/schedules/{name}")
def show_schedule(
    request: Request,
    caller: Reader,
    store: StoreDep,
    name: PathWord,
    after: AfterNumber = 0,
    run: AfterNumber = 0,
) -> Response:
    """Show a schedule. Its list of runs begins at `run` if the first page would not hold that run."""
    with store.database.read() as session:
        schedule = view_schedule(session, timetable.get_schedule(session, name), caller)
        page = page_of_runs(session, name, caller, ROWS_PER_PAGE, after)
        if run and not after and all(shown.id != run for shown in page.items):
            page = page_of_runs(session, name, caller, ROWS_PER_PAGE, run + 1)
        doom = timetable.doomed_schedules(session, store.settings).get(name)
    options = values_of(ScheduleSpec.model_validate(schedule.spec))
    return render(request, "schedule.html", schedule=schedule, runs=page, doom=doom, options=options)


@router.post("/schedules/{name}/pause")
def pause(caller: Admin, store: StoreDep, name: PathWord) -> Response:
    schedules.set_paused(store, caller, name, paused=True)
    return go_to(f"/schedules/{name}")


@router.post("/schedules/{name}/resume")
def resume(caller: Admin, store: StoreDep, name: PathWord) -> Response:
    schedules.set_paused(store, caller, name, paused=False)
    return go_to(f"/schedules/{name}")


@router.post("/schedules/{name}/remove")
def remove(caller: Admin, store: StoreDep, name: PathWord) -> Response:
    schedules.remove_schedule(store, caller, name)
    return go_to("/schedules", "removed")


@router.post("/schedules/{name}/runs")
def run_now(caller: Reviewer, store: StoreDep, name: PathWord) -> Response:
    runs.run_now(store, caller, name)
    return go_to(f"/schedules/{name}", "run-added")


@router.post("/schedules/{name}/runs/{run_id}/again")
def run_again(caller: Reviewer, store: StoreDep, name: PathWord, run_id: PathNumber) -> Response:
    runs.run_again(store, caller, name, run_id)
    return go_to(f"/schedules/{name}", "run-added")


@router.post("/schedules/{name}/runs/{run_id}/cancel")
def cancel_run(caller: Reviewer, store: StoreDep, name: PathWord, run_id: PathNumber) -> Response:
    runs.cancel_run(store, caller, name, run_id)
    return go_to(f"/schedules/{name}")
