"""A part of the service as a child process, which is restarted if it dies and never outlives its parent."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from svmq.cli.terminal import say
from svmq.host.lifeline import die_with_parent
from svmq.host.settings import Settings

RESTART_SECONDS = 1
LONGEST_RESTART_SECONDS = 60


class Part:
    def __init__(self, settings: Settings, *arguments: str) -> None:
        self._arguments, self._environment = arguments, settings.as_environment()
        self._wait_seconds, self._restart_at = float(RESTART_SECONDS), 0.0
        self._start()

    def has_stopped(self) -> bool:
        return self.process.poll() is not None

    def keep_running(self) -> None:
        if not self.has_stopped():
            return
        now = time.monotonic()
        if not self._restart_at:
            self.kill()
            quick = now - self._started_at < LONGEST_RESTART_SECONDS
            self._wait_seconds = (
                min(2 * self._wait_seconds, LONGEST_RESTART_SECONDS) if quick else RESTART_SECONDS
            )
            self._restart_at = now + self._wait_seconds
            say(
                f"The {self._arguments[0]} stopped, and starts again in {self._wait_seconds:g} seconds.",
                "yellow",
            )
        elif now >= self._restart_at:
            self._start()

    def kill(self) -> None:
        """Its children too."""
        if not self._restart_at:
            with self.process, suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def _start(self) -> None:
        self._started_at, self._restart_at = time.monotonic(), 0.0
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "svmq.cli.parts", *self._arguments],
            env=self._environment,
            stdin=subprocess.PIPE,
            start_new_session=True,
        )


def stop_all(parts: Sequence[Part]) -> None:
    with suppress(KeyboardInterrupt):
        for part in parts:
            part.process.terminate()
        for part in parts:
            part.process.wait()
    for part in parts:
        part.kill()


if __name__ == "__main__":
    from svmq.cli.main import main

    die_with_parent()
    main()
