"""Which workers are alive, and what becomes of the tasks of those that are not."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import ColumnElement, delete, exists, select, update
from sqlalchemy.orm import Session

from svmq.core.specs.states import Lane, TaskState
from svmq.host.settings import Settings
from svmq.store.db.database import Database, Now
from svmq.store.db.tables import Job, Task, Worker
from svmq.store.ledger.arrivals import cancel_lapsed
from svmq.store.ledger.attempts import conclude
from svmq.store.ledger.outcomes import Failed, HandedBack
from svmq.wire.releases import RELEASE, is_like_ours

ALIVE = Worker.alive_until > Now()
ACCEPTING = (Worker.accepting, ALIVE)


@dataclass(frozen=True)
class Identity:
    """A worker's name and capacity. A private worker belongs to one command and runs only its jobs."""

    name: str
    concurrency: int
    lane: Lane | None = None
    private: bool = False


def announce(session: Session, identity: Identity, lease_seconds: float, accepting: bool = True) -> None:
    """Record a worker's heartbeat.

    A database trigger stops the worker from accepting tasks unless its release matches the database schema.
    """
    alive_until = Now() + lease_seconds
    session.merge(Worker(**vars(identity), release=RELEASE, accepting=accepting, alive_until=alive_until))
    if not accepting:
        _take_back_unclaimed(session, Task.worker == identity.name)


def live_workers(session: Session) -> list[Worker]:
    """List the live workers of this release."""
    return [worker for worker in _alive(session) if is_like_ours(worker.release)]


def unlike_workers(session: Session) -> list[Worker]:
    """List the live workers of other releases, which take no tasks."""
    return [worker for worker in _alive(session) if not is_like_ours(worker.release)]


def _alive(session: Session) -> Iterable[Worker]:
    return session.scalars(select(Worker).where(ALIVE).order_by(Worker.name))


def is_served(session: Session, job: Job) -> bool:
    """Say whether some live worker would take this job's tasks."""
    shared = ~Worker.private & (Worker.lane.is_(None) | (Worker.lane == job.lane))
    able = (*ACCEPTING, shared | (Worker.name == (job.served_by or "")))
    return bool(session.scalar(select(exists().where(*able))))


def retire(database: Database, settings: Settings, name: str, outcome: Failed | HandedBack) -> bool:
    """Remove a worker that has stopped, and end the attempts that it leaves. Return whether it was known."""
    with database.write() as session:
        known = session.scalar(delete(Worker).where(Worker.name == name).returning(Worker.name))
        _take_back_unclaimed(session, Task.worker == name)
        running = session.scalars(
            select(Task).where(Task.state == TaskState.RUNNING, Task.worker == name)
        ).all()
    for task in running:
        with database.write() as session:
            conclude(session, task, outcome, settings)
    return known is not None


def forget_silent(session: Session) -> list[str]:
    """Drop the workers whose heartbeat has stopped. One that was only frozen announces itself again."""
    silent = select(Worker.name).where(Worker.alive_until < Now()).with_for_update(skip_locked=True)
    names = session.scalars(delete(Worker).where(Worker.name.in_(silent)).returning(Worker.name)).all()
    _take_back_unclaimed(session, Task.worker.not_in(select(Worker.name)))
    return list(names)


def rescue_expired(database: Database, settings: Settings, before: float | None = None) -> list[Task]:
    """Fail the attempts whose lease has run out by now, or had by the moment `before`.

    A job whose input stopped arriving then is cancelled.
    """
    cancel_lapsed(database, before)
    expired = Task.deadline < (Now() if before is None else before)
    with database.read() as session:
        tasks = session.scalars(select(Task).where(Task.state == TaskState.RUNNING, expired)).all()
    rescued = []
    for task in tasks:
        with database.write() as session:
            lost = Failed(f"Worker {task.worker} stopped answering, and the task's lease ran out.")
            if conclude(session, task, lost, settings, expired):
                rescued.append(task)
    return rescued


def _take_back_unclaimed(session: Session, whose: ColumnElement[bool]) -> None:
    unclaimed = select(Task.id).where(Task.state == TaskState.SENT, whose).with_for_update(skip_locked=True)
    session.execute(update(Task).where(Task.id.in_(unclaimed)).values(state=TaskState.READY, deadline=None))
