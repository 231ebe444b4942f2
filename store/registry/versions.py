"""The model registry: immutable versions, and the aliases that point at them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from svmq.core.data.labels import quote_some
from svmq.core.errors import ConflictError, NotFoundError, UsageError
from svmq.core.model.card import ModelCard
from svmq.core.model.compatibility import breaking_changes, new_id_column
from svmq.core.model.sensitive import feature_cautions
from svmq.core.records import Record
from svmq.core.specs.schedules import ScheduleSpec
from svmq.store.db.database import upsert
from svmq.store.db.tables import Alias, AliasChange, ModelVersion, RegisteredModel
from svmq.store.exchange.places import destination_at
from svmq.store.registry import succession, traffic
from svmq.store.registry.alias_users import schedules_of, users_of
from svmq.store.storage.files import StoredFile

CHAMPION = succession.CHAMPION
CHALLENGER = "challenger"
FALLBACK = "fallback"

_REF = re.compile(r"(?P<name>[\w.-]+)(?::(?P<version>\d{1,9})|@(?P<alias>[\w.-]+))?", re.ASCII)


@dataclass(frozen=True)
class NewVersion:
    model: str
    card: ModelCard
    file: StoredFile


@dataclass(frozen=True)
class Trial:
    """A running canary: the challenger, and its share of online requests."""

    version: int
    share: float


class Registered(Record):
    model: str
    version: int
    champion: bool
    warnings: tuple[str, ...]


def register_version(session: Session, new: NewVersion, actor: str, job_id: str | None) -> Registered:
    """Add a model's next version. It becomes champion only if there is none and nothing speaks against it."""
    session.execute(upsert(session, RegisteredModel).values(name=new.model).on_conflict_do_nothing())
    lock_model(session, new.model)
    latest = session.scalar(select(func.max(ModelVersion.version)).where(ModelVersion.model == new.model))
    version = ModelVersion(
        model=new.model,
        version=(latest or 0) + 1,
        job_id=job_id,
        card=new.card.as_json(),
        file=new.file.as_json(),
        created_by=actor,
    )
    session.add(version)
    session.flush()
    doubts = new.card.doubts()
    champion = not doubts and session.get(Alias, (new.model, CHAMPION)) is None
    if champion:
        _move_alias(session, version, CHAMPION, "promote", actor, "The model had no champion.")
    warnings = tuple(f"{version.ref} was not made champion: {doubt}." for doubt in doubts)
    return Registered(model=new.model, version=version.version, champion=champion, warnings=warnings)


def model_name(ref: str) -> str:
    return _parse(ref)["name"]


def resolve(session: Session, ref: str) -> ModelVersion:
    """The version that `credit`, `credit@challenger` or `credit:3` stands for now."""
    parts = _parse(ref)
    name = get_model(session, parts["name"]).name
    if parts["version"]:
        number = int(parts["version"])
    elif alias := session.get(Alias, (name, parts["alias"] or CHAMPION)):
        number = alias.version
    else:
        raise NotFoundError(
            f'Model "{name}" has no {parts["alias"] or CHAMPION}: name a version, as in {name}:1, '
            "or choose one with `svmq models promote`."
        )
    version = session.get(ModelVersion, (name, number))
    if version is None:
        raise NotFoundError(f'Model "{name}" has no version {number}: `svmq models show {name}` lists them.')
    return version


def get_model(session: Session, name: str) -> RegisteredModel:
    model = session.get(RegisteredModel, name)
    if model is None:
        raise NotFoundError(f'There is no model "{name}": `svmq models list` shows them.')
    return model


def latest_version(session: Session, name: str) -> ModelVersion | None:
    newest_first = (
        select(ModelVersion).where(ModelVersion.model == name).order_by(ModelVersion.version.desc())
    )
    return session.scalar(newest_first.limit(1))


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
    return _move_alias(session, version, alias, "promote", actor, reason)


def set_canary(session: Session, ref: str, share: float, actor: str, force: bool = False) -> AliasChange:
    """Make a version the challenger, with a share of online requests. A bare name keeps the challenger.

    A share of 0 only ends the trial, whichever version is named.
    """
    name = model_name(ref)
    lock_model(session, name)
    version = resolve(session, f"{name}@{CHALLENGER}" if ref == name else ref)
    reason = f"It answers {share * 100:g}% of online requests."
    if share == 0:
        return _move_alias(session, _challenger_to_stop(session, name), CHALLENGER, "canary", actor, reason)
    if version.version == resolve(session, name).version:
        raise ConflictError(f"{version.ref} is the champion, so it cannot be its own canary.")
    _require_sound_ranking(version, "take requests")
    if not force:
        _refuse_for(objections(session, version, CHALLENGER, as_canary=True), version, "take requests")
    change = _move_alias(session, version, CHALLENGER, "canary", actor, reason, share)
    traffic.begin_afresh(session, name, change.created_at)
    return change


def _challenger_to_stop(session: Session, name: str) -> ModelVersion:
    if session.get(Alias, (name, CHALLENGER)) is None:
        raise ConflictError(f'Model "{name}" has no canary, so a share of 0 has nothing to end.')
    return resolve(session, f"{name}@{CHALLENGER}")


def running_trial(session: Session, name: str) -> Trial | None:
    challenger = session.get(Alias, (name, CHALLENGER))
    return Trial(challenger.version, challenger.share) if challenger and challenger.share else None


