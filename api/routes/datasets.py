"""Data sets: the files that jobs read."""

import math
import os
from typing import Annotated
from urllib.parse import unquote_to_bytes

from fastapi import APIRouter, Query, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from svmq.api.http.access import Scorer, StoreDep
from svmq.api.http.bodies import stream_within
from svmq.api.http.paging import AfterName, Limit, Page, page_of
from svmq.api.http.paths import PathWord
from svmq.api.http.uploads import RAW_BODY, receive_dataset
from svmq.api.views.datasets import DatasetView
from svmq.core.specs.reading import ReadOptions
from svmq.store.exchange.local import InPlace, LocalFile
from svmq.store.storage import datasets
from svmq.wire.headers import LOCAL_PATH_HEADER
from svmq.worker.kinds.table import KindName, kind_named

router = APIRouter(prefix="/datasets", tags=["datasets"])


class Upload(ReadOptions):
    name: str = Field("upload", max_length=255, pattern=r"^[^\x00]+$", description="The file's name.")
    kind: KindName | None = Field(
        None, description="The job that it is for, so that reading stops at its limit."
    )


@router.post("", status_code=201, openapi_extra=RAW_BODY)
async def upload_dataset(
    caller: Scorer, store: StoreDep, request: Request, upload: Annotated[Upload, Query()]
) -> DatasetView:
    """Send a file as the body of the request. It is streamed, hashed and checked."""
    limit = kind_named(upload.kind).limit if upload.kind else None
    if caller.local and (path := request.headers.get(LOCAL_PATH_HEADER)):
        snapshot = InPlace(LocalFile(os.fsdecode(unquote_to_bytes(path))))
        dataset = await run_in_threadpool(datasets.add_dataset, store, snapshot, upload, caller.name, limit)
    else:
        pieces = stream_within(request, math.inf if caller.local else store.settings.max_upload_mb * 1e6)
        dataset = await receive_dataset(store, pieces, upload.name, upload, caller, limit)
    return DatasetView.model_validate(dataset)


@router.get("")
def list_datasets(
    caller: Scorer, store: StoreDep, limit: Limit = 50, after: AfterName = None
) -> Page[DatasetView]:
    """List the data sets, newest first. A key below the train role sees only its own."""
    with store.database.read() as session:
        return page_of(datasets.list_datasets(session, caller, limit, after), DatasetView.of_all)


@router.get("/{dataset_id}")
def show_dataset(caller: Scorer, store: StoreDep, dataset_id: PathWord) -> DatasetView:
    """Show a data set's columns, size and hash."""
    with store.database.read() as session:
        return DatasetView.model_validate(datasets.get_usable_dataset(session, dataset_id, caller))
