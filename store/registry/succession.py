"""Reading a model's history for the versions that are withdrawn, and for the one a rollback would restore."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from svmq.store.db.tables import AliasChange

CHAMPION = "champion"
ROLLBACK = "rollback"
# This action deletes an alias. Its history row has the old holder as both `version` and `previous_version`.
REMOVE = "remove"


def changes_of(session: Session, model: str) -> list[AliasChange]:
    return list(session.scalars(select(AliasChange).filter_by(model=model).order_by(AliasChange.id)))


def withdrawals(session: Session, model: str) -> dict[int, AliasChange]:
    """Map each withdrawn version to its rollback. It stays withdrawn until it is given an alias again."""
    withdrawn: dict[int, AliasChange] = {}
    for change in changes_of(session, model):
        if change.version != change.previous_version:
            withdrawn.pop(change.version, None)
            if change.action == ROLLBACK and change.previous_version is not None:
                withdrawn[change.previous_version] = change
    return withdrawn


def rollback_target(session: Session, model: str) -> int | None:
    """Return the latest champion before today's that has not been rolled back since."""
    champions: list[int] = []
    for change in changes_of(session, model):
        if change.action == ROLLBACK:
            champions = [version for version in champions if version != change.previous_version]
        if change.alias == CHAMPION:
            champions.append(change.version)
    return next((version for version in reversed(champions) if version != champions[-1]), None)
