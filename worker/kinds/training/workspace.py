"""Handing the solver's memory from one task to the next in the same process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from svmq.core.compute.memory import Workspace


class WorkspaceKeeper:
    """An idle worker gives the memory back to the system."""

    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._kept: Workspace | None = None
        self._timer: threading.Timer | None = None

    @contextmanager
    def lend(self) -> Iterator[Workspace]:
        if self._timer is not None:
            self._timer.cancel()
        workspace, self._kept = self._kept or Workspace(lasting=True), None
        try:
            yield workspace
        finally:
            self._kept = workspace
            self._timer = threading.Timer(self._idle_seconds, self._let_go)
            self._timer.daemon = True
            self._timer.start()

    def _let_go(self) -> None:
        self._kept = None
