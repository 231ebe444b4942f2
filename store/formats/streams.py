"""File objects that connect a library which wants a file to bytes that come or go in pieces."""

import io
from collections.abc import Iterable, Iterator
from typing import Any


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

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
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
