"""The routes that show models. A `ref` is `credit`, `credit@challenger` or `credit:3`."""

from typing import Annotated

from fastapi import APIRouter, Query

from svmq.api.http.access import Reader, StoreDep
from svmq.api.http.paging import AfterName, Limit, Page
from svmq.api.http.paths import PathWord
from svmq.api.views.models import (
    AliasChangeView,
    ModelSummary,
    ModelView,
    TrafficView,
    page_of_models,
    view_history,
    view_model,
    view_traffic,
)

router = APIRouter(prefix="/models", tags=["models"])


@router.get("")
def list_models(
    _: Reader, store: StoreDep, limit: Limit = 100, after: AfterName = None
) -> Page[ModelSummary]:
    """List the models in order of name."""
    with store.database.read() as session:
        return page_of_models(session, limit, after)


@router.get("/{ref}")
def show_model(caller: Reader, store: StoreDep, ref: PathWord) -> ModelView:
    """Show one version with its evidence, and list the model's versions."""
    with store.database.read() as session:
        return view_model(session, ref, caller)


@router.get("/{name}/history")
def show_history(_: Reader, store: StoreDep, name: PathWord) -> list[AliasChangeView]:
    """List every move of an alias, oldest first, with who made it, when and why."""
    with store.database.read() as session:
        return view_history(session, name)


@router.get("/{name}/traffic")
def show_traffic(
    _: Reader, store: StoreDep, name: PathWord, hours: Annotated[int | None, Query(ge=1, le=8760)] = None
) -> TrafficView:
    """Compare the versions' online requests, latency and scores, over the running trial or 24 hours."""
    with store.database.read() as session:
        return view_traffic(session, name, hours)
