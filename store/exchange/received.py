"""A user's file as it arrives, and the local copy that is made where it cannot be read on the way."""

import hashlib
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from svmq.core.errors import UnreachableError, UnreadableError
from svmq.store.exchange.place import Origin
from svmq.store.formats.threads import in_threads


class WholeCopy(NamedTuple):
    """A local copy of the file that the user knows as `name`."""

    path: Path
    name: str
    sha256: str


class Copy:
    """A temporary copy of the file that the user knows as `name`, hashed as it is written."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self.file, self.name, self.size = file, name, 0
        self._digest = hashlib.sha256()

    def write(self, block: bytes) -> None:
        self.file.write(self.hashed(block))

    def hashed(self, block: bytes) -> bytes:
        self._digest.update(block)
        self.size += len(block)
        return block

    def sha256(self) -> str:
        return self._digest.hexdigest()

    def whole(self) -> WholeCopy:
        self.file.flush()
        return WholeCopy(Path(self.file.name), self.name, self.sha256())


@contextmanager
def copying_in(folder: Path, name: str) -> Iterator[Copy]:
    try:
        with tempfile.NamedTemporaryFile(dir=folder) as file:
            yield Copy(file, name)
    except OSError as error:
        raise UnreachableError(f"The input could not be copied: {error.strerror}.") from error


class Incoming:
    """The bytes of one input, which are hashed as they pass, and copied until `stop_copying` is called.

    `footer` is that of a Parquet file, if the sender gave it first. `content_hash` gives the hash that
    stands for a table, whose bytes depend on the order of its rows.
    """

    def __init__(
        self,
        blocks: Iterable[bytes],
        copy: Copy,
        footer: bytes = b"",
        content_hash: Callable[[], str] | None = None,
    ) -> None:
        self.name, self.footer = copy.name, footer
        self._copy, self._copying, self._sha256 = copy, True, content_hash or copy.sha256
        self._blocks = in_threads(copy.hashed, blocks, threads=1)
        self._failure: Exception | None = None

    def __iter__(self) -> Iterator[bytes]:
        # After a failure the blocks simply end, which must never pass for the end of the file.
        if self._failure is not None:
            raise self._failure
        try:
            for block in self._blocks:
                if self._copying:
                    self._copy.file.write(block)
                yield block
        except Exception as error:
            self._failure = error
            raise

    def stop_copying(self) -> None:
        self._copying = False

    def finish(self) -> tuple[str, int]:
        """Take whatever is left, and return the input's hash and size."""
        for _ in self:
            pass
        return self._sha256(), self._copy.size

    def whole(self) -> WholeCopy:
        assert self._copying, "The copy must have every byte."
        sha256, _ = self.finish()
        return self._copy.whole()._replace(sha256=sha256)


def steady_blocks(origin: Origin) -> Generator[bytes, None, None]:
    """Yield an origin's bytes, and then raise an error if it has changed meanwhile."""
    seen = None if origin.copies_atomically else origin.fingerprint()
    with closing(origin.pieces()) as blocks:
        yield from blocks
    if has_changed(origin, seen):
        raise UnreadableError(f"{origin.name} changed while it was read: try again once it is whole.")


def has_changed(origin: Origin, seen: str | None) -> bool:
    """Say whether what was read since the origin had the fingerprint `seen` may be a mixture."""
    return not origin.copies_atomically and origin.fingerprint() != seen
