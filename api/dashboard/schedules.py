"""Schedules and their runs."""

from fastapi import APIRouter, Request, Response

from svmq.api.dashboard.choices import model_references
from svmq.api.dashboard.forms import WholeForm, options_in
from svmq.api.dashboard.pages import ROWS_PER_PAGE, go_to, render
from svmq.api.http.access import Admin, Reader, Reviewer, StoreDep
from svmq.api.http.paging import AfterName, AfterNumber
from svmq.api.routes import schedules
from svmq.api.views.base import PathNumber, PathWord
from svmq.core.errors import InputError, UsageError
from svmq.core.specs.schedules import ScheduleSpec
from svmq.wire.problems import problem_of

router = APIRouter()


@router.get("/schedules")
def list_schedules(request: Request, caller: Reader, store: StoreDep, after: AfterName = None) -> Response:
    return render(
        request, "schedules.html", page=schedules.list_schedules(caller, store, ROWS_PER_PAGE, after)
    )


# Not under /schedules/, where any word may be a schedule's name.
@router.get("/new-schedule")
def describe_schedule(request: Request, _: Admin, store: StoreDep) -> Response:
    references = model_references(store)
    return render(request, "new_schedule.html", references=references, values=request.query_params, error="")


@router.post("/new-schedule")
def add_schedule(request: Request, caller: Admin, store: StoreDep, form: WholeForm) -> Response:
    try:
        spec = ScheduleSpec.from_options(**options_in(form, ScheduleSpec.model_fields))
        schedules.add_schedule(caller, store, spec)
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
    schedule = schedules.show_schedule(caller, store, name)
    runs = schedules.list_runs(caller, store, name, ROWS_PER_PAGE, after)
    return render(request, "schedule.html", schedule=schedule, runs=runs)


@router.post("/schedules/{name}/pause")
def pause(caller: Admin, store: StoreDep, name: PathWord) -> Response:
    schedules.pause_schedule(caller, store, name)
    return go_to(f"/schedules/{name}")


@router.post("/schedules/{name}/resume")
def resume(caller: Admin, store: StoreDep, name: PathWord) -> Response:
    schedules.resume_schedule(caller, store, name)
    return go_to(f"/schedules/{name}")


@router.post("/schedules/{name}/remove")
def remove(caller: Admin, store: StoreDep, name: PathWord) -> Response:
    schedules.remove_schedule(caller, store, name)
    return go_to("/schedules", "removed")


@router.post("/schedules/{name}/runs")
def run_now(caller: Reviewer, store: StoreDep, name: PathWord) -> Response:
    schedules.run_now(caller, store, name)
    return go_to(f"/schedules/{name}", "run-added")


@router.post("/schedules/{name}/runs/{run_id}/again")
def run_again(caller: Reviewer, store: StoreDep, name: PathWord, run_id: PathNumber) -> Response:
    schedules.run_again(caller, store, name, run_id)
    return go_to(f"/schedules/{name}", "run-added")
