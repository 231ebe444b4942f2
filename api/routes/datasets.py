"""Data sets: the files that jobs read."""

import math
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import Field

from svmq.api.http.access import Scorer, StoreDep
from svmq.api.http.bodies import stream_within
from svmq.api.http.paging import AfterName, Limit, Page, page_of
from svmq.api.http.uploads import RAW_BODY, receive_dataset
from svmq.api.views.base import PathWord
from svmq.api.views.datasets import DatasetView
from svmq.core.specs.reading import ReadOptions
from svmq.store.storage import datasets

router = APIRouter(prefix="/datasets", tags=["datasets"])


class Upload(ReadOptions):
    name: str = Field("upload", max_length=255, pattern=r"^[^\x00]+$", description="The file's name.")


@router.post("", status_code=201, openapi_extra=RAW_BODY)
async def upload_dataset(
    caller: Scorer, store: StoreDep, request: Request, upload: Annotated[Upload, Query()]
) -> DatasetView:
    """Send a file as the body of the request. It is streamed, hashed and checked."""
    pieces = stream_within(request, math.inf if caller.local else store.settings.max_upload_mb * 1e6)
    return DatasetView.model_validate(await receive_dataset(store, pieces, upload.name, upload, caller))


@router.get("")
def list_datasets(
    caller: Scorer, store: StoreDep, limit: Limit = 50, after: AfterName = None
) -> Page[DatasetView]:
    """Newest first. A key below the train role sees only its own."""
    with store.database.read() as session:
        return page_of(datasets.list_datasets(session, caller, limit, after), DatasetView.of_all)


@router.get("/{dataset_id}")
def show_dataset(caller: Scorer, store: StoreDep, dataset_id: PathWord) -> DatasetView:
    """A data set's columns, size and hash."""
    with store.database.read() as session:
        return DatasetView.model_validate(datasets.get_usable_dataset(session, dataset_id, caller))
