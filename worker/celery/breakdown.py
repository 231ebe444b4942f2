"""How a command learns why its own worker cannot run tasks."""

from contextlib import suppress
from pathlib import Path

CAUSE = "breakdown.txt"
# The worker itself is sound, so the command repeats this note as its own error.
DATABASE_FAULT = "database-fault.txt"


def leave_note(folder: str, cause: str, note: str = CAUSE) -> None:
    with suppress(OSError):
        Path(folder, note).write_bytes(cause.encode(errors="replace"))


def read_note(folder: str, note: str = CAUSE) -> str | None:
    with suppress(OSError):
        return Path(folder, note).read_bytes().decode(errors="replace")
    return None
