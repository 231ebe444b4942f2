"""Finding the data files (parts) that make up the table in a folder, and sending them as one stream."""

import struct
import zipfile
from collections.abc import Collection, Iterable, Iterator
from importlib.util import find_spec

from svmq.core.errors import UnreadableError
from svmq.core.specs.lakes import delta_root
from svmq.core.specs.parts import SUCCESS, ReadFile, choose_parts
from svmq.store.formats.streams import Outlet, Peekable

_MEMBER, _DESCRIPTOR, _DIRECTORY = b"PK\3\4", b"PK\7\x08", b"PK\1\2"
_MEMBER_HEADER = struct.Struct("<26xHH")  # It ends with the lengths of the name and of the extra field.
_DESCRIPTOR_FIELDS = struct.Struct("<8xQQ")  # It ends with the member's packed and unpacked sizes.


def read_parts(paths: Collection[str], name: str, read: ReadFile) -> Iterator[tuple[str, Iterable[bytes]]]:
    """Give the path and the bytes of each part. A Delta table has one, made of its current rows."""
    if (root := delta_root(paths, name)) is None:
        return ((part, read(part)) for part in choose_parts(paths, name, read))
    if find_spec("deltalake") is None:
        raise UnreadableError(
            f"{name} is a Delta table, which needs an extra package: install svmq with [delta]."
        )
    from svmq.store.formats.delta import current_rows

    return iter([("part-0.parquet", current_rows(root, paths, name, read))])


def zipped(parts: Iterable[tuple[str, Iterable[bytes]]]) -> Iterator[bytes]:
    """Stream the parts as a zip archive with no dates or compression, so that its hash is reproducible."""
    sink = Outlet()
    with zipfile.ZipFile(sink, "w") as archive:
        archive.writestr(zipfile.ZipInfo(SUCCESS), b"")
        for part, blocks in parts:
            with archive.open(zipfile.ZipInfo(part), "w", force_zip64=True) as member:
                for block in blocks:
                    member.write(block)
                    yield sink.take()
    yield sink.take()


def unzipped(stream: Peekable, name: str) -> Iterator[tuple[str, Iterator[bytes]]] | None:
    """Give the parts of a stream from `zipped` as they arrive, or return None for any other stream.

    `zipfile` cannot do this, as it starts from the directory at an archive's end.
    """
    opening = b"".join(zipped([])).partition(_DIRECTORY)[0]
    if stream.peek(len(opening)) != opening:
        return None
    stream.take(len(opening))
    return _members(stream, name)


def _members(stream: Peekable, name: str) -> Iterator[tuple[str, Iterator[bytes]]]:
    while (header := stream.take(_MEMBER_HEADER.size)).startswith(_MEMBER) and stream.peek(1):
        name_length, extra_length = _MEMBER_HEADER.unpack(header)
        part = stream.take(name_length + extra_length)[:name_length].decode(errors="replace")
        yield part, _until_descriptor(stream)
    if not header.startswith(_DIRECTORY):
        raise UnreadableError(f"{name} is cut short or damaged; send it again.")


def _until_descriptor(stream: Peekable) -> Iterator[bytes]:
    """Yield a member's bytes. They end at a signature that is followed by their own count."""
    size, width = 0, _DESCRIPTOR_FIELDS.size
    while len(block := stream.take_block(at_least=2 * width)) >= width:
        last, at = len(block) - width, -1
        while (at := block.find(_DESCRIPTOR, at + 1, last + len(_DESCRIPTOR))) >= 0:
            if _DESCRIPTOR_FIELDS.unpack_from(block, at) == (size + at, size + at):
                stream.put_back(block[at + width :])
                yield block[:at]
                return
        # A descriptor may begin in the last few bytes, so those are searched with the next block.
        stream.put_back(block[last + 1 :])
        size += last + 1
        yield block[: last + 1]
