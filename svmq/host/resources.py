"""What the host grants this process: a user, cores and memory. A container grants less than the host has."""

import getpass
import math
import os
from pathlib import Path


def local_user() -> str:
    """Name the local user, as in "ann@local". No API key can have that name, as none may hold an @."""
    try:
        return f"{getpass.getuser()}@local"
    except (KeyError, OSError):  # A container's user often has no name.
        return f"{os.getuid()}@local"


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
    except (OSError, ValueError):  # The limit is absent, or is the word "max".
        return []
