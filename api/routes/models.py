"""The model registry. A `ref` is `credit`, `credit@challenger` or `credit:3`."""

from typing import Annotated, Self

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field, model_validator
from starlette.concurrency import run_in_threadpool

from svmq.api.http.access import TRAFFIC_SAVED, Admin, Reader, StoreDep, Trainer
from svmq.api.http.bodies import read_within
from svmq.api.http.paging import AfterName, Limit, Page
from svmq.api.http.uploads import RAW_BODY
from svmq.api.views.base import PathWord, Sentence, Word
from svmq.api.views.jobs import JobSummary, summarise_jobs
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
from svmq.core.limits import MAX_MODEL_FILE_BYTES
from svmq.core.records import Finite, Share
from svmq.core.specs.exports import Dialect, ExportFormat
from svmq.core.specs.jobs import Name
from svmq.store.exports import table as exports
from svmq.store.ledger import published
from svmq.store.registry import promotion, rollback, versions
from svmq.store.registry.pinned import PinnedModel
from svmq.store.storage import model_files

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


@router.get("")
def list_models(
    _: Reader, store: StoreDep, limit: Limit = 100, after: AfterName = None
) -> Page[ModelSummary]:
    """By name."""
    with store.database.read() as session:
        return page_of_models(session, limit, after)


@router.get("/{ref}")
def show_model(_: Reader, store: StoreDep, ref: PathWord) -> ModelView:
    """One version with its evidence, and a list of the model's versions."""
    with store.database.read() as session:
        return view_model(session, ref)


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


@router.get("/{name}/history")
def show_history(_: Reader, store: StoreDep, name: PathWord) -> list[AliasChangeView]:
    """Every move of an alias: who, when and why. Oldest first."""
    with store.database.read() as session:
        return view_history(session, name)


@router.get(
    "/{ref}/export",
    response_class=Response,
    responses={200: {"content": {kind: {} for kind in exports.MEDIA_TYPES.values()}}},
)
def export_model(
    _: Trainer,
    store: StoreDep,
    ref: PathWord,
    format: ExportFormat = "json",
    source: Annotated[
        Sentence | None, Query(alias="from", description="The table that the SQL reads.")
    ] = None,
    dialect: Dialect | None = None,
) -> Response:
    """The version as one file. In JSON, its support vectors are customers' rows.

    Additive and linear models can also be had as SQL or ONNX, and additive ones as a scorecard (`csv`).
    """
    with store.database.read() as session:
        pinned = PinnedModel.resolve(session, ref)
    model = model_files.read_model(store.files, pinned.file)
    headers = {"Content-Disposition": f'attachment; filename="{pinned.name}-{pinned.version}.{format}"'}
    content = exports.export(model, pinned, format, source, dialect)
    return Response(content, media_type=exports.MEDIA_TYPES[format], headers=headers)


@router.post("", status_code=201, openapi_extra=RAW_BODY)
async def import_model(
    caller: Trainer, store: StoreDep, request: Request, name: Name | None = None
) -> versions.Registered:
    """Register an exported file as a new version, under `name` or else the name that it was exported with."""
    document = await read_within(request, MAX_MODEL_FILE_BYTES)

    def register() -> versions.Registered:
        model, exported_as = model_files.import_model(document)
        store.mark_storage()
        version = versions.NewVersion(
            name or exported_as, model.card, model_files.save_model(store.files, model)
        )
        with store.database.write() as session:
            return versions.register_version(session, version, caller.name, None)

    return await run_in_threadpool(register)


@router.post("/{ref}/canary")
def set_canary(caller: Admin, store: StoreDep, ref: PathWord, body: Canary) -> AliasChangeView:
    """Make a version the challenger, and send it a share of online requests. A share of 0 ends that."""
    with store.database.write() as session:
        return AliasChangeView.model_validate(
            versions.set_canary(session, ref, body.share, caller.name, body.force)
        )


@router.get("/{name}/traffic")
def show_traffic(
    _: Reader, store: StoreDep, name: PathWord, hours: Annotated[int, Query(ge=1, le=8760)] = 24
) -> TrafficView:
    """Each version's online requests, latency and scores, side by side."""
    with store.database.read() as session:
        return view_traffic(session, name, hours)
