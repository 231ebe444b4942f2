"""Moving a model's aliases."""

from typing import Annotated, Self

from fastapi import APIRouter
from pydantic import BaseModel, Field, model_validator

from svmq.api.http.access import TRAFFIC_SAVED, Admin, StoreDep
from svmq.api.views.base import PathWord, Sentence, Word
from svmq.api.views.jobs import JobSummary, summarise_jobs
from svmq.api.views.models import (
    AliasChangeView,
)
from svmq.core.records import Finite, Share
from svmq.core.specs.jobs import Name
from svmq.store.ledger import published
from svmq.store.registry import promotion, rollback, versions

router = APIRouter(prefix="/models", tags=["models"])


Force = Annotated[
    bool,
    Field(description="Accept a withdrawn version, an unconverged fit, or columns or labels new to callers."),
]


class Promotion(BaseModel, extra="forbid"):
    alias: Name = versions.CHAMPION
    reason: Sentence = ""
    force: Force = False
    evaluation: Word | None = Field(
        None, description="A job that evaluated this version against the champion."
    )
    min_gain: Finite = Field(0.0, description="The AUC that it must have gained in that evaluation.")
    max_shift: Share = Field(0.05, description="How far it may have moved the approval rate there.")

    @model_validator(mode="after")
    def _check_gate(self) -> Self:
        if {"min_gain", "max_shift"} & self.model_fields_set and self.evaluation is None:
            raise ValueError("A gate's limits need an evaluation: give a labelled file with --gate")
        return self


class Canary(BaseModel, extra="forbid"):
    share: Share
    force: Force = False


class Rollback(BaseModel, extra="forbid"):
    reason: Sentence = ""


class RolledBack(AliasChangeView):
    runs: list[JobSummary] = Field(description="The runs that published the withdrawn version's scores.")
    pending: list[JobSummary] = Field(description="Its runs that have published nothing, and will be held.")
    warnings: list[str] = Field(description="Callers and schedules that need seeing to now.")


@router.post("/{ref}/promote", dependencies=TRAFFIC_SAVED)
def promote(caller: Admin, store: StoreDep, ref: PathWord, body: Promotion) -> AliasChangeView:
    """Point an alias at a version."""
    with store.database.write() as session:
        finding = (
            promotion.pass_gate(session, ref, body.evaluation, body.min_gain, body.max_shift)
            if body.evaluation
            else ""
        )
        reason = f"{body.reason} {finding}".strip()
        return AliasChangeView.model_validate(
            versions.promote(session, ref, body.alias, caller.name, reason, body.force)
        )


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
def set_canary(caller: Admin, store: StoreDep, ref: PathWord, body: Canary) -> AliasChangeView:
    """Make a version the challenger, and send it a share of online requests. A share of 0 ends that."""
    with store.database.write() as session:
        return AliasChangeView.model_validate(
            versions.set_canary(session, ref, body.share, caller.name, body.force)
        )
