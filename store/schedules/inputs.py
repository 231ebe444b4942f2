"""Keeping watch on an input after it was taken, because a copy that had stalled may go on."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from svmq.core.specs.schedules import ScheduleSpec
from svmq.core.specs.states import RunState
from svmq.store.db import leases
from svmq.store.db.database import Now, now
from svmq.store.db.tables import Dataset, Job, Run, Schedule
from svmq.store.schedules.alerts import INPUT_CHANGED, raise_alert

# Someone who corrects a file and starts a run at once needs no alert about it.
GRACE_SECONDS = 5


def begin_watch(session: Session, spec: ScheduleSpec, run: Run, seen: str | None) -> None:
    """Earlier runs stop watching that path: whatever it holds now is this run's."""
    moment = now(session)
    session.execute(update(Run).filter_by(schedule=run.schedule, input=run.input).values(watch_at=None))
    watch = {"seen": seen, "watch_at": moment, "watch_until": spec.watch_end(run.input, moment)}
    session.execute(update(Run).filter_by(id=run.id).values(**watch, input_changed_at=None))


def claim_due(session: Session, most: int) -> list[tuple[Run, Schedule, Dataset]]:
    """The runs whose input is to be looked at now, each with the copy that it took."""
    taken = (
        select(Run, Schedule, Dataset).join_from(Run, Schedule).join(Job, Job.id == Run.job_id).join(Dataset)
    )
    watched = []
    for run, schedule, dataset in leases.lock_due(session, taken, Run.watch_at, most):
        moment, run.watch_at = now(session), None
        if moment <= (run.watch_until or 0):
            run.watch_at = moment + ScheduleSpec.model_validate(schedule.spec).look_seconds
            watched.append((run, schedule, dataset))
    return watched


def record_look(session: Session, spec: ScheduleSpec, run: Run, seen: str, changed: bool) -> None:
    """Unless the slot was run again meanwhile. A change clears `seen`, and is alerted at the next look."""
    watched = update(Run).filter_by(id=run.id, job_id=run.job_id).where(Run.watch_at.is_not(None))
    waiting_for_it = select(Run.id).filter_by(input=run.input, state=RunState.WAITING).limit(1)
    if not changed:
        session.execute(watched.values(seen=seen))
    elif run.seen is not None or session.scalar(waiting_for_it):
        session.execute(watched.values(seen=None, watch_at=Now() + GRACE_SECONDS))
    elif session.scalar(watched.values(watch_at=None, input_changed_at=Now()).returning(Run.id)):
        cause = f"{run.input} is no longer the file that was scored, so the scores may cover only a part."
        raise_alert(session, spec, run, INPUT_CHANGED, cause, run.again_command)


def changed_runs(session: Session) -> list[Run]:
    changed = select(Run).where(Run.input_changed_at.is_not(None), Run.state != RunState.WAITING)
    return list(session.scalars(changed.order_by(Run.slot.desc())))
