"""Attempts at a task: claiming it, keeping its lease, and recording how it ended."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, func, insert, select, update
from sqlalchemy.orm import Session

from svmq.core.records import Json
from svmq.core.specs.states import ACTIVE_TASK, ASSIGNED_TASK, AttemptOutcome, JobState, TaskState
from svmq.host.settings import Settings
from svmq.store.db.database import Now, is_any_of
from svmq.store.db.tables import Attempt, Job, Task
from svmq.store.ledger import jobs
from svmq.store.ledger.outcomes import (
    Done,
    Failed,
    HandedBack,
    JobDone,
    JobRefused,
    Outcome,
    Paused,
    Redo,
    Restarted,
    SetAside,
)
from svmq.store.registry.versions import register_version

BACKOFF_FACTOR = 3
MAX_BACKOFF_SECONDS = 600

# These statements are built once, as every task runs them and building costs more than running. Those with no
# `.values()` take their columns from the parameters passed to `execute`.
_CLAIM = (
    update(Task)
    .where(Task.id == bindparam("task"), Task.state == TaskState.SENT, Task.worker == bindparam("claimant"))
    .values(state=TaskState.RUNNING, token=Task.token + 1, deadline=Now() + bindparam("lease"))
    .returning(Task)
)
_ADD_ATTEMPT = insert(Attempt)
COUNT_ASSIGNED = select(func.count()).where(
    is_any_of(Task.state, ASSIGNED_TASK), Task.worker == bindparam("name")
)
_LOCK_JOB = (
    select(Job.lane, Job.priority, Job.submitted_by, Job.busy_seconds, Job.busy_until, Now().label("now"))
    .where(Job.id == bindparam("job"))
    .with_for_update(key_share=True)
)
_UPDATE_JOB = update(Job).where(Job.id == bindparam("job")).returning(jobs.any_task_in(ACTIVE_TASK))
_READ_JOB = select(*Job.__table__.c, COUNT_ASSIGNED.scalar_subquery().label("assigned")).where(
    Job.id == bindparam("job")
)
_UPDATE_IF_OURS = (
    update(Task)
    .where(Task.id == bindparam("task"), Task.token == bindparam("held"), Task.state == TaskState.RUNNING)
    .returning(Task.id)
)
_END_ATTEMPT = (
    update(Attempt)
    .where(Attempt.task_id == bindparam("task"), Attempt.token == bindparam("held"))
    .returning(Attempt.started_at)
)


@dataclass(frozen=True)
class Runner:
    """The process that received a message."""

    worker: str
    pid: int
    message_id: str


def claim(session: Session, task_id: int, runner: Runner, lease_seconds: float) -> Task | None:
    """Take a task that was sent to this worker. None means that the message was stale or a duplicate."""
    claiming = {"task": task_id, "claimant": runner.worker, "lease": lease_seconds}
    row = session.connection().execute(_CLAIM, claiming).mappings().one_or_none()
    if row is None:
        # This very claim may have committed just before the connection broke.
        return find_running(
            session, task_id, Attempt.message_id == runner.message_id, Attempt.pid == runner.pid
        )
    session.connection().execute(_ADD_ATTEMPT, {"task_id": task_id, "token": row["token"], **vars(runner)})
    return Task(**row)


def find_running(session: Session, task_id: int, *conditions: Any) -> Task | None:
    current = (Attempt.task_id == Task.id) & (Attempt.token == Task.token)
    running = (Task.id == task_id, Task.state == TaskState.RUNNING, *conditions)
    return session.scalar(select(Task).join(Attempt, current).where(*running))


def read_job(session: Session, task: Task) -> tuple[Job, int]:
    """Return a claimed task's job, and how many tasks its worker has."""
    row = dict(
        session.connection().execute(_READ_JOB, {"job": task.job_id, "name": task.worker}).mappings().one()
    )
    assigned = row.pop("assigned")
    return Job(**row), assigned


def mark_started(session: Session, job_id: str) -> None:
    queued = (Job.id == job_id, Job.state == JobState.QUEUED)
    started_at = func.coalesce(Job.started_at, Now())
    session.execute(update(Job).where(*queued).values(state=JobState.RUNNING, started_at=started_at))


def count_assigned(session: Session, worker: str) -> int:
    return session.connection().scalars(COUNT_ASSIGNED, {"name": worker}).one()


def renew(session: Session, task: Task, lease_seconds: float, progress: Json | None) -> bool:
    """Extend a task's lease. Return False if the attempt has lost it to a cancellation or a rescue."""
    renewing = _UPDATE_IF_OURS.values(deadline=Now() + lease_seconds, progress=progress)
    return session.connection().scalar(renewing, {"task": task.id, "held": task.token}) is not None


