"""A file on S3."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from typing import IO, Any, Self

from svmq.core.errors import UnreachableError, UnreadableError, UsageError
from svmq.core.records import Json
from svmq.store.exchange.failures import cause_of, translating_failures
from svmq.store.exchange.place import BrokenOffError, OutgoingScores
from svmq.store.exchange.single_file import SingleFile, Stamp
from svmq.store.exchange.urls import url_is_under

BLOCK_BYTES = 16 << 20


class S3File(SingleFile):
    prefix = "s3://"
    needs_keys = True

    def _is_under(self, root: Self) -> bool:
        return url_is_under(self.address, root.address)

    def deliver(
        self, scores: OutgoingScores, manifest: Json, last_check: Callable[[], None] = lambda: None
    ) -> None:
        """Upload the scores from a local temporary file. S3 uploads are atomic, so no rename is needed."""
        beside = self._manifest_file()
        with translating_failures("The temporary folder"), tempfile.NamedTemporaryFile() as draft:
            note = self._write_draft(draft, scores, manifest)
            self._refuse_to_replace(manifest)
            last_check()
            with reaching_s3() as s3:
                if beside.size() is not None:
                    s3.rm_file(beside.address)
                with breaking_off(unless=PermissionError):  # An upload can succeed with no reply.
                    s3.put_file(draft.name, self.address)
                with breaking_off():
                    s3.pipe_file(beside.address, note)

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        if self._stamp() is None:  # s3fs would read a folder as an empty file.
            raise UnreadableError(f"{self} cannot be read: no such file.")
        with reaching_s3() as s3, self._naming_unreadable(), s3.open(self.address, "rb") as file:
            yield file

    def _stamp(self) -> Stamp | None:
        """Return None only if S3 says that there is no such file. s3fs's `isfile` hides other failures."""
        bucket, _, key = self.address.removeprefix(self.prefix).partition("/")
        if not bucket or not key:
            raise UsageError(f"{self} names no file: write it as s3://bucket/folder/file.csv.")
        with reaching_s3() as s3:
            try:
                found = s3.info(self.address)
            except PermissionError as error:
                raise UnreachableError(
                    f"S3 refused access to {self}: check the AWS keys and what they may do."
                ) from error
            except FileNotFoundError as error:
                if getattr(error.__cause__, "response", {}).get("Error", {}).get("Code") == "NoSuchBucket":
                    raise UsageError(f'S3 has no bucket "{bucket}".') from error
                return None
        return _stamp_of(found) if found["type"] == "file" and not key.endswith("/") else None

    def _listing(self) -> dict[str, Stamp]:
        if self._stamp() is not None:
            return {}
        folder = f"{self.address.removeprefix(self.prefix).rstrip('/')}/"
        with reaching_s3() as s3:
            found = s3.find(self.prefix + folder, detail=True)
        files = {
            path: facts for path, facts in found.items() if path.startswith(folder) and not path.endswith("/")
        }
        return {
            path.removeprefix(folder): _stamp_of(facts)
            for path, facts in files.items()
            if facts["type"] == "file"
        }

    def _names_in(self, folder: PurePosixPath, start: str = "") -> list[str]:
        """List only the first page of names, which is enough to recognise a table's log."""
        bucket, _, key = f"{folder}/".partition("/")
        with reaching_s3() as s3, suppress(PermissionError, FileNotFoundError):
            page = s3.call_s3("list_objects_v2", Bucket=bucket, Prefix=key + start, Delimiter="/")
            return [each["Key"].removeprefix(key) for each in page.get("Contents", ())]
        return []

    def _full_path(self) -> PurePosixPath:
        return PurePosixPath(self.address.removeprefix(self.prefix))


def _stamp_of(facts: Json) -> Stamp:
    return Stamp(facts["size"], facts["ETag"], facts["LastModified"].timestamp())


def s3_file_system() -> Any:
    """Connect to S3, with the keys and endpoint from the usual AWS variables and files."""
    try:
        from s3fs import S3FileSystem
    except ImportError as error:
        raise UsageError("S3 needs an extra package: install svmq with [s3].") from error
    s3 = S3FileSystem(
        use_listings_cache=False,
        default_block_size=BLOCK_BYTES,
        config_kwargs={"retries": {"mode": "standard"}, **_checksum_options()},
    )
    # s3fs's retries multiply botocore's. Keep them few, so that an unresponsive server fails within a task's
    # time limit.
    s3.retries = 2
    return s3


def _checksum_options() -> dict[str, str]:
    """Turn off botocore's extra checksums for stores other than AWS, many of which refuse them.

    Our files have checksums of their own.
    """
    if not (os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")):
        return {}
    options = ("request_checksum_calculation", "response_checksum_validation")
    return {name: "when_required" for name in options if not os.environ.get(f"AWS_{name.upper()}")}


@contextmanager
def breaking_off(*, unless: type[Exception] | tuple[()] = ()) -> Iterator[None]:
    try:
        yield
    except unless:
        raise
    except Exception as error:
        raise BrokenOffError(f"S3 is not available: {cause_of(error)}.") from error


@contextmanager
def reaching_s3() -> Iterator[Any]:
    with translating_failures("S3"):
        yield s3_file_system()
