"""Giving ready tasks to workers, one for each free slot. The backlog stays in SQL, in priority order."""

from dataclasses import dataclass

from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from svmq.core.states import TaskState
from svmq.store.database import Now
from svmq.store.ledger.attempts import count_assigned
from svmq.store.tables import Job, Task, Worker

RESEND_SECONDS = 3.0

_DUE = (Task.state == TaskState.READY, Task.not_before <= Now())
_ACCEPTING = (Worker.accepting, Worker.alive_until > Now())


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
    worker = session.execute(
        select(Worker.slots, Worker.lane, Worker.private)
        .where(Worker.name == name, *_ACCEPTING)
        .with_for_update()
    ).one_or_none()
    if worker is None or (free := worker.slots - count_assigned(session, name)) <= 0:
        return []
    due = select(Task.id).where(*_DUE)
    if worker.lane is not None:
        due = due.where(Task.lane == worker.lane)
    if worker.private:
        due = due.where(Task.job_id.in_(select(Job.id).where(Job.served_by == name)))
    chosen = session.scalars(
        due.order_by(Task.priority, Task.id).limit(free).with_for_update(skip_locked=True)
    ).all()
    return _send(session, list(chosen), state=TaskState.SENT, worker=name)


def has_unclaimed(session: Session, name: str) -> bool:
    return bool(session.scalar(select(exists().where(Task.state == TaskState.SENT, Task.worker == name))))


def resend_unclaimed(session: Session) -> list[Message]:
    """A task is only sent to a free slot, so one that stays unclaimed has lost its message."""
    overdue = select(Task.id).where(Task.state == TaskState.SENT, Task.deadline < Now())
    return _send(session, list(session.scalars(overdue.with_for_update(skip_locked=True))))


def _send(session: Session, task_ids: list[int], **values: str) -> list[Message]:
    if not task_ids:
        return []
    rows = session.connection().execute(
        update(Task)
        .where(Task.id.in_(task_ids))
        .values(deadline=Now() + RESEND_SECONDS, **values)
        .returning(Task.id, Task.worker, Task.title)
    )
    return [Message(row.id, str(row.worker), row.title) for row in sorted(rows)]
