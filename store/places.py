"""A user's file, named by a path or by an s3:// URL."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from svmq.core.errors import InputError, SvmqError, UnreachableError, UsageError

PIECE_BYTES = 1 << 20


def is_url(place: object) -> bool:
    return isinstance(place, str) and place.startswith("s3://")


@contextmanager
def reaching_s3() -> Iterator[Any]:
    """The file system, which takes its keys and endpoint from the usual AWS variables and files."""
    try:
        from s3fs import S3FileSystem
    except ImportError as error:
        raise UsageError("S3 needs an extra package: install svmq with [s3].") from error
    with translating_failures("S3"):
        yield S3FileSystem(use_listings_cache=False)


@contextmanager
def translating_failures(storage: str) -> Iterator[None]:
    try:
        yield
    except SvmqError:
        raise
    except Exception as error:  # The S3 libraries' errors share no base with the system's.
        cause = getattr(error, "strerror", None) or str(error).rstrip(".") or type(error).__name__
        raise UnreachableError(f"{storage} is not available: {cause}.") from error


def fingerprint(place: str) -> str | None:
    """Something that changes whenever the file does. None if there is no such file."""
    if not is_url(place):
        with translating_failures(place):
            status = Path(place).stat() if Path(place).is_file() else None
        return status and f"{status.st_size} {status.st_mtime_ns}"
    with reaching_s3() as s3:
        try:
            found = s3.info(place)
        except FileNotFoundError:
            return None
    return f"{found['size']} {found['ETag']}" if found["type"] == "file" else None


def read_pieces(place: str) -> Generator[bytes, None, None]:
    if is_url(place):
        with reaching_s3() as s3:
            yield from _read(place, s3.open)
    else:
        yield from _read(place, open)


def _read(place: str, opener: Any) -> Iterator[bytes]:
    try:
        with opener(place, "rb") as file:
            while piece := file.read(PIECE_BYTES):
                yield piece
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
        cause = error.strerror or (
            "no such file" if isinstance(error, FileNotFoundError) else "not permitted"
        )
        message = f"{place} cannot be read: {cause.lower()}."
        raise InputError(message, message) from error
