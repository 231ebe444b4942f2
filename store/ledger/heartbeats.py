"""The schedulers' heartbeats, which show whether any of them is at work."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from svmq.store.db.database import Now, upsert
from svmq.store.db.tables import Heartbeat
from svmq.wire.releases import SERIES

DISPATCH = "dispatch"
# The name includes the release series. The database refuses a heartbeat for this duty from any other series,
# so an outdated scheduler cannot start scheduled runs.
SCHEDULES = f"schedules {SERIES}"
SILENT_SECONDS = 15


def beat(session: Session, duty: str) -> None:
    first = upsert(session, Heartbeat).values(duty=duty, at=Now())
    session.execute(first.on_conflict_do_update(index_elements=[Heartbeat.duty], set_={"at": Now()}))


def seconds_since(session: Session, duty: str) -> float | None:
    return session.scalar(select(Now() - Heartbeat.at).where(Heartbeat.duty == duty))


def is_beating(session: Session, duty: str) -> bool:
    age = seconds_since(session, duty)
    return age is not None and age < SILENT_SECONDS
