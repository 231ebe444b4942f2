"""The processes that `svmq up` runs, each of which is started again if it dies."""

import time
from collections.abc import Sequence
from contextlib import suppress

from svmq.cli.terminal import say
from svmq.host.children import Child
from svmq.host.settings import Settings

RESTART_SECONDS = 1
LONGEST_RESTART_SECONDS = 60


class RunningProcess:
    """The command `svmq arguments`, in a child process."""

    def __init__(self, settings: Settings, *arguments: str) -> None:
        self._arguments, self._environment = arguments, settings.as_environment()
        self._wait_seconds = RESTART_SECONDS
        self._restart_at: float | None = None
        self._start()

    def keep_running(self) -> None:
        """Restart the process if it has died. Call this repeatedly.

        A process that keeps dying soon after its start waits twice as long each time.
        """
        if not self.child.has_stopped():
            return
        now = time.monotonic()
        if self._restart_at is None:
            self.child.kill()
            died_young = now - self._started_at < LONGEST_RESTART_SECONDS
            self._wait_seconds = (
                min(2 * self._wait_seconds, LONGEST_RESTART_SECONDS) if died_young else RESTART_SECONDS
            )
            self._restart_at = now + self._wait_seconds
            say(
                f"The {self._arguments[0]} stopped, and starts again in {self._wait_seconds} seconds.",
                "yellow",
            )
        elif now >= self._restart_at:
            self._start()

    def _start(self) -> None:
        self._started_at = time.monotonic()
        self._restart_at = None
        self.child = Child("svmq.cli.as_child", *self._arguments, environment=self._environment)


def stop_all(processes: Sequence[RunningProcess]) -> None:
    """Let each process finish its work, unless Ctrl-C comes first."""
    with suppress(KeyboardInterrupt):
        for process in processes:
            process.child.ask_to_stop()
        for process in processes:
            process.child.wait()
    for process in processes:
        process.child.kill()
