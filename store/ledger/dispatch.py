"""Giving ready tasks to workers, one for each free slot. The backlog stays in SQL, in priority order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from sqlalchemy import Select, bindparam, exists, select, update
from sqlalchemy.orm import Session

from svmq.core.states import TaskState
from svmq.store.database import Now, is_any_of
from svmq.store.ledger.attempts import count_assigned
from svmq.store.tables import Job, Task, Worker

RESEND_SECONDS = 3.0

_DUE = (is_any_of(Task.state, [TaskState.READY]), Task.not_before <= Now())
_ACCEPTING = (Worker.accepting, Worker.alive_until > Now())
# Built once, as every finishing task runs them.
_LOCK_WORKER = (
    select(Worker.slots, Worker.lane, Worker.private)
    .where(Worker.name == bindparam("name"), *_ACCEPTING)
    .with_for_update()
)
_SEND = (
    update(Task)
    .where(Task.id == bindparam("task"))
    .values(deadline=Now() + RESEND_SECONDS)
    .returning(Task.id, Task.worker, Task.title)
)


@dataclass(frozen=True)
class Message:
    """To be published once the transaction that made it has committed."""

    task_id: int
    worker: str
    title: str


def workers_to_feed(session: Session) -> list[str]:
    """The workers with a free slot, emptiest first; none if no task is due."""
    if not session.scalar(select(exists().where(*_DUE))):
        return []
    workers = session.execute(select(Worker.name, Worker.slots).where(*_ACCEPTING)).all()
    free = {name: slots - count_assigned(session, name) for name, slots in workers}
    return sorted((name for name in free if free[name] > 0), key=lambda name: -free[name])


def feed(session: Session, name: str) -> list[Message]:
    """Fill one worker's free slots."""
    worker = session.connection().execute(_LOCK_WORKER, {"name": name}).one_or_none()
    if worker is None or (free := worker.slots - count_assigned(session, name)) <= 0:
        return []
    chosen = (
        session.connection()
        .scalars(_choosing(worker.lane, worker.private), {"name": name, "free": free})
        .all()
    )
    return _send(session, chosen, state=TaskState.SENT, worker=name)


@cache
def _choosing(lane: str | None, private: bool) -> Select[int]:
    due = select(Task.id).where(*_DUE)
    if lane is not None:
        due = due.where(Task.lane == lane)
    if private:
        due = due.where(Task.job_id.in_(select(Job.id).where(Job.served_by == bindparam("name"))))
    return due.order_by(Task.priority, Task.id).limit(bindparam("free")).with_for_update(skip_locked=True)


def has_unclaimed(session: Session, name: str) -> bool:
    return bool(session.scalar(select(exists().where(Task.state == TaskState.SENT, Task.worker == name))))


def resend_unclaimed(session: Session) -> list[Message]:
    """A task is only sent to a free slot, so one that stays unclaimed has lost its message."""
    overdue = select(Task.id).where(Task.state == TaskState.SENT, Task.deadline < Now())
    return _send(session, list(session.scalars(overdue.with_for_update(skip_locked=True))))


def _send(session: Session, task_ids: Sequence[int], **values: str) -> list[Message]:
    rows = (
        session.connection().execute(_SEND, {"task": task_id, **values}).one() for task_id in sorted(task_ids)
    )
    return [Message(row.id, str(row.worker), row.title) for row in rows]
