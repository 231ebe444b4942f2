"""Data sets: the files that jobs read."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from svmq.api.http.access import Scorer, StoreDep
from svmq.api.http.paging import AfterName, Limit, Page, page_of
from svmq.api.http.paths import PathWord
from svmq.api.http.uploads import RAW_BODY, NamedFile, body_of, read_whole
from svmq.api.views.datasets import DatasetView
from svmq.store.storage import datasets
from svmq.worker.kinds.table import KindName, kind_named

router = APIRouter(prefix="/datasets", tags=["datasets"])


class Upload(NamedFile):
    kind: KindName | None = Field(
        None, description="The job that it is for, so that reading stops at its limit."
    )


@router.post("", status_code=201, openapi_extra=RAW_BODY)
async def upload_dataset(
    caller: Scorer, store: StoreDep, request: Request, upload: Annotated[Upload, Query()]
) -> DatasetView:
    """Send a file as the body of the request. It is streamed, hashed and checked."""
    limit = kind_named(upload.kind).limit if upload.kind else None
    with datasets.copying(store, upload.name) as copy:
        async for piece in body_of(request, store, caller):
            copy.write(piece)
        dataset = await run_in_threadpool(read_whole, caller, store, copy.whole(), upload.reading, limit)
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
