"""Handing the solver's memory from one fit to the next in the same process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from svmq.core.compute.memory import Workspace


class WorkspaceKeeper:
    """Lends one workspace to successive fits, and frees it after `idle_seconds` without one.

    If several fits run at once, one gets the kept workspace and the others get new ones.
    """

    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._kept: Workspace | None = None
        self._timer: threading.Timer | None = None
        self._lock = threading.Lock()

    @contextmanager
    def lend(self) -> Iterator[Workspace]:
        with self._lock:
            if self._timer is not None:
                self._timer.cancel()
            workspace, self._kept = self._kept or Workspace(lasting=True), None
        try:
            yield workspace
        finally:
            with self._lock:
                self._kept = workspace
                self._timer = threading.Timer(self._idle_seconds, self._let_go)
                self._timer.daemon = True
                self._timer.start()

    def _let_go(self) -> None:
        self._kept = None
