"""The schedules, and the run that each of their slots opens."""

from contextlib import suppress

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import Session

from svmq.core.errors import ConflictError, ForbiddenError, NotFoundError, UnreachableError, UsageError
from svmq.core.model.card import ModelCard
from svmq.core.records import Json
from svmq.core.specs.schedules import ScheduleSpec
from svmq.core.specs.states import JobState, RunState
from svmq.host.settings import Settings
from svmq.store.access.allowed import require_allowed_place, require_allowed_webhook
from svmq.store.db.database import Now, now, upsert
from svmq.store.db.paging import Part, fetch_by_name
from svmq.store.db.tables import Alert, Run, Schedule
from svmq.store.exchange.overwriting import SCORES, check_replaceable
from svmq.store.exchange.place import Origin
from svmq.store.exchange.places import destination_at, origin_at, require_absolute
from svmq.store.ledger import deliveries, jobs
from svmq.store.registry import versions
from svmq.store.registry.succession import withdrawals
from svmq.store.schedules import runs
from svmq.store.schedules.alerts import raise_alert
from svmq.store.schedules.outputs import refuse_shared_output


def add_schedule(
    session: Session, settings: Settings, spec: ScheduleSpec, actor: str, confined: bool
) -> Schedule:
    first = next(spec.slots_after(now(session)))
    _check(session, settings, spec, confined, first)
    values = {"spec": spec.as_json(), "confined": confined, "next_slot": first, "created_by": actor}
    adding = upsert(session, Schedule).values(name=spec.name, **values).on_conflict_do_nothing()
    if session.scalar(adding.returning(Schedule.name)) is None:
        raise ConflictError(f'There is already a schedule "{spec.name}": edit it, or choose another name.')
    return get_schedule(session, spec.name)


def edit_schedule(session: Session, settings: Settings, name: str, changes: Json, confined: bool) -> Schedule:
    """Runs that still wait follow the change. One that has a job goes on as it began."""
    schedule = get_schedule(session, name, lock=True)
    open_due_slots(session, Schedule.name == name)  # A new time must not make a slot vanish unseen.
    old = ScheduleSpec.model_validate(schedule.spec)
    spec = old.changed(changes)
    first = next(spec.slots_after(now(session)))
    if spec.reach != old.reach:  # Whoever names the places answers for them.
        schedule.confined = confined
    _check(session, settings, spec, schedule.confined, first)
    schedule.spec = spec.as_json()
    if (spec.cron, spec.timezone) != (old.cron, old.timezone):
        schedule.next_slot = first
    waiting = select(Run).filter_by(schedule=name, state=RunState.WAITING).with_for_update(key_share=True)
    for run in session.scalars(waiting).all():
        deadline = run.deadline + 60 * (spec.deadline_minutes - old.deadline_minutes)
        runs.overrule(session, run, deadline=deadline, seen=None, seen_since=None, **_paths(spec, run.slot))
    return schedule


def _check(session: Session, settings: Settings, spec: ScheduleSpec, confined: bool, first: float) -> None:
    for pattern in filter(None, (spec.input, spec.output, spec.marker)):
        require_absolute(pattern)
    destination_at(spec.output).check_takes_scores()
    if confined:
        require_allowed(settings, spec, first)
    origin, output = (
        origin_of(spec, spec.path(spec.input, first), first),
        destination_at(spec.path(spec.output, first)),
    )
    if output.is_same(origin):
        raise UsageError("The output would replace the input: write to another path.")
    if not output.needs_keys:
        check_replaceable(output, SCORES, settings, spec.overwrite)
    for ref in filter(None, (spec.model, spec.shadow)):
        ModelCard.model_validate(versions.resolve(session, ref).card).require_explainable(spec.reasons)
    deciding = versions.resolve(session, spec.model)
    if deciding.version in withdrawals(session, deciding.model):
        raise ConflictError(
            f"{deciding.ref} was withdrawn by a rollback, so every run would be held: name another version."
        )
    with suppress(UnreachableError):  # Each run looks again.
        output.check_fits(spec.score_columns(ModelCard.model_validate(deciding.card).score_layout))
    if not output.accumulates:
        refuse_shared_output(session, spec)


def doomed_schedules(session: Session, settings: Settings) -> dict[str, str]:
    """Those whose next run would fail under these settings, each with the reason."""
    doomed = {}
    for schedule in session.scalars(select(Schedule).where(~Schedule.paused).order_by(Schedule.name)).all():
        spec = ScheduleSpec.model_validate(schedule.spec)
        try:
            if schedule.confined:
                require_allowed(settings, spec, schedule.next_slot)
            versions.resolve(session, spec.model)
        except (ForbiddenError, NotFoundError, UsageError) as error:
            doomed[schedule.name] = str(error)
    return doomed


