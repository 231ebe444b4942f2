"""Describing an unexpected error in one sentence, in place of a traceback."""

import traceback
from pathlib import Path

from svmq.core.errors import SvmqError


def describe(error: BaseException) -> str:
    """Describe an error. Only messages about the host are quoted, as others may hold a customer's value."""
    if isinstance(error, SvmqError):
        return str(error)
    quoted = isinstance(error, ImportError | OSError | RuntimeError)
    message = str(error).partition("\n")[0].rstrip(".") if quoted else ""
    return f"{type(error).__name__}: {message}." if message else f"{type(error).__name__}."


def unexpected(error: BaseException) -> SvmqError:
    """Return the error to show instead. It names the last line of svmq that ran, for a bug report."""
    frames = list(traceback.walk_tb(error.__traceback__))
    ours = [each for each in frames if each[0].f_globals.get("__name__", "").startswith("svmq.")]
    frame, line = (ours or frames)[-1]
    file = Path(*Path(frame.f_code.co_filename).parts[-2:])
    return SvmqError(f"svmq met an unexpected error in {file}, line {line}: {describe(error)}")
