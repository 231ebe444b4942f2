"""Jobs, tasks and attempts as callers see them. Only those who may handle a job see customers' values."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import AliasChoices, Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from svmq.api.http.handling import may_handle
from svmq.api.views.base import View
from svmq.api.views.deliveries import DeliveryView, view_delivery
from svmq.core.records import Json
from svmq.core.specs.states import UNFINISHED_JOB, AttemptOutcome, JobState, TaskState
from svmq.store.access.keys import Caller
from svmq.store.db.tables import Attempt, Job, Task
from svmq.store.ledger import deliveries, heartbeats, workers
from svmq.store.registry.succession import withdrawals
from svmq.worker.kinds.table import kind_named

SHOWN_RUNNING_TASKS = 16


class TaskCounts(View):
    total: int = 0
    succeeded: int = 0
    running: int = 0
    dead: int = 0


class JobSummary(View):
    id: str
    kind: str
    state: JobState
    model: str
    version: int | None
    withdrawn: bool = Field(False, description="Whether a rollback has withdrawn that version.")
    shadow: bool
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
    attempts: list[AttemptView] = Field(default_factory=list)


def summarise_jobs(session: Session, jobs: Sequence[Job]) -> list[JobSummary]:
    counts = count_tasks(session, [job.id for job in jobs])
    withdrawn = {model: withdrawals(session, model) for model in {job.model for job in jobs}}
    summaries = JobSummary.of_all(jobs)
    for summary in summaries:
        summary.tasks, summary.withdrawn = counts[summary.id], summary.version in withdrawn[summary.model]
    return summaries


def count_tasks(session: Session, job_ids: Sequence[str]) -> dict[str, TaskCounts]:
    counts: dict[str, TaskCounts] = defaultdict(TaskCounts)
    query = select(Task.job_id, Task.state, func.count()).where(Task.job_id.in_(job_ids))
    for job_id, state, count in session.execute(query.group_by(Task.job_id, Task.state)):
        counts[job_id].total += count
        if state in TaskCounts.model_fields:
            setattr(counts[job_id], state, count)
    return counts


def view_job(session: Session, job: Job, caller: Caller) -> JobView:
    view = JobView.model_validate(job)
    view.tasks = count_tasks(session, [job.id])[job.id]
    view.withdrawn = job.version in withdrawals(session, job.model)
    if delivery := deliveries.delivery_of(session, job.id):
        view.delivery = view_delivery(session, delivery)
    if job.state in UNFINISHED_JOB:
        view.progress = _progress(session, job)
    if not may_handle(caller, job.kind, job.submitted_by):
        view.result = job.result and kind_named(job.kind).result.public_part(job.result)
    elif job.state == JobState.FAILED:
        refusal = (Task.job_id == job.id, Task.state == TaskState.CANCELLED, Attempt.summary == job.error)
        view.error_detail = session.scalar(select(Attempt.detail).join(Task).where(*refusal).limit(1))
    return view


def _progress(session: Session, job: Job) -> JobProgress:
    running = select(Task).where(Task.job_id == job.id, Task.state == TaskState.RUNNING)
    waiting_for, leaderboard = None, kind_named(job.kind).leaderboard
    if not workers.is_served(session, job):
        waiting_for = "worker"
    elif not heartbeats.is_beating(session, heartbeats.DISPATCH):
        waiting_for = "scheduler"
    return JobProgress(
        running=session.scalars(running.order_by(Task.id).limit(SHOWN_RUNNING_TASKS)).all(),
        waiting_for=waiting_for,
        leaderboard=[entry.as_json() for entry in leaderboard(session, job)] if leaderboard else None,
    )


def view_tasks(session: Session, tasks: Sequence[Task], caller: Caller) -> list[TaskView]:
    views = {task.id: TaskView.model_validate(task) for task in tasks}
    query = (
        select(Attempt, Job.kind, Job.submitted_by)
        .join(Task, Attempt.task_id == Task.id)
        .join(Job)
        .where(Task.id.in_(views))
    )
    for attempt, kind, submitted_by in session.execute(query.order_by(Attempt.token)):
        view, shown = views[attempt.task_id], AttemptView.model_validate(attempt)
        if not may_handle(caller, kind, submitted_by):
            shown.detail = None
        view.attempts.append(shown)
        view.error = shown.summary if shown.outcome == AttemptOutcome.FAILED else None
    return list(views.values())
