"""Freeing storage."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from svmq.api.http.access import Admin, StoreDep
from svmq.store.storage.pruning import Pruned, prune

router = APIRouter(tags=["upkeep"])

Days = Annotated[float, Field(ge=0, le=100_000)]


class Retention(BaseModel, extra="forbid"):
    keep_days: Days = Field(30, description="For the files that no decision needs.")
    keep_decisions: Days | None = Field(
        None, description="Days for published scores and their inputs. Null is for ever."
    )
    dry_run: bool = False
    take_over: bool = Field(
        False, description="No other database needs the stored files any more, so forget those that did."
    )


@router.post("/prune")
def prune_files(_: Admin, store: StoreDep, body: Retention) -> Pruned:
    """Remove old files. Models stay, and so does whatever a held or replayable job needs."""
    return prune(store, body.keep_days, body.keep_decisions, body.dry_run, body.take_over)
