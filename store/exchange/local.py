"""A file on this host, or on a share that it has mounted."""

import errno
import os
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Self

from svmq.core.errors import UnreachableError, UnreadableError, UsageError
from svmq.core.records import Json
from svmq.core.specs.outputs import format_named_by
from svmq.host.locks import locked
from svmq.store.exchange.failures import translating_failures
from svmq.store.exchange.place import BrokenOffError, OutgoingScores, OutputKind, Place
from svmq.store.exchange.single_file import SingleFile, Stamp
from svmq.store.storage.drafts import Draft, drafting, opened_folder

_SECONDS_BETWEEN_SYNCS = 0.02


class LocalFile(SingleFile):
    """A local path. Nothing about it is cached, since the links that it goes through may change."""

    prefix = "/"
    needs_keys = False

    @property
    def path(self) -> Path:
        return Path(self.address).expanduser()

    def absolute(self) -> Self:
        return type(self)(str(self.path.absolute()))

    def identity(self) -> str:
        return os.path.realpath(self.path)

    def is_same(self, other: Place) -> bool:
        with suppress(OSError):  # This catches hard links, and disks that ignore case.
            return isinstance(other, LocalFile) and self.path.samefile(other.path)
        return super().is_same(other)

    def _is_under(self, root: Self) -> bool:
        return Path(self.identity()).is_relative_to(root.identity())

    def names_a_folder(self) -> bool:
        """A folder that exists needs no slash, unless it is named like a scores file."""
        with suppress(OSError):
            if format_named_by(self.address) is None:
                return self.path.is_dir()
        return super().names_a_folder()

    def check_writable(self) -> None:
        folder = self.path.parent
        if self.path.is_dir():
            raise UsageError(f"{self} is a folder: name the file to write.")
        if not folder.is_dir():
            raise UsageError(f"The folder {folder} does not exist.")
        if not os.access(folder, os.W_OK):
            raise UsageError(f"The folder {folder} is not writable.")

    def make_room(self) -> None:
        with translating_failures(f"The folder of {self}"):
            self.path.parent.mkdir(parents=True, exist_ok=True)

    def written_with(self, kind: OutputKind) -> list[tuple[Self, OutputKind]]:
        written = super().written_with(kind)
        for file, _ in written:
            if file.size() is None and file.path.exists():
                raise UsageError(f"{file} is not an ordinary file: write to another path.")
        return written

    def holds_something_else(self, kind: OutputKind) -> bool:
        try:
            return super().holds_something_else(kind) or (kind.manifest is not None and self._has_grown())
        except (UnreadableError, OSError):  # An unreadable file may not be svmq's, so keep it.
            return True

    def deliver(
        self, scores: OutgoingScores, manifest: Json, last_check: Callable[[], None] = lambda: None
    ) -> None:
        output = Path(self.identity())

        def check() -> None:
            self._refuse_to_replace(manifest)
            last_check()

        with _drafting(output) as draft:
            with _syncing_meanwhile(draft.file):
                described = self._write_draft(draft.file, scores, manifest)
            put_with_manifest(
                output, self._manifest_file().path, described, check, partial(_replace, output, draft)
            )

    def write(self, pieces: Iterable[bytes], mode: int = 0o666) -> None:
        """Write the file whole or not at all. Scores go through `deliver` instead."""
        output = Path(self.identity())
        with _drafting(output, mode) as draft:
            draft.file.writelines(pieces)
            _replace(output, draft)

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        with self._naming_unreadable(), self.path.open("rb") as file:
            yield file

    def _stamp(self) -> Stamp | None:
        with translating_failures(self.address):
            return _stamp_of(self.path) if self.path.is_file() else None

    def _listing(self) -> dict[str, Stamp]:
        with translating_failures(self.address), self._naming_unreadable():
            # Unlike rglob, this fails at a folder that it may not read, whose rows would otherwise be lost.
            walk = os.walk(self.path, onerror=_raise) if self.path.is_dir() else ()
            found = [Path(folder, name) for folder, folders, files in walk for name in (*folders, *files)]
            # A link could lead out of the allowed roots.
            if link := next((path for path in found if path.is_symlink()), None):
                raise UnreadableError(f"{link} is a link, which a folder of parts may not hold.")
            return {str(path.relative_to(self.path)): _stamp_of(path) for path in found if path.is_file()}

    def _names_in(self, folder: PurePosixPath, start: str = "") -> list[str]:
        with suppress(OSError):
            return [path.name for path in Path(folder).iterdir() if path.name.startswith(start)]
        return []

    def _full_path(self) -> PurePosixPath:
        return PurePosixPath(self.identity())

    def _has_grown(self) -> bool:
        """Say whether the file has grown since its manifest was written, as when someone adds a column."""
        with suppress(KeyError, TypeError):
            return bool(self.size() > (self.manifest() or {})["output"]["size"])
        return False


def put_with_manifest(
    output: Path, beside: Path, described: bytes, check: Callable[[], None], put: Callable[[], None]
) -> None:
    """Under a lock, `check` that the scores may go here, `put` them in place, and add their manifest."""
    with _drafting(beside) as note:
        note.file.write(described)
        note.file.flush()  # Hit any full-disk error before the old scores are replaced.
        with naming_unwritable(output), locked(output.parent):
            check()
            beside.unlink(missing_ok=True)  # No reader may ever see the new scores beside the old manifest.
            put()
            try:
                _replace(beside, note)
            except OSError as error:
                cause = f"{output} was written, but its manifest was not: {error.strerror}."
                raise BrokenOffError(cause) from error


def _stamp_of(path: Path) -> Stamp:
    status = path.stat()
    return Stamp(status.st_size, str(status.st_mtime_ns), status.st_ctime)


def _raise(error: OSError) -> None:
    raise error


@contextmanager
def _drafting(path: Path, mode: int = 0o666) -> Iterator[Draft]:
    hidden = f".svmq-{secrets.token_hex(6)}.part"
    with (
        naming_unwritable(path),
        opened_folder(path.parent) as folder,
        drafting(folder, hidden, mode) as draft,
    ):
        yield draft


@contextmanager
def _syncing_meanwhile(file: IO[bytes]) -> Iterator[None]:
    """Keep the disk busy while a large file is written, so that little is left to wait for at its end."""
    written = threading.Event()

    def keep_syncing() -> None:
        while not written.wait(_SECONDS_BETWEEN_SYNCS):
            os.fsync(file.fileno())

    with ThreadPoolExecutor(1) as pool:
        syncing = pool.submit(keep_syncing)
        try:
            yield
        finally:
            written.set()
    syncing.result()  # The system reports a failed write only once, and may have done so there.


@contextmanager
def naming_unwritable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # A full disk is no mistake of the caller's, and trying later may help.
        kind = UnreachableError if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else UsageError
        raise kind(f"{path} cannot be written: {error.strerror}.") from error


def _replace(path: Path, draft: Draft) -> None:
    with suppress(FileNotFoundError):
        os.fchmod(draft.file.fileno(), path.stat().st_mode & 0o777)  # A file that was private stays private.
    draft.put_in_place(path.name)
