"""Creating jobs and changing their state in the ledger.

Code that changes a job's state locks the job's row first and its tasks second, so writers cannot deadlock.
"""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, bindparam, func, insert, or_, select, update
from sqlalchemy.orm import Session

from svmq.core.errors import ConflictError, NotFoundError
from svmq.core.specs.receipts import Receipt
from svmq.core.specs.results import Overruling, ScoringResult
from svmq.core.specs.states import (
    ACTIVE_TASK,
    UNFINISHED_JOB,
    AttemptOutcome,
    DeliveryState,
    JobState,
    TaskState,
)
from svmq.store.db.database import ONE, Now, is_any_of, now
from svmq.store.db.tables import AliasChange, Attempt, Job, Run, Task
from svmq.store.ledger import deliveries
from svmq.store.ledger.outcomes import NewTask, Restarted, Stage
from svmq.store.ledger.published import SCORING
from svmq.store.registry.succession import withdrawals
from svmq.wire.releases import RELEASE


def get_job(session: Session, job_id: str, lock: bool = False) -> Job:
    job = session.get(Job, job_id, with_for_update={"key_share": True} if lock else None)
    if job is None:
        raise NotFoundError(f'There is no job "{job_id}": `svmq jobs list` shows them.')
    return job


def is_unfinished(session: Session, job_id: str) -> bool:
    return session.scalar(select(Job.state).where(Job.id == job_id)) in UNFINISHED_JOB


def add_job(session: Session, job: Job, stage: Stage) -> None:
    job.state = JobState.QUEUED
    session.add(job)
    session.flush()
    add_stage(session, job.id, job.lane, job.priority, stage)


def add_stage(session: Session, job_id: str, lane: str, priority: int, stage: Stage) -> None:
    tasks = [(task, TaskState.READY if task.result is None else TaskState.SUCCEEDED) for task in stage.tasks]
    waits = any(state == TaskState.READY for _, state in tasks)
    add_tasks(
        session,
        job_id,
        lane,
        priority,
        [*tasks, (stage.closing, TaskState.WAITING if waits else TaskState.READY)],
    )


def add_tasks(
    session: Session, job_id: str, lane: str, priority: int, tasks: Sequence[tuple[NewTask, TaskState]]
) -> None:
    common = {"job_id": job_id, "lane": lane, "priority": priority}
    rows = [{**common, **vars(task), "state": state} for task, state in tasks]
    session.connection().execute(insert(Task), rows)


def has_tasks(session: Session, job_id: str, states: Sequence[TaskState]) -> bool:
    return bool(session.scalar(select(any_task_in(states)), {"job": job_id}))


def has_failed_tasks(session: Session, job_id: str) -> bool:
    return has_tasks(session, job_id, (TaskState.DEAD, TaskState.DISCARDED))


def any_task_in(states: Sequence[TaskState]) -> ColumnElement[bool]:
    """Build the condition that the job in the parameter `job` has a task in one of these states.

    It probes the index once for each state, because an EXISTS may scan the whole table.
    """
    of_job = select(Task.id).where(Task.job_id == bindparam("job")).order_by(Task.id).limit(ONE)
    return or_(
        *(of_job.where(is_any_of(Task.state, [state])).scalar_subquery().is_not(None) for state in states)
    )


def settle(session: Session, job_id: str) -> None:
    """Advance a locked job that has no active tasks: fail it if a task failed, or else ready a waiting task.

    Several tasks wait at once only after one has found a damaged result. The oldest then goes first, because
    a task reads only the results of older ones. A job whose input is still arriving will get more tasks.
    """
    if has_tasks(session, job_id, ACTIVE_TASK) or session.scalar(
        select(Job.arriving_until).filter_by(id=job_id)
    ):
        return
    if has_failed_tasks(session, job_id):
        end_job(session, job_id, JobState.FAILED, error="A task is in the dead-letter queue.")
    else:
        waiting = select(func.min(Task.id)).where(Task.job_id == job_id, Task.state == TaskState.WAITING)
        oldest = update(Task).where(Task.id == waiting.scalar_subquery().correlate(None))
        session.connection().execute(oldest.values(state=TaskState.READY, not_before=Now()))


def end_job(session: Session, job_id: str, state: JobState, **values: object) -> None:
    session.execute(update(Job).where(Job.id == job_id).values(state=state, finished_at=Now(), **values))
    if state in (JobState.SUCCEEDED, JobState.HELD):
        hold_if_withdrawn(session, get_job(session, job_id))


def hold_if_withdrawn(session: Session, job: Job) -> bool:
    """Keep a locked job from publishing a withdrawn version's scores."""
    if (hold := withdrawal_hold(session, job)) is None:
        return False
    result = ScoringResult.model_validate(job.result)
    held = result.model_copy(update={"holds": list(dict.fromkeys([*result.holds, hold])), "released": None})
    job.state, job.result = JobState.HELD, held.as_json()
    return True


