"""The online callers and the schedules that would notice if an alias moved."""

from collections.abc import Collection

from sqlalchemy import select
from sqlalchemy.orm import Session

from svmq.store.db.tables import Schedule
from svmq.store.registry.succession import CHAMPION, changes_of
from svmq.store.registry.traffic import has_traffic

# This is long enough to span a weekend or a holiday on which nobody calls.
RECENT_DAYS = 7


def users_of(session: Session, model: str, alias: str) -> list[str]:
    """Name the alias's users, in words for a message.

    Traffic is recorded by version and not by alias, so recent requests to any version that has ever held the
    alias count as use.
    """
    holders = {change.version for change in changes_of(session, model) if change.alias == alias}
    callers = ["online callers"] if has_traffic(session, model, holders, 24 * RECENT_DAYS) else []
    return [*callers, *(f'schedule "{found.name}"' for found in schedules_of(session, model, alias))]


def schedules_of(session: Session, model: str, alias: str) -> list[Schedule]:
    return schedules_naming(session, "model", refs_of(model, alias))


def refs_of(model: str, alias: str) -> list[str]:
    """Return the references that follow an alias. A model's bare name follows its champion."""
    return [f"{model}@{alias}", *([model] if alias == CHAMPION else [])]


def schedules_naming(session: Session, option: str, refs: Collection[str]) -> list[Schedule]:
    """Return the schedules whose `option` (`model` or `shadow`) is one of `refs`.

    A paused schedule counts too, as it may be resumed.
    """
    schedules = session.scalars(select(Schedule).order_by(Schedule.name))
    return [schedule for schedule in schedules if schedule.spec.get(option) in refs]
