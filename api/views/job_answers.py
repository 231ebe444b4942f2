"""The API's response models for jobs and their tasks."""

from datetime import datetime
from typing import Any

from pydantic import AliasChoices, Field

from svmq.api.views.base import View
from svmq.core.records import Json
from svmq.core.specs.states import AttemptOutcome, DeliveryState, JobState, TaskState


class DeliveryView(View):
    job_id: str
    schedule: str = Field(description="It may have been removed since.")
    slot: datetime
    output: str
    state: DeliveryState
    delivered_at: datetime | None = Field(description="Null also if release 0.1.0 delivered them.")
    replaced_by: str | None = Field(description="The job whose scores have since replaced these.")
    message: str = Field(description="The same for a person, with what to do next.")


class TaskCounts(View):
    total: int = 0
    succeeded: int = 0
    running: int = 0
    dead: int = 0
    discarded: int = 0


class JobSummary(View):
    id: str
    kind: str
    state: JobState
    model: str
    version: int | None
    withdrawn: bool = Field(False, description="Whether a rollback has withdrawn that version.")
    shadow: bool
    trial: bool = Field(description="A what-if run, which back-tests and monitoring leave out.")
    tasks: TaskCounts = TaskCounts()
    error: str | None
    submitted_by: str
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class RunningTask(View):
    id: int
    title: str
    progress: dict[str, Any] | None


class JobProgress(View):
    running: list[RunningTask]
    waiting_for: str | None = Field(description="`worker` or `scheduler`, if none is alive to do the work.")
    leaderboard: list[Json] | None


class JobView(JobSummary):
    dataset_id: str
    spec: dict[str, Any]
    result: dict[str, Any] | None
    withheld: str | None = Field(None, description="Why this key sees only the counts of the result, if so.")
    error_detail: str | None = None
    refusal: str | None = Field(description="`input` or `usage`, if it failed on a fault deep in its file.")
    progress: JobProgress | None = None
    delivery: DeliveryView | None = Field(None, description="Of a scheduled job's scores to their output.")


class AttemptView(View):
    number: int = Field(validation_alias=AliasChoices("number", "token"))
    worker: str
    pid: int
    started_at: datetime
    ended_at: datetime | None
    outcome: AttemptOutcome | None
    summary: str | None
    detail: str | None


class TaskView(View):
    id: int
    job: str = Field(validation_alias=AliasChoices("job", "job_id"))
    title: str
    state: TaskState
    progress: dict[str, Any] | None
    error: str | None = None
    replayable: bool = Field(False, description="It is a dead letter, and none of its job's was discarded.")
    attempts: list[AttemptView] = Field(default_factory=list)


class Moved(View):
    job: str
    tasks: list[int]
