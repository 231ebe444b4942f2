"""A user's file, named by a path or by an s3:// URL."""

import hashlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from svmq.core.errors import SvmqError, UnreachableError, UnreadableError, UsageError

PIECE_BYTES = 1 << 20
S3_BLOCK_BYTES = 16 << 20


class S3Object(NamedTuple):
    size: int
    etag: str
    modified: float


def is_url(place: object) -> bool:
    return isinstance(place, str) and place.startswith("s3://")


def s3_file_system() -> Any:
    """It takes its keys and endpoint from the usual AWS variables and files."""
    try:
        from s3fs import S3FileSystem
    except ImportError as error:
        raise UsageError("S3 needs an extra package: install svmq with [s3].") from error
    s3 = S3FileSystem(
        use_listings_cache=False,
        default_block_size=S3_BLOCK_BYTES,
        config_kwargs={"retries": {"mode": "standard"}},
    )
    # Its tries multiply botocore's, and a silent server must be given up on within a task's time limit.
    s3.retries = 2
    return s3


@contextmanager
def reaching_s3() -> Iterator[Any]:
    with translating_failures("S3"):
        yield s3_file_system()


@contextmanager
def translating_failures(storage: str) -> Iterator[None]:
    try:
        yield
    except SvmqError:
        raise
    except Exception as error:  # The S3 libraries' errors share no base with the system's.
        raise UnreachableError(f"{storage} is not available: {cause_of(error)}.") from error


def cause_of(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error).rstrip(".") or type(error).__name__


def fingerprint(place: str) -> str | None:
    """Something that changes whenever the file does. None if there is no such file."""
    if not is_url(place):
        with translating_failures(place):
            status = Path(place).stat() if Path(place).is_file() else None
        return status and f"{status.st_size} {status.st_mtime_ns}"
    found = find_object(place)
    return found and f"{found.size} {found.etag}"


def changed_at(place: str) -> float | None:
    """When the file last changed where it lies. No copy can set this back, as it can the modified time."""
    if is_url(place):
        found = find_object(place)
        return found and found.modified
    with translating_failures(place):
        return Path(place).stat().st_ctime if Path(place).is_file() else None


def find_object(url: str) -> S3Object | None:
    """None only if S3 says that there is no such file. s3fs's own `isfile` says so on any failure."""
    bucket, _, key = url.removeprefix("s3://").partition("/")
    if not bucket or not key or key.endswith("/"):
        raise UsageError(f"{url} names no file: write it as s3://bucket/folder/file.csv.")
    with reaching_s3() as s3:
        try:
            found = s3.info(url)
        except PermissionError as error:
            raise UnreachableError(
                f"S3 refused access to {url}: check the AWS keys and what they may do."
            ) from error
        except FileNotFoundError as error:
            if getattr(error.__cause__, "response", {}).get("Error", {}).get("Code") == "NoSuchBucket":
                raise UsageError(f'S3 has no bucket "{bucket}".') from error
            return None
    return (
        S3Object(found["size"], found["ETag"], found["LastModified"].timestamp())
        if found["type"] == "file"
        else None
    )


def read_pieces(place: str) -> Generator[bytes, None, None]:
    if not is_url(place):
        yield from _read(place, open)
    elif find_object(place) is None:  # s3fs would read a folder as an empty file.
        raise UnreadableError(f"{place} cannot be read: no such file.")
    else:
        with reaching_s3() as s3:
            yield from _read(place, s3.open)


def sha256_of(place: str) -> str:
    digest = hashlib.sha256()
    for piece in read_pieces(place):
        digest.update(piece)
    return digest.hexdigest()


def _read(place: str, opener: Any) -> Iterator[bytes]:
    try:
        with opener(place, "rb") as file:
            while piece := file.read(PIECE_BYTES):
                yield piece
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
        cause = error.strerror or (
            "no such file" if isinstance(error, FileNotFoundError) else "not permitted"
        )
        raise UnreadableError(f"{place} cannot be read: {cause.lower()}.") from error
