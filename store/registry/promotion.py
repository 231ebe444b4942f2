"""Giving a version an alias, or a canary's share of online requests. Only `api.actions` calls this."""

from sqlalchemy.orm import Session

from svmq.core.errors import ConflictError
from svmq.core.model.card import ModelCard
from svmq.store.db.tables import Alias, AliasChange, ModelVersion
from svmq.store.registry import traffic
from svmq.store.registry.aliases import move_alias
from svmq.store.registry.objections import objections
from svmq.store.registry.versions import CHALLENGER, CHAMPION, FALLBACK, lock_model, model_name, resolve


def promote(
    session: Session, ref: str, alias: str, actor: str, reason: str, force: bool = False
) -> AliasChange:
    lock_model(session, model_name(ref))
    version = resolve(session, ref)
    current = session.get(Alias, (version.model, alias))
    if current is not None and current.version == version.version:
        raise ConflictError(f"{version.ref} is already the {alias}.")
    if alias in (CHAMPION, FALLBACK):
        _require_sound_ranking(version, f"become {alias}")
    if not force:
        _refuse_for(objections(session, version, alias), version, f"become {alias}")
    return move_alias(session, version, alias, "promote", actor, reason)


def set_canary(session: Session, ref: str, share: float, actor: str, force: bool = False) -> AliasChange:
    """Make a version the challenger, with a share of online requests. A bare name keeps the challenger.

    A share of 0 only ends the canary, whichever version is named.
    """
    name = model_name(ref)
    lock_model(session, name)
    version = resolve(session, f"{name}@{CHALLENGER}" if ref == name else ref)
    reason = f"It answers {share * 100:g}% of online requests."
    if share == 0:
        return move_alias(session, _challenger_to_stop(session, name), CHALLENGER, "canary", actor, reason)
    if version.version == resolve(session, name).version:
        raise ConflictError(f"{version.ref} is the champion, so it cannot be its own canary.")
    _require_sound_ranking(version, "take requests")
    if not force:
        _refuse_for(objections(session, version, CHALLENGER, as_canary=True), version, "take requests")
    change = move_alias(session, version, CHALLENGER, "canary", actor, reason, share)
    traffic.begin_afresh(session, name, change.created_at)
    return change


def _challenger_to_stop(session: Session, name: str) -> ModelVersion:
    if session.get(Alias, (name, CHALLENGER)) is None:
        raise ConflictError(f'Model "{name}" has no canary, so a share of 0 has nothing to end.')
    return resolve(session, f"{name}@{CHALLENGER}")


def _refuse_for(found: list[str], version: ModelVersion, purpose: str) -> None:
    if found:
        raise ConflictError(f"{version.ref} needs --force to {purpose}: {'; '.join(found)}.")


def _require_sound_ranking(version: ModelVersion, purpose: str) -> None:
    if fault := ModelCard.model_validate(version.card).reversed_ranking():
        raise ConflictError(f"{version.ref} cannot {purpose}: {fault}.")
