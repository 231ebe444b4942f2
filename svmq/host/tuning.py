"""Tuning a process of our own. None of this is for a user's program that only imports svmq."""

import atexit
import gc
import os

# Against a process of ordinary priority this leaves a quarter of a core. Much less would put at risk what
# runs by the clock in a task's process: its time limit, the renewal of its lease, and SQLite's write lock.
NICENESS = 5


def collect_garbage_seldom() -> None:
    """Imports make many lasting objects, and sweeping them slows a start."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def lower_priority() -> None:
    """Let other processes have the CPU first. Call it before starting threads, which then inherit it."""
    os.nice(NICENESS)
