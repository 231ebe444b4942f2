"""Writing a local file so that it appears whole or not at all, and then survives a power cut.

Folders are given as open descriptors, so that an unmount in mid-write cannot send a file elsewhere.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO


@dataclass(frozen=True)
class Draft:
    file: IO[bytes]
    folder: int
    name: str
    unnamed: bool

    def put_in_place(self, name: str, durable: bool = True) -> None:
        self.file.flush()
        if durable:
            os.fsync(self.file.fileno())
        if self.unnamed:  # link() cannot overwrite, so link to the temporary name and then rename.
            os.link(f"/proc/self/fd/{self.file.fileno()}", self.name, dst_dir_fd=self.folder)
        os.replace(self.name, name, src_dir_fd=self.folder, dst_dir_fd=self.folder)
        if durable:
            os.fsync(self.folder)


@contextmanager
def opened_folder(path: Path | str, within: int | None = None) -> Iterator[int]:
    folder = os.open(path, os.O_RDONLY, dir_fd=within)
    try:
        yield folder
    finally:
        os.close(folder)


@contextmanager
def drafting(folder: int, name: str, mode: int = 0o666) -> Iterator[Draft]:
    """Open a temporary file. Where O_TMPFILE is supported it has no name, so even kill -9 leaves nothing."""
    try:
        descriptor, unnamed = os.open(".", os.O_TMPFILE | os.O_WRONLY, mode, dir_fd=folder), True
    except (AttributeError, OSError):
        descriptor, unnamed = os.open(name, os.O_CREAT | os.O_EXCL | os.O_WRONLY, mode, dir_fd=folder), False
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield Draft(file, folder, name, unnamed)
    finally:
        with suppress(OSError):
            os.unlink(name, dir_fd=folder)
