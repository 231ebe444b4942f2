"""Choosing which files of a folder or an archive are the parts of its table."""

import json
import re
from collections.abc import Callable, Collection, Iterable
from pathlib import PurePosixPath
from typing import TypeAlias
from urllib.parse import unquote

from svmq.core.errors import UnreadableError

SUCCESS = "_SUCCESS"
_DATABRICKS_MARKER = re.compile(r"_(started|committed)_(\w+)")
_DATABRICKS_JOB = re.compile(r"-tid-(\d+)-")
_STREAM_LOG = "_spark_metadata"

# This function gives the bytes of one of the folder's files, by its path.
ReadFile: TypeAlias = Callable[[str], Iterable[bytes]]


def choose_parts(paths: Collection[str], name: str, read: ReadFile) -> list[str]:
    """List the table's part files in order. Refuse unrelated files, such as train.csv beside test.csv."""
    files = [PurePosixPath(path) for path in sorted(paths)]
    finished = any(file.name == SUCCESS for file in files)
    if not finished and any("_temporary" in file.parts for file in files):
        raise UnreadableError(f"{name} is still being written: it has no {SUCCESS} file yet.")
    parts = committed_parts([file for file in files if not is_hidden(file)], files, name, read)
    if len(parts) > 1 and not finished and not all(is_named_as_a_part(file) for file in parts):
        raise several_tables(name)
    return list(map(str, parts))


def several_tables(name: str) -> UnreadableError:
    return UnreadableError(f"{name} holds several files that are not the parts of one table; name one file.")


def is_hidden(file: PurePosixPath) -> bool:
    """Spark skips names that start with a dot or an underscore, except for partitions such as `_day=1`."""
    return file.name.startswith(("_", ".")) or any(
        step.startswith(".") or (step.startswith("_") and "=" not in step) for step in file.parent.parts
    )


def is_named_as_a_part(file: PurePosixPath) -> bool:
    return file.name.startswith(("part", "data_")) or "=" in file.parent.name or file.name[:1].isdecimal()


def databricks_job(part: PurePosixPath) -> str | None:
    """Databricks puts the number of the job that wrote a part into the part's name."""
    return found[1] if (found := _DATABRICKS_JOB.search(part.name)) else None


def committed_parts(
    parts: list[PurePosixPath], files: list[PurePosixPath], name: str, read: ReadFile
) -> list[PurePosixPath]:
    """Leave out the parts that, by the writer's records among `files`, failed or were replaced."""
    for writer, choose in (("Databricks", _by_databricks_markers), ("Spark streaming", _by_stream_log)):
        try:
            kept = choose(parts, files, name, read)
        except (ValueError, KeyError, TypeError) as error:
            raise UnreadableError(
                f"{name} is a {writer} folder whose record of commits is damaged; write it again."
            ) from error
        if parts and not kept:
            raise UnreadableError(
                f"{name} holds no rows that {writer} has committed: its job failed, is still running or was "
                "replaced by a later one."
            )
        parts = kept
    return parts


def _by_databricks_markers(
    parts: list[PurePosixPath], files: list[PurePosixPath], name: str, read: ReadFile
) -> list[PurePosixPath]:
    """A job leaves `_started_N` in each folder that it writes, then `_committed_N`, which lists its changes.

    VACUUM deletes old markers, so the part of a job that has no marker at all is a committed one.
    """
    started, committed = set[tuple[PurePosixPath, str]](), set[tuple[PurePosixPath, str]]()
    added, removed = set[PurePosixPath](), set[PurePosixPath]()
    for file in files:
        if marker := _DATABRICKS_MARKER.fullmatch(file.name):
            (started if marker[1] == "started" else committed).add((file.parent, marker[2]))
            if marker[1] == "committed":
                changes = json.loads(b"".join(read(str(file))))
                added.update(file.parent / each for each in changes["added"])
                removed.update(file.parent / each for each in changes.get("removed", ()))
    marked, pending = started | committed, started - committed
    unfinished, finished_jobs = {folder for folder, _ in pending}, {job for _, job in committed}
    kept = []
    for part in (part for part in parts if part not in removed):
        job = databricks_job(part)
        # A job commits its folders one by one, and may have stopped between two of them.
        in_doubt = (
            (part.parent, job) in pending and job in finished_jobs if job else part.parent in unfinished
        )
        if part in added:
            kept.append(part)
        elif in_doubt:
            raise UnreadableError(
                f"{name} is a Databricks folder with an unfinished job, whose parts cannot be told from the "
                "committed ones; wait for the job, or write the folder again."
            )
        elif (part.parent, job) not in marked:
            kept.append(part)
    return kept


def _by_stream_log(
    parts: list[PurePosixPath], files: list[PurePosixPath], name: str, read: ReadFile
) -> list[PurePosixPath]:
    """Each file of a streaming job's log has a version line, and then a line of JSON for each part."""
    logs = [file for file in files if file.parent.name == _STREAM_LOG and file.stem.isdecimal()]
    entries = (json.loads(line) for log in logs for line in b"".join(read(str(log))).splitlines()[1:])
    # The log has the addresses that the writer saw, but the parts' own names are unique.
    added = {unquote(entry["path"]).rpartition("/")[2] for entry in entries}
    roots = {file.parent.parent for file in files if file.parent.name == _STREAM_LOG}
    return [part for part in parts if part.name in added or not any(map(part.is_relative_to, roots))]
