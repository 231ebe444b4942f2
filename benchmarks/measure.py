"""Measuring fairly: a fresh process for each figure, on stated hardware."""

import multiprocessing
import os
import platform
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import psutil


def hardware() -> str:
    """One line that names the CPU, the cores and memory at hand, and the system."""
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text().splitlines() if cpu_info.exists() else []
    facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    name = facts.get("model name") or platform.processor() or platform.machine()
    flags = facts.get("flags", "").split()
    vectors = ", AVX-512" if "avx512f" in flags else ", AVX2" if "avx2" in flags else ""
    memory_gb = psutil.virtual_memory().total / 2**30
    return f"{name}{vectors}, {os.cpu_count()} cores, {memory_gb:.0f} GB, Python {platform.python_version()}"


def use_one_core() -> None:
    """Confine this process and its future children to one core, and tell thread pools so."""
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def least_cpu_seconds(work: Callable[[], Any], *, repeats: int = 5, budget_seconds: float = 3.0) -> float:
    """The best of several runs, or of fewer when they are slow. Noise only ever adds time."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget_seconds:
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peak_memory_mb() -> float:
    """The most memory that this process has held, with its libraries and data."""
    status = Path("/proc/self/status")
    if status.exists():
        # On Linux, getrusage would also count what the parent held when it forked.
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a module-level function where no earlier work has warmed a cache or raised the peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
