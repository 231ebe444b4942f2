"""Where a job keeps its scores in its output's format. That copy only saves time, and can be made again."""

from contextlib import suppress

from svmq.core.errors import UnreachableError
from svmq.store.formats.threads import in_threads
from svmq.store.storage.files import Files, job_folder

_REMOVALS_AT_ONCE = 8


def encoded_folder(job_id: str) -> str:
    return f"{job_folder(job_id)}/encoded"


def drop_encoded(files: Files, job_id: str) -> None:
    """Remove the encoded copy of scores that were delivered. If that fails, pruning removes it later."""
    with suppress(UnreachableError):
        for _ in in_threads(files.remove, files.sizes(encoded_folder(job_id)), _REMOVALS_AT_ONCE):
            pass
        files.drop_empty_folders(encoded_folder(job_id))
