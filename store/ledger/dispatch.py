"""Giving ready tasks to workers, one for each free process. The backlog stays in SQL, in priority order."""

from dataclasses import dataclass
from functools import cache

from sqlalchemy import Update, bindparam, exists, func, select, update
from sqlalchemy.orm import Session

from svmq.core.specs.states import ACTIVE_TASK, ASSIGNED_TASK, TaskState
from svmq.store.db.database import ONE, Database, Now, is_any_of
from svmq.store.db.tables import Job, Task, Worker
from svmq.store.ledger.attempts import COUNT_ASSIGNED, count_assigned
from svmq.store.ledger.workers import ACCEPTING

RESEND_SECONDS = 3.0

_DUE = (is_any_of(Task.state, [TaskState.READY]), Task.not_before <= Now())
HAS_WORK = exists().where(is_any_of(Task.state, ACTIVE_TASK))
_SERVED_BY_THE_WORKER = exists().where(Job.id == Task.job_id, Job.served_by == Worker.name)
# This holds if some worker has a free process, and `feed` would give it a task.
CAN_FEED = exists().where(
    *ACCEPTING,
    Worker.concurrency
    > select(func.count())
    .where(is_any_of(Task.state, ASSIGNED_TASK), Task.worker == Worker.name)
    .correlate(Worker)
    .scalar_subquery(),
    exists()
    .where(
        *_DUE,
        Worker.lane.is_(None) | (Task.lane == Worker.lane),
        ~Worker.private | _SERVED_BY_THE_WORKER.correlate(Task, Worker),
    )
    .correlate(Worker),
)
# These statements are built once, because every finishing task runs them.
_LOCK_WORKER = (
    select(Worker.concurrency.label("concurrency"), Worker.lane, Worker.private)
    .where(Worker.name == bindparam("name"), *ACCEPTING)
    .with_for_update()
)
_ASSIGNED = select(Task.id).where(is_any_of(Task.state, ASSIGNED_TASK), Task.worker == bindparam("name"))
_SEND = update(Task).values(deadline=Now() + RESEND_SECONDS).returning(Task.id, Task.worker, Task.title)


@dataclass(frozen=True)
class Message:
    """A message for the broker. Publish it only once the transaction that made it has committed."""

    task_id: int
    worker: str
    title: str


def workers_to_feed(session: Session) -> list[str]:
    """Name the workers that have a free process, emptiest first, or none if no task is due."""
    if not session.scalar(select(exists().where(*_DUE))):
        return []
    workers = session.execute(select(Worker.name, Worker.concurrency).where(*ACCEPTING)).all()
    free = {name: concurrency - count_assigned(session, name) for name, concurrency in workers}
    return sorted((name for name in free if free[name] > 0), key=lambda name: -free[name])


def feed_workers(database: Database) -> list[Message]:
    """Deal the due tasks to all the workers in turn, so that a few long ones get every machine's cores.

    Each turn is a transaction of its own, so that no two workers' rows are ever locked together.
    """
    with database.read() as session:
        hungry = workers_to_feed(session)
    dealt: list[Message] = []
    while hungry:
        name, *hungry = hungry
        with database.write() as session:
            messages = feed(session, name, most=1 if hungry else None)
        dealt += messages
        if messages and hungry:
            hungry.append(name)
    return dealt


def feed(session: Session, name: str, most: int | None = None) -> list[Message]:
    """Assign a due task to each of one worker's free processes, or to `most` of them."""
    connection, messages = session.connection(), []
    if (worker := connection.execute(_LOCK_WORKER, {"name": name}).one_or_none()) is not None:
        for _ in range(most or worker.concurrency):
            row = connection.execute(
                _sending_next(worker.lane, worker.private), {"name": name, "concurrency": worker.concurrency}
            ).one_or_none()
            if row is None:
                break
            messages.append(Message(row.id, name, row.title))
    return messages


@cache
def _sending_next(lane: str | None, private: bool) -> Update:
    due = select(Task.id).where(
        *_DUE, COUNT_ASSIGNED.scalar_subquery().correlate(None) < bindparam("concurrency")
    )
    if lane is not None:
        due = due.where(Task.lane == lane)
    if private:
        due = due.where(Task.job_id.in_(select(Job.id).where(Job.served_by == bindparam("name"))))
    first = due.order_by(Task.priority, Task.id).limit(ONE).with_for_update(skip_locked=True)
    return _SEND.where(Task.id == first.scalar_subquery().correlate(None)).values(
        state=TaskState.SENT, worker=bindparam("name")
    )


def share_of_cores(session: Session, task: Task, concurrency: int) -> int:
    """Divide a worker's cores among its tasks, and return this task's. The oldest get any that are left."""
    others = set(session.connection().scalars(_ASSIGNED, {"name": task.worker})) - {task.id}
    each, left = divmod(concurrency, 1 + len(others))
    return max(1, each + (sum(other < task.id for other in others) < left))


def has_unclaimed(session: Session, name: str) -> bool:
    return bool(session.scalar(select(exists().where(Task.state == TaskState.SENT, Task.worker == name))))


def resend_unclaimed(session: Session) -> list[Message]:
    """Send overdue tasks again. Each went to a free process, so if it is unclaimed its message was lost."""
    overdue = select(Task.id).where(Task.state == TaskState.SENT, Task.deadline < Now())
    rows = session.connection().execute(_SEND.where(Task.id.in_(overdue.with_for_update(skip_locked=True))))
    return [Message(row.id, str(row.worker), row.title) for row in sorted(rows)]
