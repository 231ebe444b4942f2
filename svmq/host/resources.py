"""Who runs this process, and how much of the machine it may use, which in a container is not all."""

import atexit
import gc
import getpass
import math
import os
from pathlib import Path


def local_user() -> str:
    """No API key can have such a name, because none may hold an @."""
    try:
        return f"{getpass.getuser()}@local"
    except (KeyError, OSError):  # A container's user often has no name.
        return f"{os.getuid()}@local"


def collect_garbage_seldom() -> None:
    """For a process of our own. Imports make many lasting objects, and sweeping them slows a start."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _cgroup_limit("cpu.max")
    return min(cores, math.ceil(quota[0] / quota[1])) if quota else cores


def usable_memory_mb() -> float:
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([installed, *_cgroup_limit("memory.max")]) / 2**20


def _cgroup_limit(name: str) -> list[int]:
    try:
        return [int(word) for word in Path("/sys/fs/cgroup", name).read_text().split()]
    except (OSError, ValueError):  # No such control, or the word "max".
        return []
