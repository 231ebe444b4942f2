"""The pages that list the models, and show one model's versions, evidence and history."""

from typing import Annotated, NamedTuple

from fastapi import APIRouter, Query, Request, Response

from svmq.api.dashboard.comparison import compare
from svmq.api.dashboard.drift import movements, psi_by_night
from svmq.api.dashboard.pages import ROWS_PER_PAGE, render
from svmq.api.http.access import Reader, StoreDep
from svmq.api.http.paging import AfterName
from svmq.api.http.paths import PathWord
from svmq.api.views.job_answers import JobSummary
from svmq.api.views.models import (
    AliasChangeView,
    ModelView,
    VersionSummary,
    page_of_models,
    view_history,
    view_model,
    view_traffic,
)
from svmq.api.views.privacy import card_shown_to
from svmq.store.db.database import Session
from svmq.store.db.tables import ModelVersion
from svmq.store.ledger import published
from svmq.store.ledger.listings import file_names
from svmq.store.registry import succession, versions
from svmq.store.registry.objections import objections, rollback_warnings
from svmq.store.registry.traffic import requests_ever
from svmq.store.storage.datasets import list_datasets

router = APIRouter(prefix="/models")

PLOTTED_RUNS = 90
OFFERED_FILES = 8


@router.get("")
def list_models(request: Request, caller: Reader, store: StoreDep, after: AfterName = None) -> Response:
    with store.database.read() as session:
        page = page_of_models(session, ROWS_PER_PAGE, after)
        shown = {model.name: view_model(session, model.name, caller) for model in page.items}
    return render(request, "models.html", page=page, shown=shown)


@router.get("/{name}")
def show_model(
    request: Request,
    caller: Reader,
    store: StoreDep,
    name: PathWord,
    version: Annotated[int | None, Query(ge=1)] = None,
) -> Response:
    with store.database.read() as session:
        history = view_history(session, name)
        model = view_model(session, f"{name}:{version}" if version else name, caller)
        champion = _with_alias(model, versions.CHAMPION)
        rival = _rival(model, champion) if champion else None
        candidate = rival if champion else model
        offered = candidate and versions.resolve(session, f"{name}:{candidate.version}")
        against = _objections(session, offered, bool(champion)) if offered else {}
        comparison = (
            compare(versions.resolve(session, name), offered, caller) if champion and offered else None
        )
        files = list_datasets(session, caller, OFFERED_FILES).rows if comparison else []
        warnings = rollback_warnings(session, name)
        card = card_shown_to(caller, versions.resolve(session, f"{name}:{model.version}"))
        assessment = card.assessment(name, model.version)
        traffic = view_traffic(session, name)
        runs = published.watched_runs(session, name, PLOTTED_RUNS)
        rollbacks = [
            _aftermath(session, change) for change in history if change.action == succession.ROLLBACK
        ]
    return render(
        request,
        "model.html",
        model=model,
        assessment=assessment,
        champion=champion,
        rival=rival,
        objections=against,
        comparison=comparison,
        cautions=versions.cautions(offered) if offered else [],
        recent_files=[(file.id, f"{file.name} ({file.rows:,} rows)") for file in files],
        most_mb=store.settings.max_upload_mb,
        traffic=traffic,
        history=history[::-1],
        rollback_warnings=warnings,
        rollbacks=rollbacks[::-1],
        nights=psi_by_night(runs),
        last_run=runs[0] if runs else None,
        movements=movements(runs[0]) if runs else [],
    )


class Aftermath(NamedTuple):
    """A rollback, with the runs and online requests that the withdrawn version had answered."""

    change: AliasChangeView
    runs: list[JobSummary]
    files: dict[str, str]
    requests: int


def _aftermath(session: Session, change: AliasChangeView) -> Aftermath:
    runs = published.runs_published_by(session, change.model, change.previous_version)
    return Aftermath(
        change,
        JobSummary.of_all(runs[::-1]),
        file_names(session, [run.id for run in runs]),
        requests_ever(session, change.model, change.previous_version or 0),
    )


def _objections(session: Session, version: ModelVersion, has_champion: bool) -> dict[str, list[str]]:
    """Map each alias on offer, and "canary", to the objections that its `force` checkbox would override."""
    aliases = [versions.CHAMPION, versions.CHALLENGER, *([versions.FALLBACK] if has_champion else [])]
    found = {alias: objections(session, version, alias) for alias in aliases}
    if has_champion:
        found["canary"] = objections(session, version, versions.CHALLENGER, as_canary=True)
    return found


def _with_alias(model: ModelView, alias: str) -> VersionSummary | None:
    return next((version for version in model.versions if alias in version.aliases), None)


def _rival(model: ModelView, champion: VersionSummary) -> VersionSummary | None:
    """Choose what to compare with the champion: the version shown, else the challenger, else the newest."""
    newest = next(version for version in model.versions if not version.withdrawn)
    rivals = (model, _with_alias(model, versions.CHALLENGER), newest)
    return next((rival for rival in rivals if rival and rival.version != champion.version), None)
