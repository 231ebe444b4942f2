"""The only code that writes an alias. Each change also adds a row to the model's history."""

from sqlalchemy import update
from sqlalchemy.orm import Session

from svmq.store.db.tables import Alias, AliasChange, ModelVersion
from svmq.store.registry.succession import CHAMPION, REMOVE


def move_alias(
    session: Session,
    version: ModelVersion,
    alias: str,
    action: str,
    actor: str,
    reason: str,
    share: float = 0.0,
) -> AliasChange:
    current = session.get(Alias, (version.model, alias))
    change = AliasChange(
        model=version.model,
        alias=alias,
        action=action,
        version=version.version,
        previous_version=current.version if current else None,
        actor=actor,
        reason=reason,
    )
    session.merge(Alias(model=version.model, alias=alias, version=version.version, share=share))
    if alias == CHAMPION:
        # A canary runs against one champion, so a new champion ends it.
        session.execute(update(Alias).filter_by(model=version.model).values(share=0.0))
    session.add(change)
    session.flush()
    return change


def remove_alias(session: Session, alias: Alias, actor: str, reason: str) -> None:
    session.delete(alias)
    session.add(
        AliasChange(
            model=alias.model,
            alias=alias.alias,
            action=REMOVE,
            version=alias.version,
            previous_version=alias.version,
            actor=actor,
            reason=reason,
        )
    )
    session.flush()