def conclude(session: Session, task: Task, outcome: Outcome, settings: Settings, *only_if: Any) -> bool:
    """Record an attempt's outcome. Return False if it no longer holds the task, or `only_if` fails."""
    connection, ours = session.connection(), {"task": task.id, "held": task.token}
    job = connection.execute(_LOCK_JOB, {"job": task.job_id}).one()
    ending, changes = _next_state(task, outcome, settings, job.now)
    ending_task = _UPDATE_IF_OURS.where(*only_if) if only_if else _UPDATE_IF_OURS
    if connection.scalar(ending_task, {**ours, "deadline": None, "progress": None, **changes}) is None:
        return False
    ended = {**ours, "outcome": ending, "ended_at": job.now, **_explanation(outcome)}
    started_at = connection.scalars(_END_ATTEMPT, ended).one()
    busy = job.busy_seconds + max(0.0, job.now - max(started_at, job.busy_until))
    more_to_run = connection.scalar(
        _UPDATE_JOB, {"job": task.job_id, "busy_seconds": busy, "busy_until": job.now}
    )

    match outcome:
        case JobDone(result=result, version=version, held=held):
            values: dict[str, object] = {"result": result.as_json()}
            if version is not None:
                registered = register_version(session, version, job.submitted_by, task.job_id)
                values = {"result": result.as_json() | registered.as_json(), "version": registered.version}
            jobs.end_job(session, task.job_id, JobState.HELD if held else JobState.SUCCEEDED, **values)
        case JobRefused(summary=summary, refusal=refusal):
            jobs.abandon_job(session, task.job_id, JobState.FAILED, summary)
            connection.execute(_UPDATE_JOB, {"job": task.job_id, "refusal": refusal})
        case Restarted():
            jobs.restart_job(session, task.job_id, job.lane, job.priority, outcome)
        case Redo(task_id=damaged):
            # Another task may have met the same damage, and asked first.
            not_asked_yet = update(Task).where(Task.id == damaged, Task.state == TaskState.SUCCEEDED)
            session.execute(not_asked_yet.values(state=TaskState.READY, not_before=job.now))
            jobs.settle(session, task.job_id)
        case _:
            # A task that already has a result was rerun to rebuild a damaged output. Its first run added the
            # next stage, so do not add it again.
            if isinstance(outcome, Done) and outcome.next_stage is not None and task.result is None:
                # The stage goes ahead of later jobs' tasks, so that jobs finish in the order of arrival.
                jobs.add_stage(session, task.job_id, job.lane, job.priority - 1, outcome.next_stage)
                if outcome.replanned is not None:
                    connection.execute(_UPDATE_JOB, {"job": task.job_id, **outcome.replanned._asdict()})
            if not more_to_run:
                jobs.settle(session, task.job_id)
    return True


def backoff_seconds(first_seconds: float, earlier_failures: int) -> float:
    return float(min(MAX_BACKOFF_SECONDS, first_seconds * BACKOFF_FACTOR ** min(earlier_failures, 20)))


def _next_state(task: Task, outcome: Outcome, settings: Settings, now: float) -> tuple[AttemptOutcome, Json]:
    match outcome:
        case Done(result=result):
            return AttemptOutcome.SUCCEEDED, {
                "state": TaskState.SUCCEEDED,
                "result": result,
                "checkpoint": None,
            }
        case JobDone():
            return AttemptOutcome.SUCCEEDED, {"state": TaskState.SUCCEEDED}
        case JobRefused():
            return AttemptOutcome.FAILED, {"state": TaskState.CANCELLED}
        case Restarted() | SetAside():
            return AttemptOutcome.CANCELLED, {"state": TaskState.CANCELLED}
        case Paused(checkpoint=checkpoint):
            # It queues behind its job's fresh tasks, so that a long fit holds up nothing.
            # Having made progress, it also gets its retries back.
            priority = task.priority + (task.checkpoint is None)
            changes = {"checkpoint": checkpoint.as_json(), "priority": priority, "failures": 0}
            return AttemptOutcome.CONTINUED, {"state": TaskState.READY, "not_before": now, **changes}
        case HandedBack():
            return AttemptOutcome.HANDED_BACK, {"state": TaskState.READY, "not_before": now}
        case Redo():
            return AttemptOutcome.FAILED, {"state": TaskState.WAITING, "failures": task.failures + 1}
        case Failed(permanent=permanent):
            failures = task.failures + 1
            if permanent or failures > settings.max_retries:
                return AttemptOutcome.FAILED, {"state": TaskState.DEAD, "failures": failures}
            return AttemptOutcome.FAILED, {
                "state": TaskState.READY,
                "failures": failures,
                "not_before": now + backoff_seconds(settings.retry_seconds, task.failures),
            }


def _explanation(outcome: Outcome) -> dict[str, str | None]:
    match outcome:
        case Failed(summary=summary, detail=detail) | JobRefused(summary=summary, detail=detail):
            # PostgreSQL cannot store a NUL, and a detail may quote any cell.
            return {"summary": summary, "detail": detail and detail.replace("\0", "\\0")}
        case HandedBack(summary=summary) | Redo(summary=summary):
            return {"summary": summary}
        case Restarted():
            return {"summary": "svmq was upgraded, so the job starts again from its input."}
        case SetAside():
            return {"summary": "svmq was upgraded, so replaying its dead letters starts the job again."}
    return {}
