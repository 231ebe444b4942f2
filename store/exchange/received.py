"""A local copy of a user's file."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

from svmq.core.errors import UnreachableError
from svmq.core.specs.reading import ReadOptions

if TYPE_CHECKING:
    from svmq.store.formats.readers.opening import TableReader


class Received:
    """The snapshot of a file that the user knows as `name`, hashed as it is written."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self.file, self.name = file, name
        self._digest = hashlib.sha256()

    def write(self, piece: bytes) -> None:
        self.file.write(piece)
        self._digest.update(piece)

    def sha256(self) -> str:
        return self._digest.hexdigest()

    def size(self) -> int:
        return self.file.tell()

    def open_table(self, options: ReadOptions) -> AbstractContextManager["TableReader"]:
        return self.whole().open_table(options)

    def whole(self) -> "WholeCopy":
        self.file.flush()
        return WholeCopy(Path(self.file.name), self.name, self.sha256())


@dataclass
class WholeCopy:
    """The snapshot of a file that has been fully received, in a form that another process can be given."""

    path: Path
    name: str
    checksum: str

    def sha256(self) -> str:
        return self.checksum

    def size(self) -> int:
        return self.path.stat().st_size

    def open_table(self, options: ReadOptions) -> AbstractContextManager["TableReader"]:
        from svmq.store.formats.readers.opening import open_table  # A client never needs Arrow for a file.

        return open_table(self.path, self.name, options)


@contextmanager
def receiving_in(folder: Path, name: str) -> Iterator[Received]:
    try:
        with tempfile.NamedTemporaryFile(dir=folder) as file:
            yield Received(file, name)
    except OSError as error:
        raise UnreachableError(f"The input could not be copied: {error.strerror}.") from error
