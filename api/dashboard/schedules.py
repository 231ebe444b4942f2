"""Schedules and their runs."""

from fastapi import APIRouter, Request, Response

from svmq.api.dashboard.choices import model_references
from svmq.api.dashboard.forms import WholeForm, options_in
from svmq.api.dashboard.pages import ROWS_PER_PAGE, go_to, render
from svmq.api.http.access import Admin, Reader, Reviewer, StoreDep
from svmq.api.http.paging import AfterName, AfterNumber
from svmq.api.views.base import PathNumber, PathWord
from svmq.api.views.schedules import page_of_runs, page_of_schedules, view_schedule
from svmq.core.errors import InputError, UsageError
from svmq.core.specs.schedules import ScheduleSpec
from svmq.store.schedules import timetable
from svmq.wire.problems import problem_of

router = APIRouter()


@router.get("/schedules")
def list_schedules(request: Request, caller: Reader, store: StoreDep, after: AfterName = None) -> Response:
    with store.database.read() as session:
        page = page_of_schedules(session, caller, ROWS_PER_PAGE, after)
    return render(request, "schedules.html", page=page)


# Not under /schedules/, where any word may be a schedule's name.
@router.get("/new-schedule")
def describe_schedule(request: Request, _: Admin, store: StoreDep) -> Response:
    references = model_references(store)
    return render(request, "new_schedule.html", references=references, values=request.query_params, error="")


@router.post("/new-schedule")
def add_schedule(request: Request, caller: Admin, store: StoreDep, form: WholeForm) -> Response:
    try:
        spec = ScheduleSpec.from_options(**options_in(form, ScheduleSpec.model_fields))
        with store.database.write() as session:
            timetable.add_schedule(session, store.settings, spec, caller.name, not caller.local)
    except (UsageError, InputError) as error:
        status, references = problem_of(error).status, model_references(store)
        return render(
            request, "new_schedule.html", status, references=references, values=form, error=str(error)
        )
    return go_to(f"/schedules/{spec.name}")


@router.get("/schedules/{name}")
def show_schedule(
    request: Request, caller: Reader, store: StoreDep, name: PathWord, after: AfterNumber = 0
) -> Response:
    with store.database.read() as session:
        schedule = view_schedule(session, timetable.get_schedule(session, name), caller)
        runs = page_of_runs(session, name, caller, ROWS_PER_PAGE, after)
    return render(request, "schedule.html", schedule=schedule, runs=runs)


@router.post("/schedules/{name}/pause")
def pause(_: Admin, store: StoreDep, name: PathWord) -> Response:
    with store.database.write() as session:
        timetable.set_paused(session, name, True)
    return go_to(f"/schedules/{name}")


@router.post("/schedules/{name}/resume")
def resume(_: Admin, store: StoreDep, name: PathWord) -> Response:
    with store.database.write() as session:
        timetable.set_paused(session, name, False)
    return go_to(f"/schedules/{name}")


@router.post("/schedules/{name}/remove")
def remove(_: Admin, store: StoreDep, name: PathWord) -> Response:
    with store.database.write() as session:
        timetable.remove_schedule(session, name)
    return go_to("/schedules", "removed")


@router.post("/schedules/{name}/runs")
def run_now(_: Reviewer, store: StoreDep, name: PathWord) -> Response:
    with store.database.write() as session:
        timetable.run_now(session, name)
    return go_to(f"/schedules/{name}", "run-added")


@router.post("/schedules/{name}/runs/{run_id}/again")
def run_again(caller: Reviewer, store: StoreDep, name: PathWord, run_id: PathNumber) -> Response:
    with store.database.write() as session:
        timetable.run_again(session, name, run_id, caller.name)
    return go_to(f"/schedules/{name}", "run-added")