def withdrawal_hold(session: Session, job: Job) -> str | None:
    """Return the reason to hold a job whose version a rollback has withdrawn, or None if it may publish.

    The job may still publish if someone chose that version after the rollback, either by naming its number in
    an unscheduled job or by releasing the job with --force.
    """
    if job.result is None or (rollback := _withdrawal(session, job)) is None:
        return None
    result = ScoringResult.model_validate(job.result)
    pinned_by_hand = ":" in job.spec["model"] and deliveries.delivery_of(session, job.id) is None
    if pinned_by_hand and job.created_at > rollback.created_at:
        return None
    if (release := result.released) and release.forced and release.at >= _as_time(rollback.created_at):
        return None
    return f"It was scored by {result.ref}, which a rollback has withdrawn."


def _withdrawal(session: Session, job: Job) -> AliasChange | None:
    """Find the rollback that withdrew a scoring job's version. A trial has none, as nobody acts on it."""
    if job.kind != SCORING or job.trial or job.version is None:
        return None
    return withdrawals(session, job.model).get(job.version)


def run_of(session: Session, job_id: str, lock: bool = False) -> Run | None:
    """Find a scheduled job's run. There is none once its slot was run again or its schedule removed."""
    query = select(Run).filter_by(job_id=job_id)
    return session.scalar(query.with_for_update(key_share=True) if lock else query)


def _as_time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def abandon_job(session: Session, job_id: str, state: JobState, error: str) -> None:
    """End a locked job with its work undone. Its running tasks learn of it at their next heartbeat."""
    _cancel_open_tasks(session, job_id)
    end_job(session, job_id, state, error=error)
    deliveries.give_up(session, job_id, error)


def restart_job(session: Session, job_id: str, lane: str, priority: int, restarted: Restarted) -> None:
    """Give a locked job this release's plan and tasks, and its whole time budget again."""
    _cancel_open_tasks(session, job_id)
    session.execute(update(Task).filter_by(job_id=job_id).values(superseded=True))
    changes = {**restarted.replanned._asdict(), "release": RELEASE, "busy_seconds": 0.0}
    session.execute(update(Job).filter_by(id=job_id).values(changes))
    add_stage(session, job_id, lane, priority, restarted.stage)


def _cancel_open_tasks(session: Session, job_id: str) -> None:
    open_states = (*ACTIVE_TASK, TaskState.WAITING, TaskState.DEAD)
    session.execute(
        update(Task)
        .where(Task.job_id == job_id, Task.state.in_(open_states))
        .values(state=TaskState.CANCELLED, deadline=None, progress=None)
    )
    session.execute(
        update(Attempt)
        .where(Attempt.task_id.in_(select(Task.id).where(Task.job_id == job_id)), Attempt.outcome.is_(None))
        .values(outcome=AttemptOutcome.CANCELLED, ended_at=Now())
    )


def cancel_job(session: Session, job_id: str, actor: str, reason: str = "") -> None:
    """Cancel a job that is unfinished or held, or that has succeeded but is still awaiting delivery."""
    job, delivery = get_job(session, job_id, lock=True), deliveries.delivery_of(session, job_id)
    undelivered = job.state == JobState.SUCCEEDED and delivery and delivery.state == DeliveryState.PENDING
    if job.state in (*UNFINISHED_JOB, JobState.HELD) or undelivered:
        abandon_job(session, job_id, JobState.CANCELLED, f"Cancelled by {actor}{reason and f' ({reason})'}.")
    elif job.state != JobState.CANCELLED:
        raise ConflictError(f"Job {job_id} has already {job.state}.")


def release_job(session: Session, job_id: str, actor: str, reason: str, force: bool = False) -> None:
    """Overrule the gates that hold a job. The scores of a withdrawn version also take `force`."""
    job = get_job(session, job_id, lock=True)
    if job.state != JobState.HELD or job.result is None:
        raise ConflictError(f"Job {job_id} is not held: its state is {job.state}.")
    release = Overruling(by=actor, reason=reason, at=_as_time(now(session)))
    if _withdrawal(session, job) is not None:
        ref = f"{job.model}:{job.version}"
        if not force:
            advice = _advice_on_withdrawn(session, job_id)
            raise ConflictError(
                f"Job {job_id} was scored by {ref}, which a rollback has withdrawn: {advice}."
            )
        release = release.model_copy(update={"forced": True, "withdrawn": ref})
    job.state, job.result = JobState.SUCCEEDED, job.result | {"released": release.as_json()}


def keep_receipt(job: Job, receipt: Receipt) -> None:
    """Record the caller's report of whether it wrote a job's scores to their output. Lock the job first."""
    if job.kind != SCORING or job.state != JobState.SUCCEEDED:
        raise ConflictError(f"Job {job.id} has published no scores, so none can have been written.")
    if job.receipt is None or receipt.overrules(Receipt.model_validate(job.receipt), job.spec.get("output")):
        job.receipt = receipt.as_json()


def _advice_on_withdrawn(session: Session, job_id: str) -> str:
    delivery, run = deliveries.delivery_of(session, job_id), run_of(session, job_id)
    if delivery and (newer := deliveries.later_job_at(session, delivery.output, delivery.slot)):
        return f"cancel it, as a newer job, {newer}, has written {delivery.output} since"
    command = f" with `{run.again_command}`" if run else ""
    return f"score the file again{command}, or publish these scores all the same with --force"
