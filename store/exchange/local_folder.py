"""A folder of scores on this host. It is filled under a hidden name, and then takes the old one's place."""

import ctypes
import os
import secrets
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from svmq.core.errors import UsageError
from svmq.core.records import Json
from svmq.core.specs.parts import SUCCESS
from svmq.store.exchange.folder import PARTS_AT_ONCE, PartsFolder, is_part
from svmq.store.exchange.local import LocalFile, naming_unwritable, put_with_manifest
from svmq.store.exchange.place import OutgoingScores
from svmq.store.formats.threads import in_threads
from svmq.store.storage.drafts import opened_folder

# A draft that has gained no part for this long was left by a writer that died.
ABANDONED_SECONDS = 3600
_DRAFT = ".svmq-{}.parts"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


class LocalFolder(PartsFolder):
    prefix, needs_keys, kind_of_file = LocalFile.prefix, False, LocalFile

    @property
    def path(self) -> Path:
        return Path(self.identity())

    def check_writable(self) -> None:
        folder = self.path
        if os.path.ismount(folder) or (folder.is_dir() and folder.samefile(os.curdir)):
            raise UsageError(
                f"{self} is a folder that cannot be replaced, being a mount point or the working folder: "
                "name a file or a new folder within it."
            )
        self._manifest_file().check_writable()
        if folder.is_dir() and not os.access(folder, os.W_OK):
            raise UsageError(f"The folder {folder} is not writable.")

    def make_room(self) -> None:
        self._as_file.make_room()

    def deliver(
        self, scores: OutgoingScores, manifest: Json, last_check: Callable[[], None] = lambda: None
    ) -> None:
        folder = self.path

        def check() -> None:
            self._refuse_to_replace(self._sizes(), manifest)
            last_check()

        with naming_unwritable(folder), _drafting_folder(folder) as draft:
            described = self._write_parts(scores, manifest, partial(_write_file, draft))
            _write_file(draft, SUCCESS, b"")
            _sync(draft)
            beside = Path(self._manifest_file().address)
            put_with_manifest(folder, beside, described, check, partial(_swap, draft, folder))

    def _sizes(self) -> dict[str, int]:
        with naming_unwritable(self.path):
            if not self.path.exists():
                return {}
            if not self.path.is_dir():
                raise UsageError(f"{self._as_file} is a file, not a folder: write to another path.")
            sizes = {}
            for entry in list(os.scandir(self.path)):
                with suppress(FileNotFoundError):  # Another run is replacing the folder.
                    facts = entry.stat(follow_symlinks=False)
                    # The slash keeps a folder or a link from passing for one of our files.
                    sizes[entry.name + "/" * (not stat.S_ISREG(facts.st_mode))] = facts.st_size
            return sizes


@contextmanager
def _drafting_folder(folder: Path) -> Iterator[Path]:
    """Make a hidden folder beside this one. In the end, remove what has its name: the draft or old run."""
    for left in folder.parent.glob(_DRAFT.format("*")):
        with suppress(OSError):
            if not left.is_symlink() and left.stat().st_ctime < time.time() - ABANDONED_SECONDS:
                _remove(left)
    draft = _new_draft(folder)
    draft.mkdir()
    try:
        if folder.is_dir():  # A folder that was private, or shared with a group, stays so.
            with suppress(PermissionError):
                os.chown(draft, -1, folder.stat().st_gid)
            shutil.copystat(folder, draft)
        yield draft
    finally:
        _remove(draft)


def _new_draft(folder: Path) -> Path:
    return folder.parent / _DRAFT.format(secrets.token_hex(6))


def _write_file(folder: Path, name: str, data: bytes) -> None:
    with (folder / name).open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _sync(folder: Path) -> None:
    with opened_folder(folder) as descriptor:
        os.fsync(descriptor)


def _swap(draft: Path, folder: Path) -> None:
    """Put the draft in the folder's place, and the folder in the draft's.

    Linux does that in one step on a local disk. Elsewhere, as on NFS, the folder is absent for an instant.
    """
    if not folder.exists():
        draft.rename(folder)
    elif not _exchange(draft, folder):
        old = folder.rename(_new_draft(folder))
        try:
            draft.rename(folder)
        except OSError:
            old.rename(folder)
            raise
        with suppress(OSError):
            old.rename(draft)


def _exchange(one: Path, other: Path) -> bool:
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    return rename is not None and not rename(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE)


def _remove(folder: Path) -> None:
    """Remove our own files, and the folder if that empties it. What someone slipped in is never lost."""
    with suppress(OSError):
        ours = [file for file in folder.iterdir() if file.name == SUCCESS or is_part(file.name)]
        for _ in in_threads(Path.unlink, ours, PARTS_AT_ONCE):
            pass
        folder.rmdir()
