"""Splitting a compiled loop across threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_WORK_PER_THREAD = 20_000_000  # It takes this many multiply-adds to outweigh starting a thread.


def share_out(run: Callable[[int, int], None], count: int, work_each: int, threads: int) -> None:
    """Call `run(first, last)` on ranges that together cover `count` independent items.

    No thread outlives the call, so the process stays safe to fork.
    """
    parts = min(threads, count, count * work_each // _WORK_PER_THREAD)
    if parts <= 1:
        run(0, count)
        return
    edges = [count * part // parts for part in range(parts + 1)]
    with ThreadPoolExecutor(parts - 1) as pool:
        others = pool.map(run, edges[1:-1], edges[2:])
        run(0, edges[1])
        list(others)
