"""What a job's finished tasks have left for its later ones."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from svmq.core.records import Json
from svmq.core.specs.states import TaskState
from svmq.store.db.tables import Task


@dataclass(frozen=True)
class Finished:
    id: int
    args: Json
    result: Json


def finished_tasks(session: Session, job_id: str, step: str) -> list[Finished]:
    done = (Task.job_id == job_id, Task.state == TaskState.SUCCEEDED, Task.step == step)
    rows = session.execute(select(Task.id, Task.args, Task.result).where(*done).order_by(Task.id))
    return [Finished(row.id, row.args, row.result or {}) for row in rows]
