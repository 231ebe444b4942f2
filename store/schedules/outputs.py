"""Keeping two schedules from writing over each other's scores."""

from datetime import datetime, timedelta
from itertools import islice, takewhile

from sqlalchemy import select
from sqlalchemy.orm import Session

from svmq.core.errors import ConflictError
from svmq.core.specs.schedules import ScheduleSpec
from svmq.store.db.database import lock_number, now
from svmq.store.db.tables import Schedule
from svmq.store.exchange.places import place_at

OUTPUTS_LOCK = 0x73766D72
# Outputs are compared for this many days before and after today, which covers even `{date-999}`.
DAYS = 550
MOST_SLOTS = 1000


def refuse_shared_output(session: Session, spec: ScheduleSpec) -> None:
    """Refuse an output that another schedule writes. Each delivery checks again, as links can change."""
    lock_number(session, OUTPUTS_LOCK)
    moment = now(session)
    for other in session.scalars(select(Schedule).where(Schedule.name != spec.name).order_by(Schedule.name)):
        if _share_an_output(spec, ScheduleSpec.model_validate(other.spec), moment):
            raise ConflictError(
                f'Schedule "{other.name}" writes {other.spec["output"]}, so one\'s scores would replace the '
                "other's: name another output, or remove that schedule."
            )


def _share_an_output(ours: ScheduleSpec, theirs: ScheduleSpec, moment: float) -> bool:
    if _next_output(ours, moment) == _next_output(theirs, moment):
        return True
    one, other = place_at(ours.output).identity(), place_at(theirs.output).identity()
    if not _could_match(one, other):
        return False
    # Two schedules may share one pattern if they run on different days, such as weekdays and weekends.
    times = _slots if one == other else _slots_and_days
    written = {ours.path(one, time) for time in times(ours, moment)}
    return any(theirs.path(other, time) in written for time in times(theirs, moment))


def _next_output(spec: ScheduleSpec, moment: float) -> str:
    return place_at(spec.path(spec.output, next(spec.slots_after(moment)))).identity()


def _could_match(*patterns: str) -> bool:
    """Compare the text before the first date and after the last, which rules out most pairs at once."""
    short_start, start = sorted((pattern.partition("{")[0] for pattern in patterns), key=len)
    short_end, end = sorted((pattern.rpartition("}")[2] for pattern in patterns), key=len)
    return start.startswith(short_start) and end.endswith(short_end)


def _slots(spec: ScheduleSpec, moment: float) -> list[float]:
    soon = takewhile(lambda slot: slot < moment + DAYS * 86_400, spec.slots_after(moment))
    return list(islice(soon, MOST_SLOTS))


def _slots_and_days(spec: ScheduleSpec, moment: float) -> list[float]:
    """List the slots, and the schedule's time on every other day, as a run can be started by hand on any."""
    today = datetime.combine(spec.local(moment), spec.local(next(spec.slots_after(moment))).timetz())
    return [*_slots(spec, moment), *((today + timedelta(days)).timestamp() for days in range(-DAYS, DAYS))]
