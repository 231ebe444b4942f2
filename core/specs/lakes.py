"""Recognising the table formats of data lakes, whose folders also hold rows that no longer count."""

import re
from collections.abc import Callable, Collection, Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from svmq.core.errors import UnreadableError
from svmq.core.specs.parts import is_hidden, is_named_as_a_part, several_tables

_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


class LakeFormat(NamedTuple):
    """How to recognise one table format, such as Delta or Iceberg.

    A table has a folder named `log`, with a file whose name matches `log_file`. `own_folders` matches the
    top-level folders that hold the table's files.
    """

    title: str
    log: str
    log_file: str
    own_folders: str

    def is_log_file(self, path: PurePosixPath) -> bool:
        return path.parent.name == self.log and bool(re.fullmatch(self.log_file, path.name))


DELTA = LakeFormat("a Delta table", "_delta_log", r"\d{20}\..+", r".+=.*|_delta_log|_change_data|\w\w")
# A table may keep logs in several formats, so the order matters. Hudi comes first, because any other log in a
# Hudi table is only a copy.
LAKE_FORMATS = (
    LakeFormat("an Apache Hudi table", ".hoodie", r".+", r".*"),
    DELTA,
    LakeFormat(
        "an Apache Iceberg table",
        "metadata",
        rf"(v\d+|\d+-[\w-]+)(\.gz)?\.metadata\.json(\.gz)?|(snap-.+|{_UUID}-m\d+)\.avro",
        r"data|metadata",
    ),
)


def delta_root(paths: Collection[str], name: str) -> PurePosixPath | None:
    """Find the folder of the one Delta table that these files make up. Other formats are refused by name."""
    files = [PurePosixPath(path) for path in paths]
    for lake in LAKE_FORMATS:
        roots = {file.parent.parent for file in files if lake.is_log_file(file)}
        if not (roots := {root for root in roots if not is_hidden(root / "part")}):
            continue
        if lake is not DELTA:
            raise _unsupported(f"{name} {'is' if PurePosixPath() in roots else 'holds'} {lake.title}")
        root = min(roots)
        if len(roots) > 1:
            raise UnreadableError(f"{name} holds several Delta tables; name the folder of one.")
        if not all(file.is_relative_to(root) or is_hidden(file) for file in files):
            raise several_tables(name)
        return root
    return None


def may_belong_to_a_table(file: PurePosixPath) -> bool:
    """Return whether a file is named like a lake table's. If not, there is no need to look for a log."""
    generated = is_named_as_a_part(file) or re.search(_UUID, file.name)
    return bool(generated and file.suffix == ".parquet") or any(
        lake.is_log_file(file) for lake in LAKE_FORMATS
    )


def refuse_inside_a_table(
    path: PurePosixPath, is_file: bool, names_in: Callable[[PurePosixPath], Iterable[str]]
) -> None:
    """Refuse a partition or a file of a table, since only the table's log says which of its rows count."""
    for root in (parent for parent in path.parents if parent.name):
        step = path.relative_to(root).parts[0]
        for lake in LAKE_FORMATS:
            is_own = re.fullmatch(lake.own_folders, step) or (is_file and root == path.parent)
            if not is_own or not any(re.fullmatch(lake.log_file, each) for each in names_in(root / lake.log)):
                continue
            inside = f"{path.name} lies inside {root.name}, {lake.title}"
            if lake is not DELTA:
                raise _unsupported(inside)
            raise UnreadableError(f"{inside}, and may hold old rows; name the table's own folder.")


def _unsupported(what: str) -> UnreadableError:
    return UnreadableError(f"{what}, which svmq cannot read; export its rows to Parquet or CSV.")
