"""Tables of scheduled scoring: the schedules, a run for each slot, and the alerts about runs."""

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from svmq.core.records import Json
from svmq.store.db.tables.base import Base, Created, RandomId, Serial


class Schedule(Base):
    """`confined` marks a remote caller's schedule, which may reach only the places that are allowed."""

    __tablename__ = "schedules"

    name: Mapped[str] = mapped_column(primary_key=True)
    spec: Mapped[Json]
    confined: Mapped[bool]
    paused: Mapped[bool] = mapped_column(default=False)
    next_slot: Mapped[float]
    created_by: Mapped[str]
    created_at: Mapped[Created]


class Run(Base):
    """`token` fences, as a task's does. `error` may be logged, and `detail` is private."""

    __tablename__ = "runs"
    __table_args__ = (UniqueConstraint("schedule", "slot"),)

    id: Mapped[Serial]
    schedule: Mapped[str] = mapped_column(ForeignKey("schedules.name", ondelete="CASCADE"))
    slot: Mapped[float]
    state: Mapped[str] = mapped_column(index=True)
    input: Mapped[str]
    output: Mapped[str]
    deadline: Mapped[float]
    # The input's size and time of change when it was last looked at, and since when it has been so.
    seen: Mapped[str | None]
    seen_since: Mapped[float | None]
    # Once it is taken: when to look at it next, until when, and when it was found to have changed.
    watch_at: Mapped[float | None] = mapped_column(index=True)
    watch_until: Mapped[float | None]
    input_changed_at: Mapped[float | None]
    job_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id"), index=True)
    shadow_job_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id"))
    error: Mapped[str | None]
    detail: Mapped[str | None]
    token: Mapped[int] = mapped_column(default=0)
    # While it is claimed, the end of the lease.
    not_before: Mapped[float] = mapped_column(default=0.0)
    claimed: Mapped[bool] = mapped_column(default=False)


class Alert(Base):
    """`send_at` is null once it has been delivered or given up, or if its schedule has no webhook."""

    __tablename__ = "alerts"
    __table_args__ = (UniqueConstraint("run_id", "event", "command"),)

    id: Mapped[RandomId]
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"))
    event: Mapped[str]
    command: Mapped[str]
    body: Mapped[Json]
    tries: Mapped[int] = mapped_column(default=0)
    send_at: Mapped[float | None] = mapped_column(index=True)
    created_at: Mapped[Created]
    delivered_at: Mapped[float | None]
