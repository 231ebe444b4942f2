"""Models, their versions and their history as callers see them."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from svmq.api.views.base import View
from svmq.core.model.card import ModelCard
from svmq.store.db.tables import Alias, ModelVersion, RegisteredModel
from svmq.store.registry import versions
from svmq.store.registry.succession import rollback_target, withdrawals
from svmq.store.registry.traffic import VersionTraffic, recent_traffic


class ModelSummary(View):
    name: str
    created_at: datetime
    latest_version: int
    aliases: dict[str, int]


class VersionSummary(View):
    version: int
    aliases: list[str]
    withdrawn: bool = Field(description="It was rolled back, and has not been promoted since.")
    created_at: datetime
    created_by: str
    job_id: str | None
    params: dict[str, Any]
    metrics: dict[str, float]
    metrics_kind: str
    warnings: list[str]


class ModelView(VersionSummary):
    """One version in full, with all of its model's versions in brief."""

    name: str
    target: str
    labels: list[str]
    positive: str | None
    cutoff: float
    columns: dict[str, str]
    leaks: list[str] = Field(description="The columns that give the outcome away.")
    fits: list[dict[str, Any]]
    data: dict[str, Any]
    evidence: dict[str, Any]
    versions: list[VersionSummary]
    rollback_target: int | None = Field(description="The version that a rollback would make champion.")


class AliasChangeView(View):
    model: str
    alias: str
    action: str = Field(description="`promote`, `canary`, `rollback`, or `remove`: `version` lost the alias.")
    version: int
    previous_version: int | None
    actor: str
    reason: str
    created_at: datetime


class TrafficView(View):
    model: str
    aliases: dict[str, int]
    withdrawn: list[int]
    canary_share: float
    hours: int
    versions: list[VersionTraffic]


def view_traffic(session: Session, name: str, hours: int) -> TrafficView:
    challenger = session.get(Alias, (versions.get_model(session, name).name, versions.CHALLENGER))
    return TrafficView(
        model=name,
        aliases=_aliases(session, name),
        withdrawn=sorted(withdrawals(session, name)),
        canary_share=challenger.share if challenger else 0,
        hours=hours,
        versions=recent_traffic(session, name, hours),
    )


def summarise_models(session: Session, models: Sequence[RegisteredModel]) -> list[ModelSummary]:
    latest = select(func.max(ModelVersion.version))
    return [
        ModelSummary(
            name=model.name,
            created_at=model.created_at,
            latest_version=session.scalar(latest.where(ModelVersion.model == model.name)),
            aliases=_aliases(session, model.name),
        )
        for model in models
    ]


def view_model(session: Session, ref: str) -> ModelView:
    """A bare name shows the champion or, with none, the latest version."""
    name = versions.get_model(session, versions.model_name(ref)).name
    aliases, withdrawn = _aliases(session, name), withdrawals(session, name)
    every = session.scalars(
        select(ModelVersion).filter_by(model=name).order_by(ModelVersion.version.desc())
    ).all()
    shown = every[0] if ref == name and versions.CHAMPION not in aliases else versions.resolve(session, ref)
    card = ModelCard.model_validate(shown.card)
    return ModelView(
        **dict(_summarise_version(shown, aliases, withdrawn)),
        **card.model_dump(include={"target", "labels", "columns", "leaks", "fits", "data", "evidence"}),
        cutoff=card.policy.cutoff,
        name=name,
        positive=card.positive,
        versions=[_summarise_version(version, aliases, withdrawn) for version in every],
        rollback_target=rollback_target(session, name),
    )


def _aliases(session: Session, name: str) -> dict[str, int]:
    return {
        row.alias: row.version
        for row in session.scalars(select(Alias).filter_by(model=name).order_by(Alias.alias))
    }


def _summarise_version(
    version: ModelVersion, aliases: dict[str, int], withdrawn: Collection[int]
) -> VersionSummary:
    card = ModelCard.model_validate(version.card)
    return VersionSummary(
        version=version.version,
        aliases=[alias for alias, number in aliases.items() if number == version.version],
        withdrawn=version.version in withdrawn,
        created_at=version.created_at,
        created_by=version.created_by,
        job_id=version.job_id,
        params=card.params,
        metrics=card.metrics,
        metrics_kind=card.metrics_kind,
        warnings=card.doubts(),
    )
