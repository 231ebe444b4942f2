"""Turning the errors of the system and of libraries into ours."""

from collections.abc import Iterator
from contextlib import contextmanager

from svmq.core.errors import SvmqError, UnreachableError


@contextmanager
def translating_failures(what: str) -> Iterator[None]:
    try:
        yield
    except SvmqError:
        raise
    except Exception as error:  # The S3 libraries' errors share no base with the system's.
        raise UnreachableError(f"{what} is not available: {cause_of(error)}.") from error


def cause_of(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error).rstrip(".") or type(error).__name__
