"""Tuning a process of our own. None of this is for a user's program that only imports svmq."""

import atexit
import ctypes
import gc
import os
import sys
import threading

# Against a process of ordinary priority this leaves a quarter of a core. Much less would put at risk what
# runs by the clock in a task's process: its time limit, the renewal of its lease, and SQLite's write lock.
NICENESS = 5
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # As in glibc's malloc.h.

_is_a_command = False


def become_a_command() -> None:
    """Tune this process as svmq's command. Call it before NumPy's BLAS starts a thread for each core."""
    global _is_a_command
    _is_a_command = True
    collect_garbage_seldom()
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))
    _keep_freed_memory()
    # Pydantic's search for plugins would read every installed package's metadata.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")


def _keep_freed_memory() -> None:
    """Each block of rows would otherwise take its memory from the system afresh, a page at a time."""
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "2000")  # Arrow's allocator, in milliseconds.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_MMAP_THRESHOLD, 32 << 20)
        mallopt(_TRIM_THRESHOLD, 64 << 20)


def may_fork() -> bool:
    """Say whether a fork is safe: in our own command, on Linux, before it has a thread or a database open."""
    untouched = threading.active_count() == 1 and not _may_have_used_a_database()
    return _is_a_command and untouched and sys.platform == "linux"


def _may_have_used_a_database() -> bool:
    return "sqlalchemy" in sys.modules


def collect_garbage_seldom() -> None:
    """Collect garbage less often, since imports make many lasting objects and sweeps slow the start."""
    gc.set_threshold(400_000)
    atexit.register(gc.freeze)


def lower_priority() -> None:
    """Let other processes have the CPU first. Call it before starting threads, which then inherit it."""
    os.nice(NICENESS)
