"""Stored files, in a folder or on S3. Each is read back only if it still has its checksum."""

import hashlib
import math
import os
import secrets
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem

from svmq.core.errors import UnreachableError, UsageError
from svmq.core.records import Record
from svmq.store.places import is_url, s3_file_system, translating_failures
from svmq.store.settings import Settings


class StoredFile(Record):
    key: str
    sha256: str


class DamagedFileError(UnreachableError):
    """A stored file is gone or has changed, so reading it again cannot help."""


def job_folder(job_id: str) -> str:
    return f"jobs/{job_id}"


class Files:
    def __init__(self, settings: Settings) -> None:
        url = settings.storage_url or str(settings.home_folder("files"))
        try:
            self._system, root = (
                (s3_file_system(), url.removeprefix("s3://")) if is_url(url) else fsspec.url_to_fs(url)
            )
        except (ImportError, ValueError) as error:
            raise UsageError(f"SVMQ_STORAGE_URL cannot be used: {error}.") from error
        self._root: str = root.rstrip("/")
        if isinstance(self._system, LocalFileSystem):
            with _reaching_storage():
                Path(self._root).mkdir(mode=0o700, parents=True, exist_ok=True)

    def put(self, folder: str, data: bytes | memoryview) -> StoredFile:
        """Store bytes under their checksum, so that two attempts can never spoil each other's file."""
        sha256 = hashlib.sha256(data).hexdigest()
        stored = StoredFile(key=f"{folder}/{sha256}", sha256=sha256)
        with _reaching_storage():
            if isinstance(self._system, LocalFileSystem):
                _write_durably(Path(self._path(stored.key)), data)
            else:
                self._system.pipe_file(self._path(stored.key), bytes(data))
        return stored

    def get(self, stored: StoredFile) -> bytes:
        with _reaching_storage():
            try:
                data: bytes = self._system.cat_file(self._path(stored.key))
            except FileNotFoundError:
                raise DamagedFileError(f"The stored file {stored.key} is missing.") from None
        if hashlib.sha256(data).hexdigest() != stored.sha256:
            raise DamagedFileError(f"The stored file {stored.key} is damaged: its checksum has changed.")
        return data

    def remove(self, key: str) -> None:
        with _reaching_storage(), suppress(FileNotFoundError):
            self._system.rm_file(self._path(key))

    def sizes(self, folder: str) -> dict[str, int]:
        """The size of every file under a folder, by its key."""
        with _reaching_storage():
            found = self._system.find(self._path(folder), detail=True)
        return {path.removeprefix(self._path("")): facts["size"] for path, facts in found.items()}

    def modified(self, key: str) -> float:
        with _reaching_storage():
            try:
                return float(self._system.modified(self._path(key)).timestamp())
            except FileNotFoundError:
                return math.inf

    def drop_empty_folders(self, folder: str) -> None:
        if isinstance(self._system, LocalFileSystem):
            for path, _, _ in os.walk(self._path(folder), topdown=False):
                with suppress(OSError):
                    Path(path).rmdir()

    def _path(self, key: str) -> str:
        return f"{self._root}/{key}"


def _reaching_storage() -> AbstractContextManager[None]:
    return translating_failures("The file storage")


def _write_durably(path: Path, data: bytes | memoryview) -> None:
    """The file must survive a power cut before any row points at it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{secrets.token_hex(4)}")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