def origin_of(spec: ScheduleSpec, address: str, slot: float) -> Origin:
    return origin_at(address).asking(spec.query, spec.local(slot).date())


def require_allowed(settings: Settings, spec: ScheduleSpec, slot: float) -> None:
    for pattern in filter(None, (spec.input, spec.output, spec.marker)):
        require_allowed_place(settings, spec.path(pattern, slot))
    if spec.webhook:
        require_allowed_webhook(settings, spec.webhook)


def get_schedule(session: Session, name: str, lock: bool = False) -> Schedule:
    schedule = session.get(Schedule, name, with_for_update={"key_share": True} if lock else None)
    if schedule is None:
        raise NotFoundError(f'There is no schedule "{name}": `svmq schedules list` shows them.')
    return schedule


def list_schedules(session: Session, limit: int, after: str | None) -> Part[Schedule]:
    return fetch_by_name(session, Schedule, limit, after)


def remove_schedule(session: Session, name: str) -> None:
    """The runs that have a job still reach their output. Only writes that keep failing are given up."""
    session.delete(get_schedule(session, name, lock=True))
    session.flush()
    deliveries.give_up_failing(
        session, name, "The output could not be written, and the schedule was removed."
    )


def set_paused(session: Session, name: str, paused: bool) -> Schedule:
    """The slots that pass while a schedule is paused are not caught up."""
    schedule = get_schedule(session, name, lock=True)
    if schedule.paused and not paused:
        schedule.next_slot = next(ScheduleSpec.model_validate(schedule.spec).slots_after(now(session)))
    schedule.paused = paused
    return schedule


def open_due_slots(session: Session, *which: ColumnElement[bool]) -> None:
    """The latest due slot runs. Any before it passed with no scheduler, and wait for a person."""
    due = select(Schedule).where(~Schedule.paused, Schedule.next_slot <= Now(), *which)
    for schedule in session.scalars(due.with_for_update(key_share=True, skip_locked=True)).all():
        spec, moment = ScheduleSpec.model_validate(schedule.spec), now(session)
        *passed, latest = spec.due_slots(schedule.next_slot, moment)
        missed = [_add_run(session, spec, slot, RunState.MISSED) for slot in passed]
        for run in missed:
            run.error = "No scheduler was running at its time."
        if missed:
            cause = f"No scheduler ran at {len(missed)} of its slots. Only the one after them is caught up."
            raise_alert(session, spec, missed[-1], RunState.MISSED, cause, f"svmq schedules runs {spec.name}")
        _add_run(session, spec, latest, RunState.WAITING)
        schedule.next_slot = next(spec.slots_after(moment))


def run_now(session: Session, name: str) -> Run:
    spec = ScheduleSpec.model_validate(get_schedule(session, name, lock=True).spec)
    moment = now(session)
    same = session.scalar(select(Run).filter_by(schedule=name, slot=moment))
    return same or _add_run(session, spec, moment, RunState.WAITING)


def run_again(session: Session, name: str, run_id: int, actor: str) -> Run:
    """Look for a slot's file afresh. What it published stands, and what it has not yet is given up."""
    spec = ScheduleSpec.model_validate(get_schedule(session, name).spec)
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
    afresh = ("job_id", "shadow_job_id", "seen", "seen_since", "error", "detail", "watch_at", "watch_until")
    deadline = now(session) + 60 * spec.deadline_minutes
    changes = dict.fromkeys(afresh) | _paths(spec, run.slot)
    runs.overrule(session, run, state=RunState.WAITING, deadline=deadline, **changes)
    return run


def cancel_run(session: Session, name: str, run_id: int, actor: str) -> Run:
    """Stop waiting for a slot's file. What an earlier try of it published stands."""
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


def _paths(spec: ScheduleSpec, slot: float) -> dict[str, str]:
    return {"input": spec.path(spec.input, slot), "output": spec.path(spec.output, slot)}


def _add_run(session: Session, spec: ScheduleSpec, slot: float, state: RunState) -> Run:
    run = Run(
        schedule=spec.name,
        slot=slot,
        state=state,
        deadline=now(session) + 60 * spec.deadline_minutes,
        **_paths(spec, slot),
    )
    session.add(run)
    session.flush()
    return run
