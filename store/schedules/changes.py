"""Changes made by hand: editing a schedule, and starting, repeating or cancelling one of its runs."""

from itertools import takewhile

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from svmq.core.errors import ConflictError, NotFoundError
from svmq.core.records import Json
from svmq.core.specs.schedules import ScheduleSpec
from svmq.core.specs.states import JobState, RunState
from svmq.host.settings import Settings
from svmq.store.db.database import now
from svmq.store.db.tables import Alert, Run, Schedule
from svmq.store.ledger import deliveries, jobs
from svmq.store.schedules import runs
from svmq.store.schedules.history import last_run
from svmq.store.schedules.timetable import (
    check_spec,
    get_schedule,
    open_due_slots,
    open_slot_now,
    paths_of,
    spec_of,
)


def edit_schedule(session: Session, settings: Settings, name: str, changes: Json, confined: bool) -> Schedule:
    """Change a schedule's options. Waiting runs use the new ones, and runs with a job are unaffected."""
    schedule = get_schedule(session, name, lock=True)
    open_due_slots(session, Schedule.name == name)
    old = ScheduleSpec.model_validate(schedule.spec)
    spec = old.changed(changes)
    if reaches_elsewhere := spec.reach != old.reach:
        # While any path or URL set by a remote caller remains, all of them must be on the allowlist.
        schedule.confined = confined or (schedule.confined and bool(spec.places & old.places))
    first = next(spec.slots_after(now(session)))
    check_spec(session, settings, spec, schedule.confined and reaches_elsewhere, first)
    schedule.spec = spec.as_json()
    if spec.timezone != old.timezone:
        session.execute(update(Run).filter_by(schedule=name, timezone=None).values(timezone=old.timezone))
    if spec.query != old.query:  # The new query's rows would pass for a change of the input.
        session.execute(update(Run).filter_by(schedule=name).values(watch_at=None))
    if spec.marker != old.marker:
        session.execute(update(Run).filter_by(schedule=name).values(marker_seen=None))
    if (spec.cron, spec.timezone) != (old.cron, old.timezone):
        schedule.next_slot = _skipped_slot(session, schedule, old, spec) or first
    waiting = select(Run).filter_by(schedule=name, state=RunState.WAITING).with_for_update(key_share=True)
    for run in session.scalars(waiting).all():
        deadline = run.deadline + 60 * (spec.deadline_minutes - old.deadline_minutes)
        paths = paths_of(spec_of(schedule, run), run.slot)
        runs.overrule(session, run, deadline=deadline, seen=None, seen_since=None, **paths)
    return schedule


def _skipped_slot(
    session: Session, schedule: Schedule, old: ScheduleSpec, spec: ScheduleSpec
) -> float | None:
    """Find a slot to catch up, if moving the time into the past would leave the next due day with no run."""
    moment, day = now(session), old.local(schedule.next_slot).date()
    opened = select(Run).filter_by(schedule=schedule.name).order_by(Run.slot.desc()).limit(1)
    ran_then = any(spec_of(schedule, run).local(run.slot).date() == day for run in session.scalars(opened))
    if ran_then or day > spec.local(moment).date():
        return None
    until_then = takewhile(lambda slot: spec.local(slot).date() <= day, spec.slots_after(moment - 2 * 86_400))
    that_day = [slot for slot in until_then if spec.local(slot).date() == day]
    return that_day[-1] if that_day and that_day[-1] <= moment else None


def run_now(session: Session, name: str, actor: str) -> Run:
    """Catch up today's slot if it is the last and was missed or cancelled, or else open a new one."""
    spec, last = (
        ScheduleSpec.model_validate(get_schedule(session, name, lock=True).spec),
        last_run(session, name),
    )
    unsettled = last and last.state in (RunState.MISSED, RunState.CANCELLED)
    if last and unsettled and spec.day_of(last.slot) == spec.day_of(now(session)):
        return run_again(session, name, last.id, actor)
    return open_slot_now(session, spec)


def run_again(session: Session, name: str, run_id: int, actor: str) -> Run:
    """Make a run wait for its input again. Published scores stay; unpublished ones are abandoned."""
    schedule = get_schedule(session, name, lock=True)
    run = _lock_run(session, name, run_id)
    if run.state in (RunState.WAITING, RunState.RUNNING):
        raise ConflictError(f"Run {run_id} is still {run.state}.")
    if run.job_id:
        why = f"{actor} ran its slot again."
        if jobs.get_job(session, run.job_id, lock=True).state == JobState.SUCCEEDED:
            deliveries.give_up(session, run.job_id, why)
        else:
            jobs.abandon_job(session, run.job_id, JobState.CANCELLED, why)
    session.execute(delete(Alert).filter_by(run_id=run_id))
    spec = spec_of(schedule, run)
    afresh = ("job_id", "shadow_job_id", "seen", "seen_since", "error", "detail", "watch_at", "watch_until")
    changes = dict.fromkeys(afresh) | paths_of(spec, run.slot)
    deadline = now(session) + 60 * spec.deadline_minutes
    runs.overrule(session, run, state=RunState.WAITING, deadline=deadline, **changes)
    return run


def cancel_run(session: Session, name: str, run_id: int, actor: str) -> Run:
    """Cancel a run that is waiting for its input. Scores that the slot published earlier stay published."""
    run = _lock_run(session, get_schedule(session, name).name, run_id)
    if run.state != RunState.WAITING:
        advice = f": cancel its job, {run.job_id}" if run.state in (RunState.RUNNING, RunState.HELD) else ""
        raise ConflictError(f"Run {run_id} is {run.state}, and no longer waits for its file{advice}.")
    if job_id := deliveries.delivered_job(session, run):
        runs.overrule(session, run, state=RunState.PUBLISHED, job_id=job_id, error=None)
    else:
        runs.overrule(session, run, state=RunState.CANCELLED, error=f"Cancelled by {actor}.")
    return run


def _lock_run(session: Session, name: str, run_id: int) -> Run:
    run = session.get(Run, run_id, with_for_update={"key_share": True})
    if run is None or run.schedule != name:
        raise NotFoundError(
            f'Schedule "{name}" has no run {run_id}: `svmq schedules runs {name}` shows them.'
        )
    return run
