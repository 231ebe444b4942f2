"""Tables of scheduled scoring: the schedules, a run for each slot, its deliveries and its alerts."""

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from svmq.core.records import Json
from svmq.store.db.tables.base import Base, Created, Leased, RandomId


class Schedule(Base):
    """A recurring scoring job. If a remote caller made it, it is `confined` to the allowed roots."""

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
    # If the schedule has since moved to another time zone, this is the zone that gives the slot its day.
    timezone: Mapped[str | None]
    # True if the schedule had at most one slot on this day when the run was created. In an SQL destination,
    # such runs of the same day replace each other's rows.
    covers_its_day: Mapped[bool] = mapped_column(default=False)
    state: Mapped[str] = mapped_column(index=True)
    input: Mapped[str]
    output: Mapped[str]
    deadline: Mapped[float]
    # `seen` is the input's fingerprint at the last look, and it has not changed since `seen_since`.
    seen: Mapped[str | None]
    seen_since: Mapped[float | None]
    # The content of the completion marker at the last poll, or "" if the marker was absent.
    marker_seen: Mapped[str | None]
    # After the input is read, it is polled for changes: next at `watch_at`, and until `watch_until`.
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

    The row has everything needed to deliver, so it survives a rerun of its slot or deletion of its schedule.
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
    # This says why the last try failed, or why there will be no other. It holds no customer's value.
    error: Mapped[str | None]
    # This is empty for the deliveries of release 0.1.0, which did not record the time.
    ended_at: Mapped[float | None]
    # If the slot or its day was run again, this names the job whose scores took the place of these.
    replaced_by: Mapped[str | None]


class Alert(Base):
    """An alert about a run. `send_at` is null once it is delivered or given up, or if there is no webhook."""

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
