"""A rollback, with all that it means for callers and schedules."""

from sqlalchemy.orm import Session

from svmq.store.db.tables import AliasChange
from svmq.store.registry import versions
from svmq.store.registry.alias_users import schedules_naming
from svmq.store.registry.succession import CHAMPION, rollback_target


def roll_back(session: Session, ref: str, actor: str, reason: str) -> tuple[AliasChange, list[str]]:
    """The change, and its warnings. None of them stops it, because a rollback is for emergencies."""
    versions.lock_model(session, name := versions.model_name(ref))
    warnings = rollback_warnings(session, name)
    return versions.roll_back(session, ref, actor, reason), warnings


def rollback_warnings(session: Session, name: str) -> list[str]:
    """What a person would have to see to after a rollback made now."""
    if (number := rollback_target(session, name)) is None:
        return []
    champion, target = versions.resolve(session, name), versions.resolve(session, f"{name}:{number}")
    warnings = [
        f"Take care with {target.ref}: {fault}." for fault in versions.breakages(session, target, CHAMPION)
    ]
    lost = [f"{name}@{alias.alias}" for alias in versions.other_aliases(session, champion)]
    for option, refs, outcome in (
        ("model", [champion.ref], f"is pinned to {champion.ref}, so its runs will be held"),
        ("model", lost, f"follows an alias that {champion.ref} loses, so its runs will fail"),
        ("shadow", [champion.ref], f"goes on scoring with {champion.ref} in shadow, which decides nothing"),
        ("shadow", lost, f"takes its shadow from an alias that {champion.ref} loses, so it will have none"),
    ):
        warnings += (
            f'Schedule "{found.name}" {outcome}.' for found in schedules_naming(session, option, refs)
        )
    return warnings
