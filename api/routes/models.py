"""Moving a model's aliases."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from svmq.api import actions
from svmq.api.http.access import TRAFFIC_SAVED, Admin, StoreDep
from svmq.api.views.base import PathWord, Sentence
from svmq.api.views.jobs import JobSummary, summarise_jobs
from svmq.api.views.models import AliasChangeView
from svmq.api.views.promotions import AliasMoved, Canary, Promotion
from svmq.store.ledger import published
from svmq.store.registry import rollback

router = APIRouter(prefix="/models", tags=["models"])


class Rollback(BaseModel, extra="forbid"):
    reason: Sentence = ""


class RolledBack(AliasChangeView):
    runs: list[JobSummary] = Field(description="The runs that published the withdrawn version's scores.")
    pending: list[JobSummary] = Field(description="Its runs that have published nothing, and will be held.")
    warnings: list[str] = Field(description="Callers and schedules that need seeing to now.")


@router.post("/{ref}/promote", dependencies=TRAFFIC_SAVED)
def promote(caller: Admin, store: StoreDep, ref: PathWord, body: Promotion) -> AliasMoved:
    """Point an alias at a version."""
    return actions.promote(store, caller, ref, body)


@router.post("/{ref}/rollback", dependencies=TRAFFIC_SAVED)
def roll_back(caller: Admin, store: StoreDep, ref: PathWord, body: Rollback) -> RolledBack:
    """Withdraw the champion, which loses every alias, and restore the one before it.

    Given as `credit:3`, only if that version is still the champion.
    """
    with store.database.write() as session:
        change, warnings = rollback.roll_back(session, ref, caller.name, body.reason)
        withdrawn = (change.model, change.previous_version)
        return RolledBack(
            **dict(AliasChangeView.model_validate(change)),
            runs=summarise_jobs(session, published.runs_published_by(session, *withdrawn)),
            pending=summarise_jobs(session, published.runs_pending_with(session, *withdrawn)),
            warnings=warnings,
        )


@router.post("/{ref}/canary", dependencies=TRAFFIC_SAVED)
def set_canary(caller: Admin, store: StoreDep, ref: PathWord, body: Canary) -> AliasMoved:
    """Make a version the challenger, and send it a share of online requests.

    A share of 0 only ends the running trial, whichever version is on it.
    """
    return actions.set_canary(store, caller, ref, body)
