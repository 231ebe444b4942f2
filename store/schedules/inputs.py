"""Polling a run's input for changes after it was read, in case a stalled upload resumes and adds rows."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from svmq.core.specs.schedules import ScheduleSpec
from svmq.core.specs.states import RunState
from svmq.store.db import leases
from svmq.store.db.database import Now, now
from svmq.store.db.tables import Dataset, Job, Run, Schedule
from svmq.store.schedules.alerts import INPUT_CHANGED, raise_alert

# Someone who corrects a file and starts a run at once needs no alert about it.
GRACE_SECONDS = 5
PAUSE_PER_SECOND_OF_AGE, LONGEST_PAUSE_SECONDS = 0.1, 900


def begin_watch(session: Session, spec: ScheduleSpec, run: Run, seen: str | None) -> None:
    """Start watching a run's input. The schedule's earlier runs stop watching it, as it has newer data."""
    moment = now(session)
    session.execute(
        update(Run).where(_reads_the_same(spec, run), Run.schedule == run.schedule).values(watch_at=None)
    )
    watch = {
        "seen": seen,
        "watch_at": moment + spec.look_seconds,
        "watch_until": spec.watch_end(run.input, moment),
    }
    session.execute(update(Run).filter_by(id=run.id).values(**watch, input_changed_at=None))


def _reads_the_same(spec: ScheduleSpec, run: Run) -> ColumnElement[bool]:
    """Build the condition that a run reads the same input as this one.

    A query's address names only its connection, so the schedule and the day must match too.
    """
    same = Run.input == run.input
    if spec.query is not None:
        same &= Run.schedule == run.schedule
    if spec.queries_by_day:
        start, end = spec.day_of(run.slot)
        same &= (Run.slot >= start) & (Run.slot < end)
    return same


def claim_due(session: Session, most: int, busy: Collection[int]) -> list[tuple[Run, Schedule, Dataset]]:
    """Claim the runs whose input is due for a check, each with the data set that was copied from that input.

    `busy` has the ids of runs whose last check is still going. Checks become less frequent as the data set
    ages, to limit the load on a data warehouse.
    """
    taken = (
        select(Run, Schedule, Dataset).join_from(Run, Schedule).join(Job, Job.id == Run.job_id).join(Dataset)
    )
    watched = []
    for run, schedule, dataset in leases.lock_due(
        session, taken.where(Run.id.not_in(busy)), Run.watch_at, most
    ):
        moment, run.watch_at = now(session), None
        if moment <= (run.watch_until or 0):
            pause = min(PAUSE_PER_SECOND_OF_AGE * (moment - dataset.created_at), LONGEST_PAUSE_SECONDS)
            run.watch_at = moment + max(pause, ScheduleSpec.model_validate(schedule.spec).look_seconds)
            watched.append((run, schedule, dataset))
    return watched


def put_off_look(session: Session, run: Run, seconds: float) -> None:
    sooner = update(Run).filter_by(id=run.id, job_id=run.job_id).where(Run.watch_at < Now() + seconds)
    session.execute(sooner.values(watch_at=Now() + seconds))


def record_look(session: Session, spec: ScheduleSpec, run: Run, seen: str, changed: bool) -> None:
    """Record a check of a run's input, unless its slot was run again meanwhile.

    The first check that finds a change only clears `seen`. The next one raises the alert, unless a new run is
    already waiting for that input.
    """
    watched = update(Run).filter_by(id=run.id, job_id=run.job_id).where(Run.watch_at.is_not(None))
    waiting_for_it = select(Run.id).where(_reads_the_same(spec, run), Run.state == RunState.WAITING).limit(1)
    if not changed:
        session.execute(watched.values(seen=seen))
    elif run.seen is not None or session.scalar(waiting_for_it):
        session.execute(watched.values(seen=None, watch_at=Now() + GRACE_SECONDS))
    elif session.scalar(watched.values(watch_at=None, input_changed_at=Now()).returning(Run.id)):
        cause = f"{run.input} no longer holds what was scored, so the scores may cover only a part."
        raise_alert(session, spec, run, INPUT_CHANGED, cause, run.again_command)


def changed_runs(session: Session) -> list[Run]:
    changed = select(Run).where(Run.input_changed_at.is_not(None), Run.state != RunState.WAITING)
    return list(session.scalars(changed.order_by(Run.slot.desc())))
