"""Sending a job's file and its options to the service."""

import json
import os
import uuid
from collections.abc import Collection
from contextlib import ExitStack
from itertools import chain
from typing import Any
from urllib.parse import quote

from svmq.client.connection import Connection, route
from svmq.client.job import Job
from svmq.core.data.names import column_key
from svmq.core.records import Json, Record
from svmq.core.specs.jobs import ScoreSpec, kind_name
from svmq.core.specs.score_columns import ScoreLayout
from svmq.interop.options import read_options
from svmq.interop.sources import Data, OpenSource, address_of, open_source
from svmq.store.exchange.local import LocalFile
from svmq.store.exchange.places import destination_at, place_at
from svmq.wire.headers import FOOTER_HEADER, LOCAL_PATH_HEADER, SPEC_HEADER, WORKER_HEADER

# Proxies refuse long headers, so a longer spec is sent after its file.
_MOST_HEADER_BYTES = 7_000


def submit(
    connection: Connection,
    kind: type[Record],
    data: "Data | None",
    detach: bool = False,
    idempotency_key: str | None = None,
    query: str | None = None,
    **options: Any,
) -> Job:
    spec, reading = read_options(kind, options)
    local = None if detach else connection.local
    # Send only the options that the caller set, since the others may be inherited from an earlier version.
    said = spec.model_dump(mode="json", exclude_unset=True) | {"kind": spec.as_json()["kind"]}
    headers = {"Idempotency-Key": idempotency_key or uuid.uuid4().hex}
    with ExitStack() as stack:
        if local is not None:
            local.expect_work(kind_name(kind))
        day = spec.as_of if isinstance(spec, ScoreSpec) else None
        source = None if data is None else stack.enter_context(open_source(data, query, day))
        # A wrong name, or a table that does not fit, is refused before a long upload.
        version = connection.get(route("models", model)) if (model := getattr(spec, "model", None)) else {}
        _check_output(spec, version, ())
        if (
            source is not None
            and _is_large(connection, source)
            and len(json.dumps(said)) < _MOST_HEADER_BYTES
        ):
            headers[SPEC_HEADER] = json.dumps(said)
            if local is not None and local.worker_name:
                headers[WORKER_HEADER] = local.worker_name
            submitted = _submit_with_file(
                connection, source, _local_path(data) if local else None, reading, headers
            )
        else:
            dataset = None
            if source is not None:
                params = {"name": source.name, "kind": kind_name(kind), **reading}
                uploaded = connection.request(
                    "POST", route("datasets"), params=params, content=iter(source.blocks)
                )
                _check_output(spec, version, uploaded["layout"]["columns"])
                dataset = uploaded["id"]
            body = {"dataset": dataset, "spec": said}
            submitted = connection.request("POST", route("jobs"), json=body, headers=headers)
    if local is not None:
        local.serve(submitted["id"])
    job = Job(connection, submitted)
    job.index = getattr(data, "index", None) if hasattr(data, "reset_index") else None
    return job


def _is_large(connection: Connection, source: OpenSource) -> bool:
    most = connection.settings.piece_bytes
    return len(source.blocks.peek(most + 1)) > most


def _submit_with_file(
    connection: Connection, source: OpenSource, path: str | None, reading: Json, headers: dict[str, str]
) -> Json:
    """Send the job with its file, so that workers read it as it arrives. A local API opens `path` itself."""
    if path:
        headers, body = headers | {LOCAL_PATH_HEADER: quote(os.fsencode(path))}, None
    else:
        headers, body = (
            headers | {FOOTER_HEADER: str(len(source.footer))},
            chain([source.footer], source.blocks),
        )
    params = {"name": source.name, **reading}
    return dict(
        connection.request("POST", route("jobs", "upload"), params=params, headers=headers, content=body)
    )


def _local_path(data: "Data | None") -> str | None:
    """Give the path of a file or folder that can be opened a second time, as a pipe cannot."""
    place = None if data is None or (address := address_of(data)) is None else place_at(address)
    is_stored = isinstance(place, LocalFile) and (place.size() or place.path.is_dir())
    return place.absolute().address if place and is_stored else None


def _check_output(spec: Record, version: Json, in_file: Collection[str]) -> None:
    """Refuse an output that cannot hold the score columns, including the id column if the input has it."""
    if isinstance(spec, ScoreSpec) and spec.output is not None:
        layout = ScoreLayout.model_validate(version["score_layout"])
        has_own_id = column_key(layout.id_column or "") in map(column_key, in_file)
        destination_at(spec.output).check_fits(spec.score_columns(layout, has_own_id))
