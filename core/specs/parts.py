"""Which of the files in a folder or an archive are the parts of its table."""

from collections.abc import Collection
from pathlib import PurePosixPath

from svmq.core.errors import UnreadableError

SUCCESS = "_SUCCESS"


def choose_parts(paths: Collection[str], name: str) -> list[str]:
    """In order. Files that merely lie together, such as train.csv and test.csv, are no table."""
    files = [PurePosixPath(path) for path in sorted(paths)]
    finished = any(file.name == SUCCESS for file in files)
    if not finished and any("_temporary" in file.parts for file in files):
        raise UnreadableError(f"{name} is still being written: it has no {SUCCESS} file yet.")
    parts = [file for file in files if not any(step.startswith(("_", ".")) for step in file.parts)]
    if len(parts) > 1 and not finished and not all(_is_named_as_a_part(file) for file in parts):
        raise UnreadableError(
            f"{name} holds several files that are not the parts of one table; name one file."
        )
    return list(map(str, parts))


def _is_named_as_a_part(file: PurePosixPath) -> bool:
    return file.name.startswith(("part", "data_")) or "=" in file.parent.name or file.name[:1].isdecimal()
