"""Looking at models. A `ref` is `credit`, `credit@challenger` or `credit:3`."""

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
    """By name."""
    with store.database.read() as session:
        return page_of_models(session, limit, after)


@router.get("/{ref}")
def show_model(caller: Reader, store: StoreDep, ref: PathWord) -> ModelView:
    """One version with its evidence, and a list of the model's versions."""
    with store.database.read() as session:
        return view_model(session, ref, caller)


@router.get("/{name}/history")
def show_history(_: Reader, store: StoreDep, name: PathWord) -> list[AliasChangeView]:
    """Every move of an alias: who, when and why. Oldest first."""
    with store.database.read() as session:
        return view_history(session, name)


@router.get("/{name}/traffic")
def show_traffic(
    _: Reader, store: StoreDep, name: PathWord, hours: Annotated[int | None, Query(ge=1, le=8760)] = None
) -> TrafficView:
    """Each version's online requests, latency and scores, side by side, over a trial or 24 hours."""
    with store.database.read() as session:
        return view_traffic(session, name, hours)
