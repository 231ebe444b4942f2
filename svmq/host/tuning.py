"""Process-wide tuning for svmq's own commands and workers, never for a program that only imports svmq."""

import atexit
import ctypes
import gc
import os
import sys
import threading
from importlib import import_module

# At this niceness, a process that competes with one of normal priority gets about a quarter of a core. With
# much less, a task could hit its time limit, fail to renew its lease or hold SQLite's write lock too long.
NICENESS = 5
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # These are the numbers in glibc's malloc.h.

_is_a_command = False


def become_a_command() -> None:
    """Tune this process as svmq's command. Call it before NumPy's BLAS starts a thread for each core."""
    global _is_a_command
    _is_a_command = True
    collect_garbage_seldom()
    keep_freed_memory()
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))
    # Pydantic's search for plugins would read every installed package's metadata.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # If it can, httpx imports a command line of its own, and with it Click, Rich and Pygments.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]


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


def keep_freed_memory() -> None:
    """Make the allocators reuse freed memory. Call it before Arrow is imported.

    Each piece of an input would otherwise get freshly zeroed pages from the kernel, which costs a large
    scoring run 8% of its CPU time.
    """
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "2000")  # Arrow's allocator reads this, in milliseconds.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # macOS has none.
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)
        mallopt(_M_ARENA_MAX, 1)  # Or each thread would keep freed memory that no other can use.


def collect_recent_garbage() -> None:
    """Free the cycles that a task left. The collector counts objects, and would let large arrays pile up."""
    gc.collect(1)


def release_freed_memory() -> None:
    """Give freed memory back to the system, so that one large task's does not add to the next one's."""
    gc.collect()
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)


def import_without(module: str, optional: str) -> None:
    """Import a library as if one of its optional dependencies were missing. Others can still import that."""
    if optional not in sys.modules:
        sys.modules[optional] = None  # type: ignore[assignment]
        try:
            import_module(module)
        finally:
            del sys.modules[optional]


def lower_priority() -> None:
    """Let other processes have the CPU first. Call it before starting threads, which then inherit it."""
    os.nice(NICENESS)
