"""Reading a text file, plain or gzipped, in blocks of whole lines."""

import gzip
import io
import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from svmq.core.arrays import Ints
from svmq.core.errors import UnreadableError
from svmq.core.specs.reading import MAX_LINE_CHARACTERS
from svmq.store.formats.readers.source import check_blank_lines

BLOCK_CHARACTERS = 2_000_000
_PROBED_CHARACTERS = 512
_FILLED_LINE = re.compile(r"\S[^\n]*")
GZIP = b"\x1f\x8b"


class WrongEncodingError(UnreadableError):
    @classmethod
    def of(cls, name: str, encoding: str) -> Self:
        return cls(
            f"{name} is not {encoding.upper()} text; name its encoding with --encoding "
            "(Excel on Windows saves cp1252, or utf-16 for Unicode text)."
        )


def read_blocks(
    path: Path, name: str, encoding: str, size: int = BLOCK_CHARACTERS
) -> Generator[str, None, None]:
    """Yield blocks of about `size` characters, in which every line ends in a line feed."""
    with refusing_damaged_gzip(name), _opener(path)(path, "rb") as file:
        yield from decode_blocks(file, name, encoding, size)


def decode_blocks(
    file: IO[bytes], name: str, encoding: str, size: int = BLOCK_CHARACTERS
) -> Generator[str, None, None]:
    blank = 0
    try:
        with io.TextIOWrapper(file, encoding) as text:
            block = text.read(size).removeprefix("\ufeff")
            while block:
                rest = text.readline(MAX_LINE_CHARACTERS + 1)
                if _has_a_long_line(block := block + rest):
                    raise line_too_long(name)
                if block[:_PROBED_CHARACTERS].isspace() or block[-_PROBED_CHARACTERS:].isspace():
                    blank += block.count("\n") - len(_FILLED_LINE.findall(block))
                    check_blank_lines(blank, 0, name)
                yield block if block.endswith("\n") else block + "\n"
                block = text.read(size)
    except UnicodeError as error:
        raise WrongEncodingError.of(name, encoding) from error


def _has_a_long_line(block: str) -> bool:
    start = 0
    while len(block) - start > MAX_LINE_CHARACTERS:
        if not (start := block.rfind("\n", start, start + MAX_LINE_CHARACTERS + 1) + 1):
            return True
    return False


def count_byte(data: bytes, byte: int) -> int:
    """Count as `bytes.count` does, but three times as fast, and while other threads run."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == byte))


def line_ends(data: bytes) -> Ints:
    """Return the position after each line feed."""
    return np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1


def line_too_long(name: str) -> UnreadableError:
    return UnreadableError(f"{name} has a line longer than the limit of {MAX_LINE_CHARACTERS:,} characters.")


@contextmanager
def refusing_damaged_gzip(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UnreadableError(
            f"{name} is a gzip file that is cut short or damaged; copy it again."
        ) from error


def read_start(path: Path) -> bytes:
    """Return the file's first bytes, or none if it cannot be unpacked. `read_blocks` then says why."""
    with suppress(EOFError, gzip.BadGzipFile, zlib.error), _opener(path)(path, "rb") as file:
        return bytes(file.read(_PROBED_CHARACTERS * 8))
    return b""


def _opener(path: Path) -> Any:
    with path.open("rb") as file:
        return gzip.open if file.read(2) == GZIP else open


def ends_its_last_line(path: Path) -> bool:
    """Say whether the file ends with a line break. Gzip always passes, as truncation fails on reading."""
    with path.open("rb") as file:
        packed = file.read(2) == GZIP
        file.seek(max(0, path.stat().st_size - 64))
        return packed or ends_a_line(file.read())


def ends_a_line(data: bytes) -> bool:
    return data.rstrip(b"\0 \t\x1a").endswith((b"\n", b"\r"))
