"""Queries about the schedules' past runs."""

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from svmq.core.specs.results import ScoringResult
from svmq.core.specs.states import DeliveryState, JobState, RunState
from svmq.store.db.database import now
from svmq.store.db.paging import Part, fetch_part
from svmq.store.db.tables import Dataset, Delivery, Job, Run, Schedule
from svmq.store.ledger.heartbeats import SILENT_SECONDS


def list_runs(session: Session, schedule: str, limit: int, after: int) -> Part[Run]:
    """List a schedule's runs, newest first."""
    runs = select(Run).filter_by(schedule=schedule).order_by(Run.id.desc())
    return fetch_part(session, runs.where(Run.id < after) if after else runs, limit)


def last_run(session: Session, schedule: str) -> Run | None:
    return session.scalar(select(Run).filter_by(schedule=schedule).order_by(Run.slot.desc()).limit(1))


def behind(session: Session) -> dict[str, bool]:
    """Say, for each schedule that is not paused, whether its last run is overdue or did not publish."""
    found, moment = {}, now(session)
    # A newer run that is still within its deadline must not hide the one before it.
    over = (Run.deadline < moment) | Run.state.not_in((RunState.WAITING, RunState.RUNNING))
    for schedule in session.scalars(select(Schedule).where(~Schedule.paused)):
        last = session.scalar(
            select(Run.state).filter_by(schedule=schedule.name).where(over).order_by(Run.slot.desc()).limit(1)
        )
        unopened = moment - schedule.next_slot > SILENT_SECONDS
        found[schedule.name] = unopened or last not in (None, RunState.PUBLISHED)
    return found


def unfulfilled_runs(session: Session) -> list[Run]:
    """List the runs that did not publish, or could not be run again, newest first."""
    lost = Run.state.in_((RunState.FAILED, RunState.MISSED, RunState.SUPERSEDED))
    not_repeated = (Run.state == RunState.PUBLISHED) & Run.error.is_not(None)
    # A run stays held until a scheduler has seen that its job was cancelled.
    job_cancelled = exists().where(Job.id == Run.job_id, Job.state == JobState.CANCELLED)
    cancelled = (Run.state == RunState.CANCELLED) | ((Run.state == RunState.HELD) & job_cancelled)
    delivered = exists().where(
        Delivery.schedule == Run.schedule,
        Delivery.slot == Run.slot,
        Delivery.state == DeliveryState.DELIVERED,
    )
    unfulfilled = select(Run).where(lost | not_repeated | (cancelled & ~delivered))
    return list(session.scalars(unfulfilled.order_by(Run.slot.desc())))


def marker_seen_before(session: Session, schedule: str, moment: float) -> str | None:
    """Return the completion marker's content, as last seen by a run whose slot is before `moment`."""
    found = (
        select(Run.marker_seen).filter_by(schedule=schedule).where(Run.slot < moment, Run.marker_seen != "")
    )
    return session.scalar(found.order_by(Run.slot.desc()).limit(1))


def result_of_scoring(session: Session, taken: Dataset) -> ScoringResult | None:
    """Return the result of the scheduled job that took this input."""
    result = session.scalar(select(Job.result).filter_by(dataset_id=taken.id).join(Delivery))
    return None if result is None else ScoringResult.model_validate(result)
