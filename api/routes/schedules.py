"""Schedules, and their runs."""

from fastapi import APIRouter

from svmq.api.actions import runs, schedules
from svmq.api.http.access import Admin, Reader, Reviewer, StoreDep
from svmq.api.http.paging import AfterName, AfterNumber, Limit, Page
from svmq.api.http.paths import PathNumber, PathWord
from svmq.api.views.schedule_answers import RunView, ScheduleView
from svmq.api.views.schedules import page_of_runs, page_of_schedules, view_schedule
from svmq.core.records import Json
from svmq.core.specs.schedules import ScheduleSpec
from svmq.store.schedules import timetable

router = APIRouter(prefix="/schedules", tags=["schedules"])


@router.post("", status_code=201)
def add_schedule(caller: Admin, store: StoreDep, spec: ScheduleSpec) -> ScheduleView:
    """Add a schedule. Its paths and its webhook must lie under the roots that the operator allows."""
    return schedules.add_schedule(store, caller, spec)


@router.get("")
def list_schedules(
    caller: Reader, store: StoreDep, limit: Limit = 100, after: AfterName = None
) -> Page[ScheduleView]:
    """List the schedules in order of name, each with its last run."""
    with store.database.read() as session:
        return page_of_schedules(session, caller, limit, after)


@router.get("/{name}")
def show_schedule(caller: Reader, store: StoreDep, name: PathWord) -> ScheduleView:
    """Show one schedule, with its last run."""
    with store.database.read() as session:
        return view_schedule(session, timetable.get_schedule(session, name), caller)


@router.patch("/{name}")
def edit_schedule(caller: Admin, store: StoreDep, name: PathWord, options: Json) -> ScheduleView:
    """Change a schedule. Send only the options that change, with null to put one back to its default."""
    return schedules.edit_schedule(store, caller, name, options)


@router.post("/{name}/pause")
def pause_schedule(caller: Admin, store: StoreDep, name: PathWord) -> ScheduleView:
    """Pause a schedule, so that it opens no new slots. A run that has begun goes on."""
    return schedules.set_paused(store, caller, name, paused=True)


@router.post("/{name}/resume")
def resume_schedule(caller: Admin, store: StoreDep, name: PathWord) -> ScheduleView:
    """Resume a schedule from its next slot."""
    return schedules.set_paused(store, caller, name, paused=False)


@router.delete("/{name}")
def remove_schedule(caller: Admin, store: StoreDep, name: PathWord) -> ScheduleView:
    """Remove a schedule. Its jobs stay, and one that is released or replayed still reaches its output."""
    return schedules.remove_schedule(store, caller, name)


@router.get("/{name}/runs")
def list_runs(
    caller: Reader, store: StoreDep, name: PathWord, limit: Limit = 50, after: AfterNumber = 0
) -> Page[RunView]:
    """List a schedule's runs, newest first, each with its alerts."""
    with store.database.read() as session:
        return page_of_runs(session, name, caller, limit, after)


@router.post("/{name}/runs", status_code=202)
def run_now(caller: Reviewer, store: StoreDep, name: PathWord) -> RunView:
    """Add a run whose slot is this moment, or run today's slot again if it was missed or cancelled."""
    return runs.run_now(store, caller, name)


@router.post("/{name}/runs/{run_id}/again", status_code=202)
def run_again(caller: Reviewer, store: StoreDep, name: PathWord, run_id: PathNumber) -> RunView:
    """Run a slot again, as when its file came late or was corrected."""
    return runs.run_again(store, caller, name, run_id)


@router.post("/{name}/runs/{run_id}/cancel")
def cancel_run(caller: Reviewer, store: StoreDep, name: PathWord, run_id: PathNumber) -> RunView:
    """Stop a run that is waiting for its file."""
    return runs.cancel_run(store, caller, name, run_id)
