"""The behaviour that local files and files on S3 share."""

import hashlib
import json
from abc import abstractmethod
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import PurePath, PurePosixPath
from typing import IO, NamedTuple, Self

from svmq.core.errors import ConflictError, UnreadableError
from svmq.core.records import Json
from svmq.core.specs.lakes import DELTA, delta_root, may_belong_to_a_table, refuse_inside_a_table
from svmq.core.specs.parts import SUCCESS, committed_parts, databricks_job
from svmq.core.specs.reading import output_format
from svmq.store.exchange.manifests import MANIFEST_ENDING, refuse_if_newer, write_manifest
from svmq.store.exchange.place import Destination, Origin, OutgoingScores, OutputKind
from svmq.store.formats.folders import read_parts, zipped
from svmq.store.formats.footers import read_footer
from svmq.store.formats.threads import in_threads

PIECE_BYTES = 1 << 20


class Stamp(NamedTuple):
    size: int
    version: str
    changed_at: float

    @property
    def fingerprint(self) -> str:
        return f"{self.size} {self.version}"


class SingleFile(Origin, Destination):
    """A file. Its extension chooses the format of scores, and their manifest is a file beside it.

    As an origin it may be a folder of parts, which is read as one zip archive.
    """

    def size(self) -> int | None:
        """Return the size in bytes, or None if there is no such file."""
        stamp = self._stamp()
        return stamp and stamp.size

    @abstractmethod
    def _stamp(self) -> Stamp | None:
        """Return the file's size, version and time of change, or None if there is no such file."""

    @abstractmethod
    def _listing(self) -> dict[str, Stamp]:
        """List every file within this folder, by its relative path. A file has an empty listing."""

    @abstractmethod
    def _names_in(self, folder: PurePosixPath, start: str = "") -> list[str]:
        """List the names that begin with `start` in another folder, or none if it is absent or forbidden."""

    @abstractmethod
    def _full_path(self) -> PurePosixPath:
        """Return the path from the root of the disk, or from the name of the bucket."""

    def fingerprint(self) -> str | None:
        stamps = self._stamps()
        if len(stamps) > 1:
            return hashlib.sha256(" ".join(stamp.fingerprint for stamp in stamps).encode()).hexdigest()
        return stamps[0].fingerprint if stamps else None

    def changed_at(self) -> float | None:
        return max((stamp.changed_at for stamp in self._stamps()), default=None)

    def _stamps(self) -> list[Stamp]:
        """Return the file's stamp, or the stamps of a folder's files once its writer has finished."""
        if stamp := self._stamp():
            return [stamp]
        listing = self._table_listing()
        paths = sorted(listing)
        if delta_root(paths, self.name) is not None:
            # Only a commit changes a Delta table's rows. Its other files come before that, and go long after.
            commits = [path for path in paths if DELTA.is_log_file(PurePosixPath(path))]
            return [listing[path] for path in commits if PurePath(path).suffixes == [".json"]][-1:]
        return [listing[path] for path in paths] if SUCCESS in listing else []

    def _table_listing(self) -> dict[str, Stamp]:
        """List a folder's files. Refuse a subfolder of a table, such as Delta, whose log is further up."""
        if listing := self._listing():
            refuse_inside_a_table(self._full_path(), False, self._names_in)
        return listing

    def _refuse_a_stray_part(self) -> None:
        path = self._full_path()
        if may_belong_to_a_table(path):
            refuse_inside_a_table(path, True, self._names_in)
        if databricks_job(path):
            markers = [PurePosixPath(name) for name in self._names_in(path.parent, "_")]
            folder = type(self)(self.identity().rpartition("/")[0])
            committed_parts([PurePosixPath(path.name)], markers, self.name, folder._read_within)

    @abstractmethod
    def _open(self) -> AbstractContextManager[IO[bytes]]: ...

    @property
    def name(self) -> str:
        return PurePath(self.address).name.encode(errors="replace").decode()

    def pieces(self) -> Generator[bytes, None, None]:
        if listing := self._table_listing():
            yield from zipped(read_parts(listing, self.name, self._read_within))
        else:
            self._refuse_a_stray_part()
            yield from self._bytes()

    def parquet_footer(self) -> bytes:
        if not self.size():
            return b""
        with self._open() as file:
            return read_footer(file)

    def _bytes(self) -> Iterator[bytes]:
        with self._open() as file:
            while piece := file.read(PIECE_BYTES):
                yield piece

    def _read_within(self, path: str) -> Iterator[bytes]:
        return type(self)(f"{self.address.rstrip('/')}/{path}")._bytes()

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for piece in self.pieces():
            digest.update(piece)
        return digest.hexdigest()

    def names_a_folder(self) -> bool:
        """Say whether scores that are written here become a folder of parts."""
        return self.address.endswith("/")

    def check_takes_scores(self) -> None:
        output_format(self.address)

    def written_with(self, kind: OutputKind) -> list[tuple[Self, OutputKind]]:
        return [(self, kind), *([(self._manifest_file(), kind.manifest)] if kind.manifest else [])]

    def holds_something_else(self, kind: OutputKind) -> bool:
        if not self.size():
            return False
        with self._open() as file:
            return not kind.recognises(file)

    def manifest(self) -> Json | None:
        """Return the manifest of the scores that are there. One whose scores are gone is ignored."""
        return None if self.size() is None else self._manifest_file().read_as_manifest()

    def read_as_manifest(self) -> Json | None:
        if self.size():
            with suppress(ValueError, TypeError):
                return dict(json.loads(b"".join(self._bytes())))
        return None

    def _manifest_file(self) -> Self:
        return type(self)(self.identity() + MANIFEST_ENDING)

    def _write_draft(self, draft: IO[bytes], scores: OutgoingScores, manifest: Json) -> bytes:
        """Write the scores to `draft`, and return the bytes of their manifest, which holds their hash."""
        digest = hashlib.sha256()

        def hashed(piece: bytes) -> bytes:
            digest.update(piece)
            return piece

        # One thread hashes the pieces in order, while this one writes them.
        for piece in in_threads(hashed, scores.encoded(output_format(self.address)), 1):
            draft.write(piece)
        draft.flush()
        output = {"name": PurePath(self.identity()).name, "sha256": digest.hexdigest(), "size": draft.tell()}
        return write_manifest(manifest, output)

    def _refuse_to_replace(self, manifest: Json) -> None:
        if self.size() == manifest["input"]["size"] and self.sha256() == manifest["input"]["sha256"]:
            raise ConflictError(f"{self} is the job's input file: write to another path.")
        refuse_if_newer(self.address, self.manifest(), manifest)

    @contextmanager
    def _naming_unreadable(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
            cause = error.strerror or (
                "no such file" if isinstance(error, FileNotFoundError) else "not permitted"
            )
            raise UnreadableError(f"{self} cannot be read: {cause.lower()}.") from error
