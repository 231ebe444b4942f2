"""Sending a job's file and its options to the service."""

import os
import uuid
from collections.abc import Collection
from contextlib import ExitStack
from typing import Any
from urllib.parse import quote

from svmq.client.connection import Connection, route
from svmq.client.job import Job
from svmq.core.data.names import column_key
from svmq.core.records import Json, Record
from svmq.core.specs.jobs import ScoreSpec, kind_name
from svmq.core.specs.score_columns import ScoreLayout
from svmq.interop.options import read_options
from svmq.interop.sources import Data, address_of, open_source
from svmq.store.exchange.local import LocalFile
from svmq.store.exchange.places import destination_at, place_at
from svmq.wire.headers import LOCAL_PATH_HEADER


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
    local, dataset = None if detach else connection.local, None
    with ExitStack() as stack:
        if local is not None:
            local.expect_work(kind_name(kind))
        day = spec.as_of if isinstance(spec, ScoreSpec) else None
        source = None if data is None else stack.enter_context(open_source(data, query, day))
        # A wrong name, or a table that does not fit, is refused before a long upload.
        version = connection.get(route("models", model)) if (model := getattr(spec, "model", None)) else {}
        _check_output(spec, version, ())
        if source is not None:
            params = {"name": source[0], "kind": kind_name(kind), **reading}
            path = local and _local_file(data)
            body = (
                {"headers": {LOCAL_PATH_HEADER: quote(os.fsencode(path))}} if path else {"content": source[1]}
            )
            uploaded = connection.request("POST", route("datasets"), params=params, **body)
            _check_output(spec, version, uploaded["layout"]["columns"])
            dataset = uploaded["id"]
    # Send only the options that the caller set, since the others may be inherited from an earlier version.
    said = spec.model_dump(mode="json", exclude_unset=True) | {"kind": spec.as_json()["kind"]}
    submitted = connection.request(
        "POST",
        route("jobs"),
        json={"dataset": dataset, "spec": said},
        headers={"Idempotency-Key": idempotency_key or uuid.uuid4().hex},
    )
    if local is not None:
        local.serve(submitted["id"])
    job = Job(connection, submitted)
    job.index = getattr(data, "index", None) if hasattr(data, "reset_index") else None
    return job


def _local_file(data: "Data | None") -> str | None:
    place = None if data is None or (address := address_of(data)) is None else place_at(address)
    return place.absolute().address if isinstance(place, LocalFile) and place.size() else None


def _check_output(spec: Record, version: Json, in_file: Collection[str]) -> None:
    """Refuse an output that cannot hold the score columns, including the id column if the input has it."""
    if isinstance(spec, ScoreSpec) and spec.output is not None:
        layout = ScoreLayout.model_validate(version["score_layout"])
        has_own_id = column_key(layout.id_column or "") in map(column_key, in_file)
        destination_at(spec.output).check_fits(spec.score_columns(layout, has_own_id))
