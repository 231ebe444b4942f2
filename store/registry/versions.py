"""The model registry: immutable versions, and the aliases that point at them."""

import re
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from svmq.core.errors import NotFoundError, UsageError
from svmq.core.model.card import ModelCard
from svmq.core.model.sensitive import feature_cautions
from svmq.core.records import Record
from svmq.store.db.database import upsert
from svmq.store.db.tables import Alias, AliasChange, ModelVersion, RegisteredModel
from svmq.store.registry import succession
from svmq.store.registry.aliases import move_alias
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
class Canary:
    """A running canary, which is the challenger's version with its share of online requests."""

    version: int
    share: float


class Registered(Record):
    model: str
    version: int
    champion: bool
    warnings: tuple[str, ...]


def register_version(session: Session, new: NewVersion, actor: str, job_id: str | None) -> Registered:
    """Add a model's next version. It becomes champion only if there is none and `card.doubts()` is empty."""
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
        move_alias(session, version, CHAMPION, "promote", actor, "The model had no champion.")
    warnings = tuple(f"{version.ref} was not made champion: {doubt}." for doubt in doubts)
    return Registered(model=new.model, version=version.version, champion=champion, warnings=warnings)


def model_name(ref: str) -> str:
    return _parse(ref)["name"]


def resolve(session: Session, ref: str) -> ModelVersion:
    """Return the version that `credit`, `credit@challenger` or `credit:3` stands for now."""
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


def running_canary(session: Session, name: str) -> Canary | None:
    challenger = session.get(Alias, (name, CHALLENGER))
    return Canary(challenger.version, challenger.share) if challenger and challenger.share else None


def canary_start(session: Session, name: str) -> float | None:
    """Return the time at which the running canary got its present share, or None if none is running."""
    if running_canary(session, name) is None:
        return None
    return [change for change in history(session, name) if change.alias == CHALLENGER][-1].created_at


def cautions(version: ModelVersion) -> list[str]:
    """List what a person should know before using a version. None of it needs --force."""
    return feature_cautions(version.card["columns"])


def other_aliases(session: Session, champion: ModelVersion) -> list[Alias]:
    """Return the aliases that the champion holds besides `champion`."""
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
    """Make other changes to this model's versions and aliases wait until the transaction ends."""
    session.refresh(get_model(session, name), with_for_update={"key_share": True})
