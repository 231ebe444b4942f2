"""The runs that need a scheduler's attention, and what their deliveries report back to them."""

from sqlalchemy import exists, or_, select, update
from sqlalchemy.orm import Session

from svmq.core.specs.states import JobState, RunState
from svmq.store.db import leases
from svmq.store.db.database import Now
from svmq.store.db.tables import Alert, Delivery, Job, Run, Schedule
from svmq.store.ledger import deliveries

# The job succeeded, but writing its scores failed. The delivery is tried again by itself, and updates the
# run when it arrives, so until then the run stays failed and needs no attention.
_CANNOT_BE_WRITTEN = (Job.state == JobState.SUCCEEDED) & exists().where(
    Delivery.job_id == Job.id, Delivery.error.is_not(None)
)
# A run needs attention while it is unfinished, and again whenever its job no longer agrees with it: someone
# has released or cancelled the job of a held run, or replayed the job of a failed one.
_HAS_NEWS = (
    Run.state.in_((RunState.WAITING, RunState.RUNNING))
    | ((Run.state == RunState.HELD) & (Job.state != JobState.HELD))
    | ((Run.state == RunState.FAILED) & (Job.state != JobState.FAILED) & ~_CANNOT_BE_WRITTEN)
)
_WITH_NEWS = select(Run).outerjoin(Job, Job.id == Run.job_id).where(_HAS_NEWS)
# This condition holds if a scheduler has anything to do for the schedules.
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
    """Change a run that the caller has locked, even if a scheduler has claimed it.

    That claim ends, so the scheduler cannot overwrite the change with what it knew before.
    """
    session.execute(update(Run).filter_by(id=run.id).values(values | leases.ending_turn(Run)))


def is_listed(session: Session, delivery: Delivery) -> bool:
    """Say whether a delivery's run still exists. Removing a schedule removes its runs, but no delivery."""
    return bool(session.scalar(select(Run.id).filter_by(schedule=delivery.schedule, slot=delivery.slot)))


def submitter(schedule: str) -> str:
    """Return the name under which a schedule submits jobs. No key can take it, as it holds a colon."""
    return f"schedule:{schedule}"
