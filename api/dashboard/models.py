"""Models: their versions, their evidence, and changes of champion."""

from typing import Annotated, NamedTuple

from fastapi import APIRouter, Form, Query, Request, Response

from svmq.api.dashboard.drift import movements, psi_by_night
from svmq.api.dashboard.forms import Reason, Ticked
from svmq.api.dashboard.pages import ROWS_PER_PAGE, go_to, render
from svmq.api.http.access import TRAFFIC_SAVED, Admin, Reader, StoreDep
from svmq.api.http.paging import AfterName
from svmq.api.views.base import PathWord
from svmq.api.views.jobs import JobSummary
from svmq.api.views.models import (
    AliasChangeView,
    ModelView,
    VersionSummary,
    page_of_models,
    view_history,
    view_model,
    view_traffic,
)
from svmq.core.model.card import ModelCard
from svmq.core.specs.jobs import Name
from svmq.store.db.database import Session
from svmq.store.ledger import published
from svmq.store.ledger.listings import file_names
from svmq.store.registry import rollback, succession, versions
from svmq.store.registry.traffic import requests_ever

router = APIRouter(prefix="/models")

PLOTTED_RUNS = 90

Version = Annotated[int, Form(ge=1, lt=10**9)]


@router.get("")
def list_models(request: Request, _: Reader, store: StoreDep, after: AfterName = None) -> Response:
    with store.database.read() as session:
        page = page_of_models(session, ROWS_PER_PAGE, after)
        shown = {model.name: view_model(session, model.name) for model in page.items}
    return render(request, "models.html", page=page, shown=shown)


@router.get("/{name}")
def show_model(
    request: Request,
    _: Reader,
    store: StoreDep,
    name: PathWord,
    version: Annotated[int | None, Query(ge=1)] = None,
) -> Response:
    with store.database.read() as session:
        history = view_history(session, name)
        model = view_model(session, f"{name}:{version}" if version else name)
        champion = _with_alias(model, versions.CHAMPION)
        rival = _rival(model, champion) if champion else None
        candidate = rival if champion else model
        objections = _objections(session, f"{name}:{candidate.version}", bool(champion)) if candidate else {}
        warnings = rollback.rollback_warnings(session, name)
        card = ModelCard.model_validate(versions.resolve(session, f"{name}:{model.version}").card)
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
        objections=objections,
        traffic=traffic,
        history=history[::-1],
        rollback_warnings=warnings,
        rollbacks=rollbacks[::-1],
        nights=psi_by_night(runs),
        last_run=runs[0] if runs else None,
        movements=movements(runs[0]) if runs else [],
    )


@router.post("/{name}/promote", dependencies=TRAFFIC_SAVED)
def promote(
    caller: Admin,
    store: StoreDep,
    name: PathWord,
    version: Version,
    alias: Annotated[Name, Form()],
    reason: Reason = "",
    force: Ticked = False,
) -> Response:
    with store.database.write() as session:
        versions.promote(session, f"{name}:{version}", alias, caller.name, reason.strip(), force)
    return go_to(f"/models/{name}", "promoted")


@router.post("/{name}/rollback")
def roll_back(
    caller: Admin, store: StoreDep, name: PathWord, version: Version, reason: Reason = ""
) -> Response:
    """The form names the champion that it showed, or two people pressing it would go back two versions."""
    with store.database.write() as session:
        rollback.roll_back(session, f"{name}:{version}", caller.name, reason)
    return go_to(f"/models/{name}", "rolled-back")


@router.post("/{name}/canary", dependencies=TRAFFIC_SAVED)
def set_canary(
    caller: Admin,
    store: StoreDep,
    name: PathWord,
    version: Version,
    percent: Annotated[float, Form(ge=0, le=100)],
    force: Ticked = False,
) -> Response:
    with store.database.write() as session:
        versions.set_canary(session, f"{name}:{version}", percent / 100, caller.name, force)
    return go_to(f"/models/{name}", "canary")


class Aftermath(NamedTuple):
    """What a version that was rolled back has decided."""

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


def _objections(session: Session, ref: str, has_champion: bool) -> dict[str, list[str]]:
    """For each use that the page offers for a version, what its tick box would overrule."""
    version = versions.resolve(session, ref)
    aliases = [versions.CHAMPION, versions.CHALLENGER, *([versions.FALLBACK] if has_champion else [])]
    found = {alias: versions.objections(session, version, alias) for alias in aliases}
    if has_champion:
        found["canary"] = versions.objections(session, version, versions.CHALLENGER, as_canary=True)
    return found


def _with_alias(model: ModelView, alias: str) -> VersionSummary | None:
    return next((version for version in model.versions if alias in version.aliases), None)


def _rival(model: ModelView, champion: VersionSummary) -> VersionSummary | None:
    """What to set beside the champion: the version on show, else the challenger, else a newer one."""
    newest = next(version for version in model.versions if not version.withdrawn)
    rivals = (model, _with_alias(model, versions.CHALLENGER), newest)
    return next((rival for rival in rivals if rival and rival.version != champion.version), None)
