"""Sending a job's file and its options to the service."""

import uuid
from contextlib import ExitStack
from typing import Any

from svmq.client.connection import Connection, route
from svmq.client.job import Job
from svmq.client.sources import Data, open_source, pop_read_options
from svmq.core.records import Record


def submit(
    connection: Connection,
    kind: type[Record],
    data: "Data | None",
    detach: bool = False,
    idempotency_key: str | None = None,
    **options: Any,
) -> Job:
    reading, local, dataset = pop_read_options(options), None if detach else connection.local, None
    spec = kind.from_options(**options | _read_policy_files(options))
    with ExitStack() as stack:
        source = None if data is None else stack.enter_context(open_source(data))
        if local is not None:
            local.expect_work()
        if model := getattr(spec, "model", None):
            connection.get(route("models", model))  # A wrong name is refused before a long upload.
        if source is not None:
            params = {"name": source[0], **reading}
            dataset = connection.request("POST", route("datasets"), params=params, content=source[1])["id"]
    # Only what was said is sent, since the rest may be inherited.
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


def _read_policy_files(options: dict[str, Any]) -> dict[str, Any]:
    """Grades and reason codes may be given as data, or else as lists of mappings."""
    found = {}
    for option in ("grades", "reason_codes"):
        if (given := options.get(option)) is not None and not isinstance(given, list | tuple):
            from svmq.store.rows.policy_files import read_policy_file  # Only now is Arrow needed.

            with open_source(given) as (name, pieces):
                found[option] = read_policy_file(option, name, pieces)
    return found
