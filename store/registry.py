"""The model registry: immutable versions, and the aliases that point at them."""

import re
from dataclasses import dataclass

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from svmq.core.errors import ConflictError, NotFoundError, UsageError
from svmq.core.labels import quote_some
from svmq.core.model import ModelCard
from svmq.core.records import Record
from svmq.core.table import name_key
from svmq.store.database import upsert
from svmq.store.files import StoredFile
from svmq.store.tables import Alias, AliasChange, ModelVersion, RegisteredModel

CHAMPION = "champion"
CHALLENGER = "challenger"
FALLBACK = "fallback"

_REF = re.compile(r"(?P<name>[\w.-]+)(?::(?P<version>\d{1,9})|@(?P<alias>[\w.-]+))?", re.ASCII)


@dataclass(frozen=True)
class NewVersion:
    model: str
    card: ModelCard
    file: StoredFile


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
    if alias in (CHAMPION, FALLBACK):
        _require_fit_to_decide(version, f"become {alias}", force)
    if alias == FALLBACK and not force:
        _require_same_requests(version, resolve(session, version.model))
    current = session.get(Alias, (version.model, alias))
    if current is not None and current.version == version.version:
        raise ConflictError(f"{version.ref} is already the {alias}.")
    return _move_alias(session, version, alias, "promote", actor, reason)


def set_canary(session: Session, ref: str, share: float, actor: str, force: bool = False) -> AliasChange:
    """Make a version the challenger, with a share of online requests. A bare name keeps the challenger."""
    name = model_name(ref)
    lock_model(session, name)
    version = resolve(session, f"{name}@{CHALLENGER}" if ref == name else ref)
    if share > 0:
        if version.version == resolve(session, name).version:
            raise ConflictError(f"{version.ref} is the champion, so it cannot be its own canary.")
        _require_fit_to_decide(version, "take requests", force)
        if not force:
            _require_same_requests(version, resolve(session, name))
    reason = f"It answers {share * 100:g}% of online requests."
    return _move_alias(session, version, CHALLENGER, "canary", actor, reason, share)


def _require_same_requests(version: ModelVersion, champion: ModelVersion) -> None:
    """Callers send the champion's columns and read its labels."""
    known = set(map(name_key, champion.card["columns"]))
    if extra := [name for name in version.card["columns"] if name_key(name) not in known]:
        raise ConflictError(
            f"{version.ref} needs {quote_some(extra)}, which the champion does not: "
            "use --force once callers send that."
        )
    if version.card["labels"] != champion.card["labels"]:
        raise ConflictError(
            f"{version.ref} has other labels than the champion: use --force once callers know them."
        )


def _require_fit_to_decide(version: ModelVersion, purpose: str, force: bool) -> None:
    card = ModelCard.model_validate(version.card)
    if fault := card.reversed_ranking():
        raise ConflictError(f"{version.ref} cannot {purpose}: {fault}.")
    if (doubt := card.unconverged()) and not force:
        raise ConflictError(f"{version.ref} needs --force to {purpose}: {doubt}.")


def roll_back(session: Session, ref: str, actor: str, reason: str) -> AliasChange:
    """Restore the champion before this one. Doing it again goes further back, never forward.

    A `ref` that names the version to withdraw is safe to repeat, as it fails once that is not the champion.
    """
    lock_model(session, name := model_name(ref))
    champions = succession(session, name)
    if champions and resolve(session, ref).version != champions[-1]:
        raise ConflictError(f"{ref} is no longer the champion, so nothing was rolled back.")
    if len(champions) < 2:
        raise ConflictError(f'Model "{name}" has no earlier champion to go back to.')
    return _move_alias(
        session, resolve(session, f"{name}:{champions[-2]}"), CHAMPION, "rollback", actor, reason
    )


def succession(session: Session, name: str) -> list[int]:
    """The versions that have been champion and were not rolled back, ending with today's."""
    champions: list[int] = []
    for change in history(session, name):
        if change.alias == CHAMPION:
            champions = champions[:-1] if change.action == "rollback" else [*champions, change.version]
    return champions


def history(session: Session, name: str) -> list[AliasChange]:
    get_model(session, name)
    return list(
        session.scalars(select(AliasChange).where(AliasChange.model == name).order_by(AliasChange.id))
    )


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
        # A canary is a trial against one champion. Left on, it would send requests to a withdrawn version.
        session.execute(update(Alias).filter_by(model=version.model).values(share=0.0))
    session.add(change)
    session.flush()
    return change
