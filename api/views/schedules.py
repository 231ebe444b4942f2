"""Schedules and their runs as callers see them."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from svmq.api.http.handling import may_handle
from svmq.api.http.paging import Page, page_of
from svmq.api.views.deliveries import view_delivery, warn_if_overtaken
from svmq.api.views.schedule_answers import AlertView, RunView, ScheduleView
from svmq.core.specs.results import ScoringResult
from svmq.core.specs.schedules import ScheduleSpec
from svmq.core.specs.states import DeliveryState, RunState
from svmq.store.access.keys import Caller
from svmq.store.db.database import Session
from svmq.store.db.tables import Run, Schedule
from svmq.store.exchange.places import destination_at
from svmq.store.ledger import deliveries, heartbeats
from svmq.store.ledger.listings import jobs_with_ids
from svmq.store.ledger.published import SCORING, published_among
from svmq.store.schedules import history, nights, timetable
from svmq.store.schedules.alerts import alerts_of
from svmq.store.schedules.runs import submitter


def page_of_schedules(
    session: Session, caller: Caller, limit: int, after: str | None = None
) -> Page[ScheduleView]:
    part = timetable.list_schedules(session, limit, after)
    return page_of(part, lambda schedules: [view_schedule(session, each, caller) for each in schedules])


def page_of_runs(session: Session, name: str, caller: Caller, limit: int, after: int) -> Page[RunView]:
    part = history.list_runs(session, timetable.get_schedule(session, name).name, limit, after)
    return page_of(part, lambda runs: view_runs(session, runs, caller))


def view_schedule(session: Session, schedule: Schedule, caller: Caller) -> ScheduleView:
    view = ScheduleView.model_validate(schedule)
    if last := history.last_run(session, schedule.name):
        (view.last_run,) = view_runs(session, [last], caller)
    view.scheduler_running = heartbeats.is_beating(session, heartbeats.SCHEDULES)
    spec = ScheduleSpec.model_validate(schedule.spec)
    view.spec = spec.as_json()  # This adds the defaults of options newer than the stored spec.
    if spec.webhook:
        view.spec["webhook"] = masked_webhook(spec.webhook)
    return view


def masked_webhook(url: str) -> str:
    return f"{urlsplit(url).scheme}://{urlsplit(url).hostname}/..."


def view_runs(session: Session, runs: Sequence[Run], caller: Caller) -> list[RunView]:
    views = {view.id: view for view in RunView.of_all(runs)}
    job_ids = [job_id for run in runs for job_id in (run.job_id, run.shadow_job_id) if job_id]
    results: dict[str | None, ScoringResult] = {
        job.id: ScoringResult.model_validate(job.result)
        for job in jobs_with_ids(session, job_ids)
        if job.result
    }
    for view in views.values():
        if own := results.get(view.job_id):
            view.scored, view.predictions, view.mean_prediction = (
                own.scored,
                own.predictions,
                own.mean_prediction,
            )
        if shadow := results.get(view.shadow_job_id):
            view.shadow_predictions, view.shadow_mean_prediction = shadow.predictions, shadow.mean_prediction
        if not may_handle(caller, SCORING, submitter(view.schedule)):
            view.detail = None
    _add_deliveries(session, runs, views)
    for alert in alerts_of(session, views):
        views[alert.run_id].alerts.append(AlertView.model_validate(alert))
    return list(views.values())


def _add_deliveries(session: Session, runs: Sequence[Run], views: dict[int, RunView]) -> None:
    by_slot, found = (
        {(run.schedule, run.slot): views[run.id] for run in runs},
        deliveries.of_slots(session, runs),
    )
    published = published_among(session, [delivery.job_id for delivery in found])
    for delivery in found:
        view = by_slot[delivery.schedule, delivery.slot]
        view.deliveries.append(view_delivery(session, delivery))
        view.published |= delivery.job_id in published
    for run in runs:
        if run.state == RunState.WAITING:
            views[run.id].warning = warn_if_overtaken(session, run.output, run.slot)
            if destination_at(run.output).accumulates and (job_id := _job_in_table(session, run)):
                views[run.id].warning = f"These scores will replace the rows of job {job_id} in {run.output}."


def _job_in_table(session: Session, run: Run) -> str | None:
    spec = timetable.spec_of(timetable.get_schedule(session, run.schedule), run)
    night = reversed(nights.deliveries_of_night(session, spec, run))
    return next((each.job_id for each in night if each.state == DeliveryState.DELIVERED), None)
