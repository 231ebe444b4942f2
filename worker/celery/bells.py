"""Waking a worker as soon as the filesystem broker has a message for it, so that it need not poll quickly.

A *bell* is a named pipe, and to *ring* it is to write one byte. It carries no data, so a lost ring only
delays the message until the next poll.
"""

import errno
import os
from contextlib import suppress
from pathlib import Path


def hang_bell(folder: Path, queue: str) -> int | None:
    """Create a queue's bell, and return a descriptor that becomes readable at each ring.

    Returns None if the file system has no named pipes.
    """
    for old in folder.glob("*.bell"):
        ring(folder, old.stem)
    draft = folder / f"{queue}.new"
    try:
        os.mkfifo(draft, 0o600)
        # Open for writing too, or the pipe would report end-of-file whenever it has no writer.
        bell = os.open(draft, os.O_RDWR | os.O_NONBLOCK)
        draft.rename(folder / f"{queue}.bell")
    except OSError:
        return None
    return bell


def ring(folder: Path, queue: str) -> None:
    """Ring a queue's bell, or remove the bell if nobody listens to it any more."""
    path = folder / f"{queue}.bell"
    with suppress(OSError):
        try:
            bell = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno == errno.ENXIO:
                path.unlink()
            return
        with os.fdopen(bell, "wb", buffering=0) as pipe:
            pipe.write(b".")
