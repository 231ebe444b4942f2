"""Models, their versions and their history as callers see them."""

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from pydantic import Field

from svmq.api.http.paging import Page, page_of
from svmq.api.views.base import View
from svmq.api.views.privacy import card_shown_to
from svmq.core.ensemble.settings import ModelSettings
from svmq.core.model.card import ModelCard
from svmq.core.specs.data_quality import ColumnQuality
from svmq.core.specs.description import Description
from svmq.core.specs.effects import Effects
from svmq.core.specs.evidence import BenchmarkComparison, OutOfTime
from svmq.core.specs.jobs import PointsScale
from svmq.core.specs.link import LinkTerms
from svmq.core.specs.loss import Task
from svmq.core.specs.policy import Grade, ReasonCode
from svmq.core.specs.results import Adjusted
from svmq.core.specs.score_columns import ScoreLayout
from svmq.core.specs.scorecards import Characteristic, DroppedColumn, SelectionSize, Unconstrained
from svmq.core.specs.segments import Segment
from svmq.core.specs.swaps import SwapSets
from svmq.store.access.keys import Caller
from svmq.store.db.database import Session, now
from svmq.store.db.tables import ModelVersion, RegisteredModel
from svmq.store.registry import catalogue, versions
from svmq.store.registry.succession import rollback_target, withdrawals
from svmq.store.registry.traffic import VersionTraffic, traffic_since

TRAFFIC_HOURS = 24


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
    settings: ModelSettings = Field(description="Its parts with their shares, and how they were fitted.")
    description: Description = Field(description="Each part in words, with its certificate.")
    metrics: dict[str, float]
    metrics_kind: str
    validation: str = Field(description="How its metrics were measured. Unlike ones do not compare.")
    out_of_time: OutOfTime | None
    adjusted: Adjusted | None
    warnings: list[str]


class ModelView(VersionSummary):
    """One version in full, with all of its model's versions in brief."""

    name: str
    target: str
    labels: list[str]
    task: Task
    link: LinkTerms | None
    positive: str | None
    cutoff: float | None
    points: PointsScale | None
    columns: dict[str, str]
    leaks: list[str] = Field(description="The columns that give the outcome away.")
    cautions: list[str] = Field(description="About columns that lending law may forbid a model to read.")
    fits: list[dict[str, Any]]
    data: dict[str, Any]
    evidence: dict[str, Any]
    importance: dict[str, float] = Field(description="Each column's share of the mean absolute contribution.")
    effects: Effects
    approval_rate: float | None
    bad_rate: float | None = Field(description="Among the approved.")
    base_rate: float | None
    grades: list[Grade]
    reason_codes: list[ReasonCode]
    protected: list[Segment]
    base_points: int | None = Field(description="Only a scorecard has them.")
    characteristics: list[Characteristic] = Field(description="A scorecard's bins, with their training rows.")
    selection: list[SelectionSize] = Field(description="How well each number of columns did.")
    dropped: list[DroppedColumn]
    unconstrained: Unconstrained | None
    data_quality: list[ColumnQuality]
    benchmark: BenchmarkComparison | None
    swap_sets: SwapSets | None = Field(description="Against the benchmark.")
    score_layout: ScoreLayout = Field(description="What decides the columns of its scores.")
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
    hours: int = Field(description="How far back the figures go, unless `trial_since` is set.")
    trial_since: datetime | None = Field(description="Set if the figures cover just the running canary.")
    versions: list[VersionTraffic]


def view_traffic(session: Session, name: str, hours: int | None = None) -> TrafficView:
    """Return online traffic by version. Without `hours`, it covers the running canary or else 24 hours."""
    moment, trial = now(session), None if hours else versions.canary_start(session, name)
    hours = hours or TRAFFIC_HOURS
    challenger = catalogue.aliases_of(session, versions.get_model(session, name).name).get(
        versions.CHALLENGER
    )
    task = ModelCard.model_validate(versions.resolve(session, f"{name}:1").card).task
    return TrafficView(
        model=name,
        aliases=_aliases(session, name),
        withdrawn=sorted(withdrawals(session, name)),
        canary_share=challenger.share if challenger else 0,
        hours=hours,
        trial_since=trial,
        versions=traffic_since(session, name, trial or moment - 3600 * hours, task),
    )


def view_history(session: Session, name: str) -> list[AliasChangeView]:
    return AliasChangeView.of_all(versions.history(session, name))


def page_of_models(session: Session, limit: int, after: str | None) -> Page[ModelSummary]:
    return page_of(catalogue.list_models(session, limit, after), partial(_summarise_models, session))


def _summarise_models(session: Session, models: Sequence[RegisteredModel]) -> list[ModelSummary]:
    return [
        ModelSummary(
            name=model.name,
            created_at=model.created_at,
            latest_version=catalogue.version_numbers(session, model.name)[0],
            aliases=_aliases(session, model.name),
        )
        for model in models
    ]


def view_model(session: Session, ref: str, caller: Caller) -> ModelView:
    """Describe the version that `ref` names. A bare name means the champion, or else the latest version."""
    name = versions.get_model(session, versions.model_name(ref)).name
    aliases, withdrawn = _aliases(session, name), withdrawals(session, name)
    every = catalogue.versions_of(session, name)
    shown = every[0] if ref == name and versions.CHAMPION not in aliases else versions.resolve(session, ref)
    card = card_shown_to(caller, shown)
    return ModelView(
        **dict(_summarise_version(shown, aliases, withdrawn, caller)),
        **card.model_dump(
            mode="json", include={"target", "labels", "columns", "leaks", "fits", "data", "evidence"}
        ),
        cautions=versions.cautions(shown),
        importance=card.importance,
        effects=card.effects,
        protected=card.protected,
        base_points=card.base_points,
        characteristics=card.characteristics,
        selection=card.selection,
        dropped=card.dropped,
        unconstrained=card.unconstrained,
        data_quality=card.data_quality,
        benchmark=card.benchmark,
        swap_sets=card.benchmark and card.benchmark.swap_sets,
        score_layout=card.score_layout,
        base_rate=card.policy.base_rate,
        grades=card.policy.grades,
        reason_codes=card.policy.reason_codes,
        **card.evidence.approvals(),
        **card.policy.decision_terms(),
        name=name,
        task=card.task,
        link=card.policy.link,
        positive=card.positive,
        versions=[_summarise_version(version, aliases, withdrawn, caller) for version in every],
        rollback_target=rollback_target(session, name),
    )


def _aliases(session: Session, name: str) -> dict[str, int]:
    return {alias: held.version for alias, held in catalogue.aliases_of(session, name).items()}


def _summarise_version(
    version: ModelVersion, aliases: dict[str, int], withdrawn: Collection[int], caller: Caller
) -> VersionSummary:
    card = card_shown_to(caller, version)
    return VersionSummary(
        version=version.version,
        aliases=[alias for alias, number in aliases.items() if number == version.version],
        withdrawn=version.version in withdrawn,
        created_at=version.created_at,
        created_by=version.created_by,
        job_id=version.job_id,
        params=card.params,
        settings=card.settings,
        description=card.description,
        metrics=card.metrics,
        metrics_kind=card.metrics_kind,
        validation=card.validation,
        out_of_time=card.out_of_time,
        adjusted=card.adjusted,
        warnings=card.doubts(),
    )
