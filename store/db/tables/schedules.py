"""Tables of scheduled scoring: the schedules, a run for each slot, its deliveries and its alerts."""

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from svmq.core.records import Json
from svmq.store.db.tables.base import Base, Created, Leased, RandomId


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


class Run(Leased):
    """The latest try at one slot. `error` may be logged, and `detail` is private."""

    __tablename__ = "runs"
    __table_args__ = (UniqueConstraint("schedule", "slot"),)

    schedule: Mapped[str] = mapped_column(ForeignKey("schedules.name", ondelete="CASCADE"))
    slot: Mapped[float]
    # The zone that gives the slot its day, if the schedule has moved to another since.
    timezone: Mapped[str | None]
    state: Mapped[str] = mapped_column(index=True)
    input: Mapped[str]
    output: Mapped[str]
    deadline: Mapped[float]
    # The input's size and time of change when it was last looked at, and since when it has been so.
    seen: Mapped[str | None]
    seen_since: Mapped[float | None]
    # What the marker held when it was last looked at, or an empty text if it was absent.
    marker_seen: Mapped[str | None]
    # Once it is taken: when to look at it next, until when, and when it was found to have changed.
    watch_at: Mapped[float | None] = mapped_column(index=True)
    watch_until: Mapped[float | None]
    input_changed_at: Mapped[float | None]
    job_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id"), index=True)
    shadow_job_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id"))
    error: Mapped[str | None]
    detail: Mapped[str | None]

    @property
    def again_command(self) -> str:
        return f"svmq schedules run {self.schedule} --again {self.id}"


class Delivery(Leased):
    """Where a scheduled job's scores are to go, and whether they got there.

    It holds all that delivering takes, so it outlives a rerun of its slot and the removal of its schedule.
    """

    __tablename__ = "deliveries"
    __table_args__ = (Index(None, "schedule", "slot"), Index(None, "output", "slot"))

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), unique=True)
    schedule: Mapped[str]
    slot: Mapped[float]
    output: Mapped[str]
    confined: Mapped[bool]
    overwrite: Mapped[bool]
    state: Mapped[str] = mapped_column(index=True)
    # Why the last try failed, or why there will be no other. It may be logged.
    error: Mapped[str | None]
    # Release 0.1.0 did not record it.
    ended_at: Mapped[float | None]
    # The job whose scores took the place of these, when the slot or its day was run again.
    replaced_by: Mapped[str | None]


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
