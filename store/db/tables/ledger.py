"""Tables of the work: data sets, jobs, tasks, attempts and the workers that make them."""

from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from svmq.core.records import Json
from svmq.store.db.tables.base import Base, Created, RandomId, Serial
from svmq.wire.releases import RELEASE, is_like_ours


class Dataset(Base):
    """A user's file, stored as compressed `chunks`. `sha256` is the hash of the file as it was received.

    A large file is `unread` until tasks have parsed its pieces. Until then `layout` and `chunks` are those of
    its first rows alone, and `rows` says only that there are more.
    """

    __tablename__ = "datasets"

    id: Mapped[RandomId]
    name: Mapped[str]
    sha256: Mapped[str]
    size: Mapped[int]
    rows: Mapped[int]
    layout: Mapped[Json]
    chunks: Mapped[list[Any]]
    uploaded_by: Mapped[str]
    created_at: Mapped[Created]
    pruned_at: Mapped[float | None]
    unread: Mapped[bool] = mapped_column(default=False)
    # This is what the first rows of a file that came in pieces showed.
    head: Mapped[Json | None]


class Piece(Base):
    """Some of a large file's own bytes, for one task to parse. They are deleted once the file is read."""

    __tablename__ = "pieces"

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    file: Mapped[Json]
    spans: Mapped[list[Any]]
    # This is a guess at the number of rows before the piece, such as the number of lines.
    likely_start: Mapped[int]


class Job(Base):
    """One job. `spec` is the request with any inherited options, and `plan` is what its tasks go by."""

    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("submitted_by", "idempotency_key"),
        Index(None, "state", "created_at"),
        Index(None, "model", "created_at"),
    )

    id: Mapped[RandomId]
    kind: Mapped[str]
    lane: Mapped[str]
    priority: Mapped[int]
    state: Mapped[str]
    model: Mapped[str]
    version: Mapped[int | None]
    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id"), index=True)
    spec: Mapped[Json]
    plan: Mapped[Json]
    # The svmq release that made the plan and the tasks. It is null for jobs of 0.1.0 and 0.2.0.
    release: Mapped[str | None] = mapped_column(default=RELEASE)
    result: Mapped[Json | None]
    error: Mapped[str | None]
    # The kind of error, `input` or `usage`, if a task found a user error that submission could not detect.
    refusal: Mapped[str | None]
    submitted_by: Mapped[str]
    idempotency_key: Mapped[str | None]
    # A shadow job scores a scheduled file with a challenger, and nobody acts on its scores.
    shadow: Mapped[bool] = mapped_column(default=False)
    # A trial is a what-if run, which back-tests and monitoring leave out.
    trial: Mapped[bool] = mapped_column(default=False)
    # A caller reports here whether it wrote the scores to its output. A schedule's job has a delivery.
    receipt: Mapped[Json | None]
    # This names the private worker of a command that is waiting for the job.
    served_by: Mapped[str | None] = mapped_column(index=True)
    # While the input arrives, its receiver renews this lease. The job is cancelled if it lapses.
    arriving_until: Mapped[float | None]
    # Wall-clock time with at least one task running. Time in the queue does not use up the time budget.
    busy_seconds: Mapped[float] = mapped_column(default=0.0)
    busy_until: Mapped[float] = mapped_column(default=0.0)
    created_at: Mapped[Created] = mapped_column(index=True)
    started_at: Mapped[float | None]
    finished_at: Mapped[float | None] = mapped_column(index=True)
    pruned_at: Mapped[float | None]

    @property
    def is_of_another_release(self) -> bool:
        """True if another release planned the job, which must then restart: see `worker/restarting.py`."""
        return not is_like_ours(self.release)


class Task(Base):
    """One piece of a job's work. Each claim takes the next fencing `token`, which its writes must name."""

    __tablename__ = "tasks"
    __table_args__ = (Index(None, "state", "priority", "id"), Index(None, "job_id", "state", "id"))

    id: Mapped[Serial]
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"))
    step: Mapped[str]
    title: Mapped[str]
    args: Mapped[Json]
    lane: Mapped[str]
    priority: Mapped[int]
    state: Mapped[str]
    not_before: Mapped[Created]
    worker: Mapped[str | None]
    # For a sent task, when to resend it if it is still unclaimed. For a running task, when its lease ends.
    deadline: Mapped[float | None]
    token: Mapped[int] = mapped_column(default=0)
    failures: Mapped[int] = mapped_column(default=0)
    progress: Mapped[Json | None]
    checkpoint: Mapped[Json | None]
    result: Mapped[Json | None]
    # The job has since started again under another release, so this task is only history.
    superseded: Mapped[bool] = mapped_column(default=False)


class Attempt(Base):
    """One try at a task. `summary` holds no customer's value and may be logged, but `detail` is private."""

    __tablename__ = "attempts"

    task_id: Mapped[int] = mapped_column(ForeignKey("tasks.id"), primary_key=True)
    token: Mapped[int] = mapped_column(primary_key=True)
    worker: Mapped[str]
    pid: Mapped[int]
    message_id: Mapped[str]
    started_at: Mapped[Created]
    ended_at: Mapped[float | None] = mapped_column(index=True)
    outcome: Mapped[str | None]
    summary: Mapped[str | None]
    detail: Mapped[str | None]


class Worker(Base):
    """A running Celery worker. Its name is also the name of its queue."""

    __tablename__ = "workers"

    name: Mapped[str] = mapped_column(primary_key=True)
    concurrency: Mapped[int] = mapped_column("slots")
    lane: Mapped[str | None]
    private: Mapped[bool]
    accepting: Mapped[bool]
    # The worker's svmq release. It is null for workers of 0.1.0 and 0.2.0.
    release: Mapped[str | None]
    started_at: Mapped[Created]
    alive_until: Mapped[float]


class Heartbeat(Base):
    """The time at which some scheduler last did one of its duties."""

    __tablename__ = "heartbeats"

    duty: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[float]
