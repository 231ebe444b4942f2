"""The manifest that is delivered with scores, by which a destination knows whose scores it holds."""

import json
from datetime import datetime

from svmq.core.errors import ConflictError
from svmq.core.records import Json

MANIFEST_ENDING = ".manifest.json"


class SupersededError(ConflictError):
    """The destination already holds a newer job's scores."""

    def __init__(self, address: str, job_id: str, newer_job_id: str) -> None:
        super().__init__(
            f"{address} holds the scores of a newer job, {newer_job_id}, and was left alone: "
            f"write these elsewhere with `svmq jobs download {job_id} -o PATH`."
        )


def write_manifest(manifest: Json, output: Json) -> bytes:
    """Give the bytes of a job's manifest, with the description of the output that it lies beside."""
    return f"{json.dumps(manifest | {'output': output}, indent=2, ensure_ascii=False)}\n".encode()


def refuse_if_newer(address: str, present: Json | None, manifest: Json) -> None:
    """Raise SupersededError if the scores that are there, described by `present`, are a newer job's."""
    if present is None:
        return
    try:
        theirs, ours = (
            [datetime.fromisoformat(run[when]) for when in ("as_of", "submitted_at")]
            for run in (present, manifest)
        )
    except (ValueError, KeyError, TypeError):  # svmq did not write this manifest.
        return
    if theirs > ours:
        raise SupersededError(address, manifest["job"], str(present.get("job")))
