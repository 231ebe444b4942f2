"""Reading a zip archive of one file, or of the parts of one table. A folder arrives as such an archive."""

import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import pyarrow as pa

from svmq.core.errors import UnreadableError
from svmq.store.formats.buffers import scalar
from svmq.store.formats.cells.typed import RecordColumns
from svmq.store.formats.folders import read_parts
from svmq.store.formats.readers.source import Description, Rows, Source, check_column_count
from svmq.store.formats.streams import copied

# An archive may unpack to `_FREE_BYTES`, or else to `_MOST_TIMES` its size. Real tables reach about 10.
_FREE_BYTES, _MOST_TIMES = 1_000_000_000, 100
_WORKBOOK_MEMBERS = ("[Content_Types].xml", "xl/", "mimetype")
_PIECE_BYTES = 1 << 20
_NO_PARTITION_VALUE = "__HIVE_DEFAULT_PARTITION__"

Opener = Callable[[Path, str], Source]


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        if file.read(4) != b"PK\3\4":
            return False
    try:
        with zipfile.ZipFile(path) as archive:
            return not any(member.startswith(_WORKBOOK_MEMBERS) for member in archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError):
        return False


def open_archive(path: Path, name: str, open_part: Opener) -> Source:
    """Open an archive as one table. Its parts are unpacked one at a time."""

    def rows() -> Generator[Rows, None, None]:
        empty = True
        for part, blocks in parts_of(path, name):
            with copied(blocks) as copy:
                if copy.stat().st_size:
                    empty, source = False, open_part(copy, f"{name}/{part}")
                    with closing(source.rows):
                        yield from join_part(whole, source, source.rows, part, f"{name}/{part}")
        if empty:
            raise UnreadableError(f"{name} is empty.")

    whole = Source([], rows())
    return whole


def parts_of(path: Path, name: str) -> Iterator[tuple[str, Iterable[bytes]]]:
    """Yield the path and the bytes of each part of the archive's table."""
    with zipfile.ZipFile(path) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist() if not member.is_dir()}
        if sum(sizes.values()) > max(_FREE_BYTES, _MOST_TIMES * path.stat().st_size):
            raise UnreadableError(f"{name} unpacks to over {_MOST_TIMES} times its size, which is the limit.")
        yield from read_parts(sizes, name, partial(_unpacked, archive, name))


def join_part(
    whole: Description, part: Description, rows: Iterable[Rows], path: str, name: str
) -> Iterator[Rows]:
    """Yield the `rows` of the part at `path` with the whole table's columns.

    Only JSON Lines parts may differ in those.
    """
    first, places = not whole.columns, list[int]()
    if first:
        whole.format, whole.favours_point = part.format, part.favours_point
        whole.index_columns, whole.category_columns = part.index_columns, part.category_columns
    constants = {key: text for key, text in _partition_values(path).items() if key not in part.columns}
    for cells, faults in rows:
        length, names = len(cells[0]), [*constants, *part.columns[: len(cells)]]
        if len(names) != len(places):
            places = _places(whole, names, name, may_differ=first or whole.format == part.format == "jsonl")
        columns = [pa.nulls(length)] * len(whole.columns)
        filler = [pa.repeat(scalar(text), length) for text in constants.values()]
        for place, column in zip(places, [*filler, *cells], strict=True):
            columns[place] = column
        yield Rows(columns, faults)
    whole.typed_columns |= {
        place for at, place in enumerate(places, -len(constants)) if at in part.typed_columns
    }
    whole.notes += [note for note in part.notes if note not in whole.notes]
    whole.sparse_width = max(whole.sparse_width, part.sparse_width)
    whole.last_line_ended = part.last_line_ended


def _places(whole: Description, names: list[str], name: str, may_differ: bool) -> list[int]:
    keys = RecordColumns()
    keys.add(whole.columns)
    places = keys.add(names)
    if not may_differ and not len(names) == len(keys.names) == len(whole.columns):
        raise UnreadableError(f"{name} has other columns than the parts before it.")
    check_column_count(len(keys.names), name)
    whole.columns = keys.names
    return places


def _partition_values(part: str) -> dict[str, str]:
    """Read the values of partition columns, which Spark keeps only in folder names such as `year=2024`."""
    pairs = (folder.partition("=") for folder in PurePosixPath(part).parts[:-1] if "=" in folder)
    return {unquote(key): unquote(value).replace(_NO_PARTITION_VALUE, "") for key, _, value in pairs}


def _unpacked(archive: zipfile.ZipFile, name: str, member: str) -> Iterator[bytes]:
    try:
        with archive.open(member) as packed:
            while piece := packed.read(_PIECE_BYTES):
                yield piece
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise UnreadableError(f"{name} is damaged, protected or packed in a rare way; unpack it.") from error
