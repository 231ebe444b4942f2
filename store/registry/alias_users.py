"""Who would notice if an alias moved."""

from collections.abc import Collection

from sqlalchemy import select
from sqlalchemy.orm import Session

from svmq.store.db.tables import Schedule
from svmq.store.registry.succession import CHAMPION, changes_of
from svmq.store.registry.traffic import has_traffic

# Long enough to span a weekend or a holiday on which nobody calls.
RECENT_DAYS = 7


def users_of(session: Session, model: str, alias: str) -> list[str]:
    """In words. Traffic is kept by version, so that of every version that has held the alias counts."""
    holders = {change.version for change in changes_of(session, model) if change.alias == alias}
    callers = ["online callers"] if has_traffic(session, model, holders, 24 * RECENT_DAYS) else []
    return [*callers, *(f'schedule "{found.name}"' for found in schedules_of(session, model, alias))]


def schedules_of(session: Session, model: str, alias: str) -> list[Schedule]:
    return schedules_naming(session, "model", refs_of(model, alias))


def refs_of(model: str, alias: str) -> list[str]:
    return [f"{model}@{alias}", *([model] if alias == CHAMPION else [])]


def schedules_naming(session: Session, option: str, refs: Collection[str]) -> list[Schedule]:
    """Those whose `model` or `shadow` is one of these. A paused one counts, as it may be resumed."""
    schedules = session.scalars(select(Schedule).order_by(Schedule.name))
    return [schedule for schedule in schedules if schedule.spec.get(option) in refs]
