"""File objects that connect a library which wants a file to bytes that come or go in pieces."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

BLOCK_BYTES = 1 << 20


class Outlet(io.RawIOBase):
    """A writable file that collects its bytes until they are taken."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._pieces.append(bytes(data))
        return len(self._pieces[-1])

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


class Inlet(io.RawIOBase):
    """A readable file that holds these pieces end to end."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._pieces, self._rest = filter(None, pieces), memoryview(b"")
        self._at = 0

    def tell(self) -> int:
        return self._at

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        self._at += size
        return size


class Peekable:
    """Blocks of bytes that arrive one after another, and whose start can be looked at before it is taken."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks, self._held = filter(None, blocks), b""

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.take_block, b"")

    def take_block(self, at_least: int = 1) -> bytes:
        """Take the next block, joined with those after it until it is long enough or the stream has ended."""
        taken, size, self._held = [self._held] if self._held else [], len(self._held), b""
        while size < at_least and (block := next(self._blocks, b"")):
            taken.append(block)
            size += len(block)
        return b"".join(taken)

    def put_back(self, data: bytes) -> None:
        self._held = data + self._held

    def peek(self, size: int) -> bytes:
        self.put_back(self.take_block(size))
        return self._held[:size]

    def take(self, size: int) -> bytes:
        taken, self._held = self.peek(size), self._held[size:]
        return taken

    def take_blocks(self, size: int) -> list[bytes]:
        """Take so many bytes, without joining them."""
        blocks = []
        while size > 0 and (block := self.take_block()):
            blocks.append(block[:size])
            self._held, size = block[size:], size - len(block)
        return blocks

    def skip(self) -> None:
        """Take all that is left, and discard it."""
        while self.take_block():
            pass


class Padded(io.RawIOBase):
    """A readable file that holds `data` after so many zeros, which take no memory."""

    def __init__(self, zeros: int, data: bytes) -> None:
        self._zeros, self._data, self._at = zeros, memoryview(data), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._zeros + len(self._data))[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        start = self._at - self._zeros
        stop = len(self._data) if size < 0 else start + size
        found = bytes(max(0, min(stop, 0) - start)) + self._data[max(start, 0) : max(stop, 0)]
        self._at += len(found)
        return found


@contextmanager
def copied(blocks: Iterable[bytes]) -> Iterator[Path]:
    """Give a temporary file of these bytes, for a library that needs a path or must go back and forth."""
    with tempfile.NamedTemporaryFile() as copy:
        copy.writelines(blocks)
        copy.flush()
        yield Path(copy.name)


def blocks_of(file: IO[bytes] | io.BufferedIOBase, size: int = BLOCK_BYTES) -> Iterator[bytes]:
    return iter(partial(file.read, size), b"")
