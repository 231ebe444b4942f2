"""Finding the scheduled jobs that cover the same night, so that the latest one's scores replace the rest.

A *night* is one slot with its reruns. On a day with at most one slot, it also includes runs started by hand.
"""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from svmq.core.specs.schedules import ScheduleSpec
from svmq.core.specs.states import MAY_HAVE_ARRIVED
from svmq.store.db.tables import Delivery, Job, Run
from svmq.store.exchange.places import destination_at

_TWO_DAYS_SECONDS = 2 * 86_400


def deliveries_of_night(session: Session, spec: ScheduleSpec, run: Run) -> list[Delivery]:
    """List the deliveries of a run's night, oldest first.

    Other slots of the same day count only if the output is an SQL table. For a file, its manifest decides
    which job's scores are the latest.
    """
    same_night = Delivery.slot == run.slot
    if destination_at(run.output).accumulates and run.covers_its_day:
        start, end = spec.day_of(run.slot)
        of_the_day = select(Run.slot).where(
            Run.schedule == run.schedule, Run.covers_its_day, Run.slot >= start, Run.slot < end
        )
        same_night |= Delivery.slot.in_(of_the_day) & (Delivery.output == run.output)
    found = select(Delivery).where(Delivery.schedule == run.schedule, same_night)
    return list(session.scalars(found.order_by(Delivery.id)))


def jobs_to_replace(session: Session, spec: ScheduleSpec, run: Run) -> list[str]:
    """List the jobs whose scores a run's next job replaces.

    That job keeps the list in its plan, so that it outlives any change of the schedule. The list includes
    jobs that were given up, as someone may have put their scores there by hand.
    """
    return [delivery.job_id for delivery in deliveries_of_night(session, spec, run)]


def earlier_jobs(session: Session, delivery: Delivery) -> list[str]:
    """List the jobs whose scores a delivery replaces: those in its job's plan, and earlier jobs of its slot.

    The slot is queried too because a held or undelivered job of release 0.2.0 has no such list in its plan.
    """
    planned = session.scalar(select(Job.plan["replaces"]).filter_by(id=delivery.job_id)) or []
    earlier = select(Delivery.job_id).where(
        Delivery.schedule == delivery.schedule,
        Delivery.id < delivery.id,
        (Delivery.slot == delivery.slot) | Delivery.job_id.in_(planned),
    )
    return list(session.scalars(earlier.order_by(Delivery.id)))


def later_job(session: Session, delivery: Delivery) -> str | None:
    """Find a job that replaces this one, and whose scores may have arrived."""
    later = select(Delivery).where(
        Delivery.schedule == delivery.schedule,
        Delivery.slot.between(delivery.slot - _TWO_DAYS_SECONDS, delivery.slot + _TWO_DAYS_SECONDS),
        Delivery.id > delivery.id,
        Delivery.state.in_(MAY_HAVE_ARRIVED),
    )
    rivals = session.scalars(later.order_by(Delivery.id.desc())).all()
    return next((each.job_id for each in rivals if delivery.job_id in earlier_jobs(session, each)), None)


def record_replacement(session: Session, delivery: Delivery) -> None:
    replaced = update(Delivery).where(
        Delivery.job_id.in_(earlier_jobs(session, delivery)),
        Delivery.state.in_(MAY_HAVE_ARRIVED),
        Delivery.replaced_by.is_(None),
    )
    session.execute(replaced.values(replaced_by=delivery.job_id))
