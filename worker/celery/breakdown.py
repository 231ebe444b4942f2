"""Files in which a command's private worker records why it cannot run tasks, for the command to report."""

from contextlib import suppress
from pathlib import Path

CAUSE = "breakdown.txt"
# This note blames the database, not the worker, so the command raises its text unchanged.
DATABASE_FAULT = "database-fault.txt"


def leave_note(folder: str, cause: str, note: str = CAUSE) -> None:
    with suppress(OSError):
        Path(folder, note).write_bytes(cause.encode(errors="replace"))


def read_note(folder: str, note: str = CAUSE) -> str | None:
    with suppress(OSError):
        return Path(folder, note).read_bytes().decode(errors="replace")
    return None
