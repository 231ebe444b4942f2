"""Content-addressed file storage, in a folder or on S3. Every read verifies the file's checksum.

An unmounted network share looks like an empty folder. So a sentinel file, the *anchor*, shows that the
storage is present. Without it nothing is written, and an absent file means an outage, not a lost file.
"""

import hashlib
import math
import os
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import fsspec
import xxhash
from fsspec.implementations.local import LocalFileSystem

from svmq.core.errors import SvmqError, UnreachableError, UsageError
from svmq.core.records import Record
from svmq.host.settings import Settings
from svmq.store.exchange.failures import cause_of
from svmq.store.exchange.s3 import S3File, s3_file_system
from svmq.store.storage.drafts import drafting, opened_folder

LOOK_SECONDS = 5
_WRITES_BEHIND = 8


class StoredFile(Record):
    key: str
    sha256: str

    def matches(self, data: bytes) -> bool:
        return hashlib.sha256(data).hexdigest() == self.sha256


class PassingFile(Record):
    """A large file that is deleted once its job has used it. Its checksum takes a tenth of SHA-256's time."""

    key: str
    xxh3: str

    def matches(self, data: bytes) -> bool:
        return xxhash.xxh3_128_hexdigest(data) == self.xxh3


class DamagedFileError(UnreachableError):
    """A stored file is gone or has changed, so reading it again cannot help."""


class StorageOutageError(UnreachableError):
    """The storage as a whole is unavailable, so work waits for it."""


def job_folder(job_id: str) -> str:
    return f"jobs/{job_id}"


def name_file(folder: str, data: bytes | memoryview) -> StoredFile:
    sha256 = hashlib.sha256(data).hexdigest()
    return StoredFile(key=f"{folder}/{sha256}", sha256=sha256)


