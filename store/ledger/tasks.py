"""Reading a job's tasks and their attempts."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from svmq.core.records import Json
from svmq.core.specs.states import TaskState
from svmq.store.db.paging import Part, fetch_part
from svmq.store.db.tables import Attempt, Job, Task


@dataclass(frozen=True)
class Finished:
    id: int
    args: Json
    result: Json


def finished_tasks(session: Session, job_id: str, step: str, **numbers: int | None) -> list[Finished]:
    """List a job's finished tasks of one step, keeping those whose arguments have these `numbers`.

    A task that is running again to mend its stored result still counts, so that no reader misses it.
    """
    done = [Task.job_id == job_id, Task.result.is_not(None), Task.step == step, ~Task.superseded]
    done += [Task.args[name].as_integer() == number for name, number in numbers.items()]
    rows = session.execute(select(Task.id, Task.args, Task.result).where(*done).order_by(Task.id))
    return [Finished(row.id, row.args, row.result or {}) for row in rows]


def list_tasks(session: Session, job_id: str, limit: int, after: int) -> Part[Task]:
    return fetch_part(
        session, select(Task).filter_by(job_id=job_id).where(Task.id > after).order_by(Task.id), limit
    )


def running_tasks(session: Session, job_id: str, most: int) -> list[Task]:
    running = select(Task).filter_by(job_id=job_id, state=TaskState.RUNNING)
    return list(session.scalars(running.order_by(Task.id).limit(most)))


def count_by_state(session: Session, job_ids: Collection[str]) -> dict[str, Counter[str]]:
    """Count each job's tasks by state, leaving out those from before it started again."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    query = select(Task.job_id, Task.state, func.count()).where(Task.job_id.in_(job_ids), ~Task.superseded)
    for job_id, state, count in session.execute(query.group_by(Task.job_id, Task.state)):
        counts[job_id][state] = count
    return counts


def attempts_of(session: Session, task_ids: Collection[int]) -> list[Attempt]:
    return list(session.scalars(select(Attempt).where(Attempt.task_id.in_(task_ids)).order_by(Attempt.token)))


def count_attempts(session: Session, job_id: str) -> Counter[str | None]:
    """Count a job's attempts by outcome. One that is still running counts under None."""
    outcomes = select(Attempt.outcome, func.count()).join(Task).where(Task.job_id == job_id)
    return Counter(dict(session.execute(outcomes.group_by(Attempt.outcome)).all()))


def refusal_detail(session: Session, job: Job) -> str | None:
    """Return the private detail of the error with which a task refused its whole job."""
    refusal = (Task.job_id == job.id, Task.state == TaskState.CANCELLED, Attempt.summary == job.error)
    return session.scalar(select(Attempt.detail).join(Task).where(*refusal).limit(1))
