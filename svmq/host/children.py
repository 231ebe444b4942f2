"""Child processes that never outlive their parent.

A child leads a process group, so one signal reaches its own children too. Its standard input is its
lifeline: a pipe from the parent, which the system closes however the parent ends.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import BinaryIO


class Child:
    """Runs `python -m module arguments`. That module must call `die_with_parent`."""

    def __init__(
        self, module: str, *arguments: str, environment: Mapping[str, str], log: BinaryIO | None = None
    ) -> None:
        self._killed = False
        self._process = subprocess.Popen(
            # -P keeps the user's folder off the import path.
            [sys.executable, "-P", "-m", module, *arguments],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

    def has_stopped(self) -> bool:
        return self._process.poll() is not None

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def wait(self) -> None:
        self._process.wait()

    def kill(self) -> None:
        """End it at once, with any children that it has or has left behind."""
        if self._killed:  # By now the group's number may be another program's.
            return
        self._killed = True
        with self._process, suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)


def die_with_parent(tidy_up: Callable[[], None] = lambda: None) -> None:
    """Called in a `Child`. Once the lifeline closes, it tidies up and kills its whole group."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        try:
            tidy_up()
        finally:
            os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