def trial_start(session: Session, name: str) -> float | None:
    """When the running canary got its present share."""
    if running_trial(session, name) is None:
        return None
    return [change for change in history(session, name) if change.alias == CHALLENGER][-1].created_at


def cautions(version: ModelVersion) -> list[str]:
    """What a person should know before using a version. None of it needs --force."""
    return feature_cautions(version.card["columns"])


def objections(session: Session, version: ModelVersion, alias: str, as_canary: bool = False) -> list[str]:
    """All that --force would overrule in giving a version this alias, so that one never hides another."""
    stands_in, found = as_canary or alias == FALLBACK, []
    if version.version in succession.withdrawals(session, version.model):
        found.append("it was withdrawn by a rollback")
    if (stands_in or alias == CHAMPION) and (doubt := _card(version).unconverged()):
        found.append(doubt)
    if stands_in:  # It gets requests that were written for the champion.
        found += breaking_changes(_card(resolve(session, version.model)), _card(version), "the champion")
    return found + breakages(session, version, alias)


def breakages(session: Session, version: ModelVersion, alias: str) -> list[str]:
    """How those who use an alias would be let down if it moved to this version."""
    if session.get(Alias, (version.model, alias)) is None:
        return []
    holder = resolve(session, f"{version.model}@{alias}")
    changes = breaking_changes(_card(holder), _card(version), holder.ref)
    new_id = new_id_column(_card(holder), _card(version))
    if new_id and any(not found.spec["id"] for found in schedules_of(session, version.model, alias)):
        changes.append(f'its id column is "{new_id}", without which a scheduled run fails')
    changes += _unfit_tables(session, _card(holder), _card(version), version.model, alias)
    if changes and (users := users_of(session, version.model, alias)):
        return [f"{', and '.join(changes)}, while the {alias} is in use by {' and '.join(users)}"]
    return []


def _unfit_tables(session: Session, old: ModelCard, new: ModelCard, model: str, alias: str) -> Iterator[str]:
    """svmq never alters a table that a schedule adds its scores to."""
    for schedule in schedules_of(session, model, alias):
        spec = ScheduleSpec.model_validate(schedule.spec)
        had = spec.score_columns(old.score_layout)
        added = [name for name in spec.score_columns(new.score_layout) if name not in had]
        if added and destination_at(spec.output).accumulates:
            yield f"its scores add the columns {quote_some(added)}, which {spec.output} must be given first"


def _refuse_for(found: list[str], version: ModelVersion, purpose: str) -> None:
    if found:
        raise ConflictError(f"{version.ref} needs --force to {purpose}: {'; '.join(found)}.")


def _require_sound_ranking(version: ModelVersion, purpose: str) -> None:
    if fault := _card(version).reversed_ranking():
        raise ConflictError(f"{version.ref} cannot {purpose}: {fault}.")


def _card(version: ModelVersion) -> ModelCard:
    return ModelCard.model_validate(version.card)


def roll_back(session: Session, ref: str, actor: str, reason: str) -> AliasChange:
    """Withdraw the champion, and restore the one before it. Doing it again goes further back, never forward.

    A `ref` that names the version to withdraw is safe to repeat, as it fails once that is not the champion.
    """
    lock_model(session, name := model_name(ref))
    champion = session.get(Alias, (name, CHAMPION))
    if champion is not None and resolve(session, ref).version != champion.version:
        raise ConflictError(f"{ref} is no longer the champion, so nothing was rolled back.")
    if (target := succession.rollback_target(session, name)) is None:
        raise ConflictError(
            f'Model "{name}" has no earlier champion to go back to, other than any that were rolled back: '
            "choose a version with `svmq models promote`."
        )
    for alias in other_aliases(session, resolve(session, name)):
        _remove_alias(session, alias, actor, "The version was rolled back.")
    restored = resolve(session, f"{name}:{target}")
    return _move_alias(session, restored, CHAMPION, succession.ROLLBACK, actor, reason)


def other_aliases(session: Session, champion: ModelVersion) -> list[Alias]:
    held = select(Alias).filter_by(model=champion.model, version=champion.version)
    return list(session.scalars(held.where(Alias.alias != CHAMPION).order_by(Alias.alias)))


def history(session: Session, name: str) -> list[AliasChange]:
    return succession.changes_of(session, get_model(session, name).name)


def _parse(ref: str) -> re.Match[str]:
    parts = _REF.fullmatch(ref)
    if parts is None:
        raise UsageError(f'"{ref}" does not name a model: write credit, credit@challenger or credit:3.')
    return parts


def lock_model(session: Session, name: str) -> None:
    session.refresh(get_model(session, name), with_for_update={"key_share": True})


def _move_alias(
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
        # A canary is a trial against one champion.
        session.execute(update(Alias).filter_by(model=version.model).values(share=0.0))
    session.add(change)
    session.flush()
    return change


def _remove_alias(session: Session, alias: Alias, actor: str, reason: str) -> None:
    session.delete(alias)
    session.add(
        AliasChange(
            model=alias.model,
            alias=alias.alias,
            action=succession.REMOVE,
            version=alias.version,
            previous_version=alias.version,
            actor=actor,
            reason=reason,
        )
    )
    session.flush()
