"""The runs that need a scheduler's attention, and what their deliveries report back to them."""

from sqlalchemy import exists, or_, select, update
from sqlalchemy.orm import Session

from svmq.core.specs.states import JobState, RunState
from svmq.store.db import leases
from svmq.store.db.database import Now
from svmq.store.db.tables import Alert, Delivery, Job, Run, Schedule
from svmq.store.ledger import deliveries

# Such a run stays failed while its delivery is tried again.
_CANNOT_BE_WRITTEN = (Job.state == JobState.SUCCEEDED) & exists().where(
    Delivery.job_id == Job.id, Delivery.error.is_not(None)
)
# A run that is held or has failed comes back to life when its job is released, replayed or cancelled.
_HAS_NEWS = (
    Run.state.in_((RunState.WAITING, RunState.RUNNING))
    | ((Run.state == RunState.HELD) & (Job.state != JobState.HELD))
    | ((Run.state == RunState.FAILED) & (Job.state != JobState.FAILED) & ~_CANNOT_BE_WRITTEN)
)
_WITH_NEWS = select(Run).outerjoin(Job, Job.id == Run.job_id).where(_HAS_NEWS)
# Whether a scheduler has anything to do for the schedules.
ANYTHING_DUE = or_(
    _WITH_NEWS.where(Run.not_before <= Now()).exists(),
    deliveries.ANY_DUE,
    exists().where(~Schedule.paused, Schedule.next_slot <= Now()),
    exists().where(Alert.send_at <= Now()),
    exists().where(Run.watch_at <= Now()),
)


def claim_due(session: Session, most: int, lease_seconds: float) -> list[Run]:
    return leases.claim(session, Run, _WITH_NEWS, most, lease_seconds)


def overrule(session: Session, run: Run, **values: object) -> None:
    """Change a locked run. A scheduler that has claimed it meanwhile loses its turn."""
    session.execute(update(Run).filter_by(id=run.id).values(values | leases.ending_turn(Run)))


def is_listed(session: Session, delivery: Delivery) -> bool:
    """Whether its slot is still among a schedule's runs, which go when their schedule is removed."""
    return bool(session.scalar(select(Run.id).filter_by(schedule=delivery.schedule, slot=delivery.slot)))


def submitter(schedule: str) -> str:
    """The name under which a schedule submits jobs. No key can take it, as no key's name holds a colon."""
    return f"schedule:{schedule}"
