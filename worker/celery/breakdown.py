"""Why a worker cannot run tasks, and how a command learns that from its own worker."""

from contextlib import suppress
from pathlib import Path

from svmq.core.errors import SvmqError

_NOTE = "breakdown.txt"


def describe(error: BaseException) -> str:
    """Only errors that concern the host are quoted, as another's message might hold a customer's value."""
    if isinstance(error, SvmqError):
        return str(error)
    quoted = isinstance(error, ImportError | OSError | RuntimeError)
    message = str(error).partition("\n")[0].rstrip(".") if quoted else ""
    return f"{type(error).__name__}: {message}." if message else f"{type(error).__name__}."


def leave_note(folder: str, cause: str) -> None:
    with suppress(OSError):
        Path(folder, _NOTE).write_bytes(cause.encode(errors="replace"))


def read_note(folder: str) -> str | None:
    with suppress(OSError):
        return Path(folder, _NOTE).read_bytes().decode(errors="replace")
    return None