class Files:
    def __init__(self, settings: Settings, anchor: Callable[[], str | None] = lambda: None) -> None:
        """`anchor` gives the anchor's key, or None while nothing has been stored."""
        url = settings.storage_url or str(settings.home_folder() / "files")
        try:
            if url.startswith(S3File.prefix):
                self._system, root = s3_file_system(), url.removeprefix(S3File.prefix)
            elif "://" in url.removeprefix("file://"):
                self._system, root = fsspec.url_to_fs(url)
            else:  # As a URL, a folder's name would end at "::".
                self._system = LocalFileSystem()
                root = self._system.unstrip_protocol(url).removeprefix("file://")
        except (ImportError, ValueError) as error:
            raise UsageError(f"SVMQ_STORAGE_URL cannot be used: {error}.") from error
        self._root: str = root.rstrip("/")
        self.folder = Path(root) if isinstance(self._system, LocalFileSystem) else None
        self.url = str(self.folder or url)
        self._anchor = anchor
        self._look: Future[str | None] | None = None
        self._look_ends = 0.0
        self._thread = threading.local()

    def make_folder(self) -> None:
        if self.folder is not None:
            with self._reaching():
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def put(self, folder: str, data: bytes | memoryview) -> StoredFile:
        """Store bytes under their checksum, so that two attempts can never spoil each other's file."""
        self._put((stored := name_file(folder, data)).key, data, durable=True)
        return stored

    def put_passing(self, folder: str, data: bytes | memoryview, durable: bool = True) -> PassingFile:
        """Store bytes for a short while. What can be made again need not be `durable`, which saves a wait."""
        checksum = xxhash.xxh3_128_hexdigest(data)
        self._put(key := f"{folder}/{checksum}", data, durable)
        return PassingFile(key=key, xxh3=checksum)

    @contextmanager
    def writing_behind(self) -> Iterator[None]:
        """Let this thread go on while its files are written. They are all stored when the block ends."""
        with ThreadPoolExecutor(_WRITES_BEHIND) as pool:
            pending = deque[Future[None]]()

            def write(*arguments: Any) -> None:
                pending.append(pool.submit(self._write_now, *arguments))
                if len(pending) > _WRITES_BEHIND:
                    pending.popleft().result()

            self._thread.write = write
            try:
                yield
            finally:
                del self._thread.write
            for each in pending:
                each.result()

    def _put(self, key: str, data: bytes | memoryview, durable: bool) -> None:
        getattr(self._thread, "write", self._write_now)(key, data, durable)

    def _write_now(self, key: str, data: bytes | memoryview, durable: bool) -> None:
        anchor = self._anchor()
        if anchor is None:
            self.make_folder()
        with self._reaching():
            if self.folder is not None:
                _write(self.folder, anchor, key, data, durable)
            else:
                if anchor is not None:
                    self._system.info(self._path(anchor))
                self._system.pipe_file(self._path(key), bytes(data))

    def get(self, stored: StoredFile | PassingFile) -> bytes:
        # Try twice, as the storage may have come back between the read and the check of its anchor.
        for _ in range(2):
            with self._reaching(missing_ok=True):
                data: bytes = self._system.cat_file(self._path(stored.key))
                break
        else:
            raise DamagedFileError(f"The stored file {stored.key} is missing.")
        if not stored.matches(data):
            raise DamagedFileError(f"The stored file {stored.key} is damaged: its checksum has changed.")
        return data

    def remove(self, key: str) -> None:
        with self._reaching(missing_ok=True):
            self._system.rm_file(self._path(key))

    def remove_folder(self, folder: str) -> None:
        for key in self.sizes(folder):
            self.remove(key)
        self.drop_empty_folders(folder)

    def sizes(self, folder: str) -> dict[str, int]:
        """Return the size of every file under a folder, by its key."""
        with self._reaching():
            found = self._system.find(self._path(folder), detail=True)
        self.require_present()
        return {path.removeprefix(self._path("")): facts["size"] for path, facts in found.items()}

    def modified(self, key: str) -> float:
        with self._reaching(missing_ok=True):
            return float(self._system.modified(self._path(key)).timestamp())
        return math.inf

    def drop_empty_folders(self, folder: str) -> None:
        if self.folder is not None:
            for path, _, _ in os.walk(self._path(folder), topdown=False):
                with suppress(OSError):
                    Path(path).rmdir()

    def require_present(self) -> None:
        if outage := self.outage():
            raise StorageOutageError(outage)

    def outage(self) -> str | None:
        """Say why the storage is unavailable, or return None if it is there.

        The check runs in a thread, so that a frozen share holds up no caller for long.
        """
        if (anchor := self._anchor()) is None:
            return None
        if (look := self._look) is None or look.done():
            self._look_ends = time.monotonic() + LOOK_SECONDS
            look = self._look = Future()
            threading.Thread(target=self._look_for, args=(anchor, look), daemon=True).start()
        try:
            return look.result(max(0, self._look_ends - time.monotonic()))
        except TimeoutError:
            return f"The file storage is not available: {self.url} does not answer."

    def _look_for(self, anchor: str, look: Future[str | None]) -> None:
        try:
            self._system.info(self._path(anchor))
        except FileNotFoundError:
            look.set_result(
                f"The file storage is not available: {self.url} does not hold this database's files. "
                "Mount it, or correct SVMQ_STORAGE_URL. If they are lost for good, run `svmq storage adopt`."
            )
        except Exception as error:
            look.set_result(_unavailable(error))
        else:
            look.set_result(None)

    @contextmanager
    def _reaching(self, missing_ok: bool = False) -> Iterator[None]:
        """Turn a storage error into UnreachableError, or StorageOutageError if the anchor is gone too."""
        try:
            yield
        except SvmqError:
            raise
        except Exception as error:  # The S3 libraries' errors share no base with the system's.
            self.require_present()
            if not (missing_ok and isinstance(error, FileNotFoundError)):
                raise UnreachableError(_unavailable(error)) from error

    def _path(self, key: str) -> str:
        return f"{self._root}/{key}"


def _unavailable(error: Exception) -> str:
    return f"The file storage is not available: {cause_of(error)}."


def _write(root: Path, anchor: str | None, key: str, data: bytes | memoryview, durable: bool) -> None:
    """Write a file. A `durable` one survives a power cut, as it must before any row points at it.

    Each step starts from the open folder that held the anchor, so an unmount cannot send it elsewhere.
    """
    *steps, name = key.split("/")
    with ExitStack() as opened:
        folder = opened.enter_context(opened_folder(root))
        if anchor is not None:
            os.stat(anchor, dir_fd=folder)
        for step in steps:
            with suppress(FileExistsError):
                os.mkdir(step, dir_fd=folder)
            folder = opened.enter_context(opened_folder(step, folder))
        # The temporary name starts with the final one, so pruning can identify a draft left by a crash.
        with drafting(folder, f"{name}.{secrets.token_hex(4)}") as draft:
            draft.file.write(data)
            draft.put_in_place(name, durable)
