"""The record of each scheduled job's scores, from the job's submission until they arrive or are given up.

To avoid deadlocks, always lock in this order: the run, then its job, then its delivery.
"""

from collections.abc import Collection

from sqlalchemy import ColumnElement, case, select, tuple_, update
from sqlalchemy.orm import Session

from svmq.core.specs.states import OPEN_DELIVERY, DeliveryState, JobState
from svmq.store.db import leases
from svmq.store.db.database import Now
from svmq.store.db.tables import Delivery, Job, Run
from svmq.store.exchange.places import destination_at

_OPEN = Delivery.state.in_(OPEN_DELIVERY)
_READY = select(Delivery).join(Job).where(_OPEN, Job.state == JobState.SUCCEEDED)
ANY_DUE = _READY.where(Delivery.not_before <= Now()).exists()
_FAILING = (_OPEN, Delivery.error.is_not(None))


def add_delivery(session: Session, job: Job, run: Run, confined: bool, overwrite: bool) -> None:
    where = {"schedule": run.schedule, "slot": run.slot, "output": run.output}
    session.add(
        Delivery(job_id=job.id, confined=confined, overwrite=overwrite, state=DeliveryState.PENDING, **where)
    )


def delivery_of(session: Session, job_id: str) -> Delivery | None:
    """Find a scheduled job's delivery. A job whose caller fetches the scores has none."""
    return session.scalar(select(Delivery).filter_by(job_id=job_id))


def deliveries_of(session: Session, job_ids: Collection[str]) -> dict[str, Delivery]:
    return {row.job_id: row for row in session.scalars(select(Delivery).where(Delivery.job_id.in_(job_ids)))}


def of_slots(session: Session, runs: Collection[Run]) -> list[Delivery]:
    """List the deliveries of these runs' slots, newest first. A slot has one for each file that it took."""
    theirs = tuple_(Delivery.schedule, Delivery.slot).in_([(run.schedule, run.slot) for run in runs])
    return list(session.scalars(select(Delivery).where(theirs).order_by(Delivery.id.desc())))


def delivered_job(session: Session, run: Run) -> str | None:
    """Return the latest of a slot's jobs whose scores arrived."""
    tries = of_slots(session, [run])
    return next((each.job_id for each in tries if each.state == DeliveryState.DELIVERED), None)


def failing(session: Session) -> list[Delivery]:
    return list(session.scalars(select(Delivery).where(*_FAILING).order_by(Delivery.slot.desc())))


def later_job_at(session: Session, output: str, slot: float) -> str | None:
    """Find the job of a later slot that last overwrote this output. An SQL table is never overwritten."""
    if destination_at(output).accumulates:
        return None
    later = select(Delivery.job_id).filter_by(output=output, state=DeliveryState.DELIVERED)
    return session.scalar(later.where(Delivery.slot > slot).order_by(Delivery.slot.desc()).limit(1))


def claim_due(session: Session, most: int, lease_seconds: float) -> list[Delivery]:
    return leases.claim(session, Delivery, _READY, most, lease_seconds)


def rival_slots(session: Session, delivery: Delivery) -> list[float]:
    """List the slots of the other deliveries to the same output that some scheduler has claimed just now.

    Each scheduler commits its claim before calling this, so if two overlap, at least one sees the other.
    """
    busy = select(Delivery.slot).filter_by(output=delivery.output, claimed=True)
    return list(session.scalars(busy.where(Delivery.not_before > Now(), Delivery.id != delivery.id)))


def record_arrival(session: Session, delivery: Delivery) -> None:
    """Mark a delivery as delivered, even if its lease was lost, because the scores did arrive."""
    arrived = {"state": DeliveryState.DELIVERED, "error": None, "ended_at": Now()}
    first_time = (Delivery.id == delivery.id, Delivery.state != DeliveryState.DELIVERED)
    session.execute(update(Delivery).where(*first_time).values(arrived | leases.ending_turn(Delivery)))


def give_up(session: Session, job_id: str, why: str, state: DeliveryState = DeliveryState.ABANDONED) -> bool:
    """End a job's delivery without delivering. Return False if it has none that is still open."""
    return _give_up(session, why, state, Delivery.job_id == job_id)


def give_up_failing(session: Session, schedule: str, why: str) -> None:
    _give_up(session, why, DeliveryState.ABANDONED, Delivery.schedule == schedule, *_FAILING)


def _give_up(session: Session, why: str, state: DeliveryState, *which: ColumnElement[bool]) -> bool:
    ending = case((Delivery.state == DeliveryState.WRITING, DeliveryState.UNKNOWN), else_=state)
    changes = {"state": ending, "error": why, "ended_at": Now()} | leases.ending_turn(Delivery)
    ended = update(Delivery).where(_OPEN, *which).values(changes).returning(Delivery.id)
    return bool(session.connection().scalars(ended).all())
