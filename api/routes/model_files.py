"""Exporting and importing models."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from svmq.api.actions import importing
from svmq.api.http.access import StoreDep, Trainer
from svmq.api.http.bodies import read_within
from svmq.api.http.paths import PathWord
from svmq.api.http.uploads import RAW_BODY
from svmq.api.views.base import Sentence
from svmq.core.limits import MAX_MODEL_FILE_BYTES
from svmq.core.specs.exports import Dialect, ExportFormat
from svmq.core.specs.option_types import Name
from svmq.store.exports import table as exports
from svmq.store.registry import versions
from svmq.store.registry.pinned import PinnedModel
from svmq.store.storage import model_files

router = APIRouter(prefix="/models", tags=["models"])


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
    """Export a version as one file. In JSON, its support vectors are customers' rows.

    Additive and linear models can also be exported as SQL or ONNX, and additive ones as a scorecard (`csv`).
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
    return await run_in_threadpool(importing.import_model, store, caller, document, name)
