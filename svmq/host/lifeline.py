"""Making sure that a child process, with its own children, ends when its parent does."""

import os
import signal
import sys
import threading
from collections.abc import Callable


def die_with_parent(tidy_up: Callable[[], None] = lambda: None) -> None:
    """For a group's leader whose standard input is a pipe from the parent, which closes however that ends."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        try:
            tidy_up()
        finally:
            os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
