"""Submitting a job together with its file, so that its tasks start while the file is still arriving."""

import asyncio
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated
from urllib.parse import unquote_to_bytes

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import TypeAdapter, ValidationError

from svmq.api.actions.jobs import submit_job_with_file
from svmq.api.http.access import Scorer, StoreDep
from svmq.api.http.uploads import RAW_BODY, IdempotencyKey, NamedFile, blocks_of_body, read_whole
from svmq.api.views.job_answers import JobView
from svmq.api.views.jobs import view_job
from svmq.core.errors import UsageError
from svmq.core.records import describe_invalid
from svmq.store.exchange.local import LocalFile
from svmq.store.exchange.received import Incoming, steady_blocks
from svmq.store.formats.footers import MOST_FOOTER_BYTES
from svmq.store.formats.streams import Peekable
from svmq.store.storage.datasets import copying
from svmq.wire.headers import FOOTER_HEADER, LOCAL_PATH_HEADER, SPEC_HEADER, WORKER_HEADER
from svmq.worker.kinds.table import JobSpec
from svmq.worker.submission import Upload

router = APIRouter(prefix="/jobs", tags=["jobs"])

# Uploads have threads of their own, so that slow ones never hold up other requests. Each holds a few pieces.
_RECEIVERS = ThreadPoolExecutor(16)
_SPECS: TypeAdapter[JobSpec] = TypeAdapter(JobSpec)


@router.post("/upload", status_code=202, openapi_extra=RAW_BODY)
async def submit_job_with_its_file(
    caller: Scorer,
    store: StoreDep,
    request: Request,
    response: Response,
    file: Annotated[NamedFile, Query()],
    spec: Annotated[str, Header(alias=SPEC_HEADER, description="The job's spec, as JSON.")],
    footer_bytes: Annotated[
        int,
        Header(
            alias=FOOTER_HEADER,
            ge=0,
            le=MOST_FOOTER_BYTES,
            description="The body begins with a copy of so many last bytes of a Parquet file: its footer.",
        ),
    ] = 0,
    idempotency_key: IdempotencyKey = None,
) -> JobView:
    """Queue a job, with its file as the body of the request. Workers read a large file as it arrives."""
    try:
        asked = _SPECS.validate_json(spec)
    except ValidationError as error:
        raise UsageError(
            f"The header {SPEC_HEADER} is no job's spec. {describe_invalid(error.errors()[0])}"
        ) from error
    own = request.headers if caller.local else dict[str, str]()

    def receive() -> JobView:
        blocks: Iterable[bytes]
        if path := own.get(LOCAL_PATH_HEADER):
            origin = LocalFile(os.fsdecode(unquote_to_bytes(path)))
            footer, blocks = origin.parquet_footer(), steady_blocks(origin)
        else:
            body = Peekable(body_blocks)
            footer, blocks = body.take(footer_bytes), body
        with copying(store, file.name) as copy:
            incoming = Incoming(blocks, copy, footer)
            upload = Upload(incoming, file.reading, partial(read_whole, caller), own.get(WORKER_HEADER))
            job_id = submit_job_with_file(store, caller, asked, upload, idempotency_key)
        with store.database.read() as session:
            return view_job(session, job_id, caller)

    body_blocks = blocks_of_body(request, store, caller)
    job = await asyncio.wrap_future(_RECEIVERS.submit(receive))
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job
