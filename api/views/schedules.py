"""Schedules and their runs as callers see them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from svmq.api.http.handling import may_handle
from svmq.api.views.base import View
from svmq.api.views.deliveries import DeliveryView, view_delivery, warn_if_overtaken
from svmq.core.specs.schedules import ScheduleSpec
from svmq.core.specs.states import RunState
from svmq.store.access.keys import Caller
from svmq.store.db.tables import Alert, Job, Run, Schedule
from svmq.store.ledger import deliveries, heartbeats
from svmq.store.ledger.published import published_among
from svmq.store.schedules.runs import submitter


class AlertView(View):
    event: str
    body: dict[str, Any]
    tries: int
    delivered_at: datetime | None


class RunView(View):
    id: int
    schedule: str
    slot: datetime
    state: RunState
    input: str
    output: str
    deadline: datetime
    job_id: str | None
    shadow_job_id: str | None
    error: str | None = Field(description="What it waits for, or what went wrong.")
    detail: str | None
    input_changed_at: datetime | None = Field(
        description="When its input was seen to differ from the copy taken."
    )
    predictions: dict[str, int] | None = None
    shadow_predictions: dict[str, int] | None = None
    published: bool = Field(
        False, description="Whether the slot has published, at this try or an earlier one."
    )
    deliveries: list[DeliveryView] = Field(
        default_factory=list, description="One for each file that the slot has taken, newest first."
    )
    warning: str | None = Field(
        None, description="Set while it waits, if a newer job has written its output."
    )
    alerts: list[AlertView] = Field(default_factory=list)


class ScheduleView(View):
    name: str
    spec: dict[str, Any] = Field(description="A webhook's URL is often a secret, so only its host is shown.")
    paused: bool
    next_slot: datetime
    created_by: str
    created_at: datetime
    last_run: RunView | None = None
    scheduler_running: bool = False


def view_schedules(session: Session, schedules: Sequence[Schedule], caller: Caller) -> list[ScheduleView]:
    running = heartbeats.is_beating(session, heartbeats.SCHEDULES)
    views = ScheduleView.of_all(schedules)
    for view in views:
        last = session.scalars(
            select(Run).filter_by(schedule=view.name).order_by(Run.slot.desc()).limit(1)
        ).all()
        view.last_run, view.scheduler_running = next(iter(view_runs(session, last, caller)), None), running
        view.spec = ScheduleSpec.model_validate(view.spec).as_json()  # With the options that came after it.
        if webhook := view.spec["webhook"]:
            view.spec = view.spec | {
                "webhook": f"{urlsplit(webhook).scheme}://{urlsplit(webhook).hostname}/..."
            }
    return views


def view_runs(session: Session, runs: Sequence[Run], caller: Caller) -> list[RunView]:
    views = {view.id: view for view in RunView.of_all(runs)}
    job_ids = [job_id for run in runs for job_id in (run.job_id, run.shadow_job_id) if job_id]
    results = session.execute(select(Job.id, Job.result).where(Job.id.in_(job_ids)))
    predictions: dict[Any, Any] = {job_id: result["predictions"] for job_id, result in results if result}
    for view in views.values():
        view.predictions, view.shadow_predictions = (
            predictions.get(view.job_id),
            predictions.get(view.shadow_job_id),
        )
        if not may_handle(caller, "score", submitter(view.schedule)):
            view.detail = None
    _add_deliveries(session, runs, views)
    for alert in session.scalars(select(Alert).where(Alert.run_id.in_(views)).order_by(Alert.created_at)):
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
