"""The API's response models for schedules and their runs."""

from datetime import datetime
from typing import Any

from pydantic import Field

from svmq.api.views.base import View
from svmq.api.views.job_answers import DeliveryView
from svmq.core.specs.states import RunState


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
    scored: int | None = None
    mean_prediction: float | None = Field(None, description="A regression has this in place of counts.")
    shadow_mean_prediction: float | None = None
    published: bool = Field(
        False, description="Whether the slot has published, at this try or an earlier one."
    )
    deliveries: list[DeliveryView] = Field(
        default_factory=list, description="One for each file that the slot has taken, newest first."
    )
    warning: str | None = Field(
        None,
        description="Set while it waits, if another job's scores are in its output: which of them will stay.",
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
