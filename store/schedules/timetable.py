"""The schedules, and the run that each of their slots opens."""

from contextlib import suppress

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from svmq.core.errors import ConflictError, ForbiddenError, NotFoundError, UnreachableError, UsageError
from svmq.core.model.card import ModelCard
from svmq.core.specs.schedules import ScheduleSpec
from svmq.core.specs.states import RunState
from svmq.host.settings import Settings
from svmq.store.access.allowed import require_allowed_place, require_allowed_webhook
from svmq.store.db.database import Now, now, upsert
from svmq.store.db.paging import Part, fetch_by_name
from svmq.store.db.tables import Run, Schedule
from svmq.store.exchange.overwriting import SCORES, check_replaceable
from svmq.store.exchange.place import Origin
from svmq.store.exchange.places import destination_at, origin_at, require_absolute
from svmq.store.ledger import deliveries
from svmq.store.registry import versions
from svmq.store.registry.succession import withdrawals
from svmq.store.schedules.alerts import raise_alert
from svmq.store.schedules.outputs import refuse_shared_output


def add_schedule(
    session: Session, settings: Settings, spec: ScheduleSpec, actor: str, confined: bool
) -> Schedule:
    first = next(spec.slots_after(now(session)))
    check_spec(session, settings, spec, confined, first)
    values = {"spec": spec.as_json(), "confined": confined, "next_slot": first, "created_by": actor}
    adding = upsert(session, Schedule).values(name=spec.name, **values).on_conflict_do_nothing()
    if session.scalar(adding.returning(Schedule.name)) is None:
        raise ConflictError(f'There is already a schedule "{spec.name}": edit it, or choose another name.')
    return get_schedule(session, spec.name)


def check_spec(
    session: Session, settings: Settings, spec: ScheduleSpec, confined: bool, first: float
) -> None:
    for pattern in filter(None, (spec.input, spec.output, spec.marker)):
        require_absolute(pattern)
    if confined:  # This comes first, so that no error tells of a folder outside the allowed roots.
        require_allowed(settings, spec, first)
    destination_at(spec.output).check_takes_scores()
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
        layout = ModelCard.model_validate(deciding.card).score_layout
        output.check_fits(spec.score_columns(layout), patient=False)
    if not output.accumulates:
        refuse_shared_output(session, spec)


def doomed_schedules(session: Session, settings: Settings) -> dict[str, str]:
    """Name the schedules whose next run would fail under these settings, each with the reason."""
    doomed = {}
    for schedule in session.scalars(select(Schedule).where(~Schedule.paused).order_by(Schedule.name)).all():
        spec = ScheduleSpec.model_validate(schedule.spec)
        try:
            if schedule.confined:
                require_allowed(settings, spec, schedule.next_slot)
            _require_usable_here(spec, schedule.next_slot)
            versions.resolve(session, spec.model)
        except (ForbiddenError, NotFoundError, UsageError) as error:
            doomed[schedule.name] = str(error)
    return doomed


def _require_usable_here(spec: ScheduleSpec, slot: float) -> None:
    """Check that this process is configured with the schedule's connections, without opening any."""
    destination_at(spec.output).check_takes_scores()
    origin_of(spec, spec.path(spec.input, slot), slot)
    if spec.marker:
        origin_at(spec.path(spec.marker, slot)).asking(None, None)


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
    """Remove a schedule. Its jobs still reach their output, except for writes that keep failing."""
    session.delete(get_schedule(session, name, lock=True))
    session.flush()
    deliveries.give_up_failing(
        session, name, "The output could not be written, and the schedule was removed."
    )


def set_paused(session: Session, name: str, paused: bool) -> Schedule:
    """Pause or resume a schedule. The slots that pass while it is paused are not caught up."""
    schedule = get_schedule(session, name, lock=True)
    if schedule.paused and not paused:
        schedule.next_slot = next(ScheduleSpec.model_validate(schedule.spec).slots_after(now(session)))
    schedule.paused = paused
    return schedule


def open_due_slots(session: Session, *which: ColumnElement[bool]) -> None:
    """Open a run for each schedule's latest due slot. Earlier ones had no scheduler, and are missed."""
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


def open_slot_now(session: Session, spec: ScheduleSpec) -> Run:
    moment = now(session)
    same = session.scalar(select(Run).filter_by(schedule=spec.name, slot=moment))
    return same or _add_run(session, spec, moment, RunState.WAITING)


def spec_of(schedule: Schedule, run: Run) -> ScheduleSpec:
    """Return the schedule's present options, with the time zone in which the run's slot was opened."""
    return ScheduleSpec.model_validate(schedule.spec | ({"timezone": run.timezone} if run.timezone else {}))


def paths_of(spec: ScheduleSpec, slot: float) -> dict[str, str]:
    return {"input": spec.path(spec.input, slot), "output": spec.path(spec.output, slot)}


def _add_run(session: Session, spec: ScheduleSpec, slot: float, state: RunState) -> Run:
    run = Run(
        covers_its_day=not spec.has_several_slots_on_day_of(slot),
        schedule=spec.name,
        slot=slot,
        state=state,
        deadline=now(session) + 60 * spec.deadline_minutes,
        **paths_of(spec, slot),
    )
    session.add(run)
    session.flush()
    return run
