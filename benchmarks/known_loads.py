"""A check of the projection, on loads whose time on many cores is known.

    python -m benchmarks.known_loads [--cores 16]

Each load adds up the CPU time of its own longest chain, which is what it would take with a core for each
thread. A ratio under 1 means that the projection flatters the load.
"""

import argparse
import hashlib
import multiprocessing
import sys
import time
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

ROUNDS_PER_MS = 3_000


def compute(ms: float) -> float:
    """Compute for roughly so long, without the GIL, and return the CPU seconds that it took."""
    started = time.thread_time()
    hashlib.pbkdf2_hmac("sha256", b"", b"", int(ms * ROUNDS_PER_MS))
    return time.thread_time() - started


def interpret(ms: float) -> float:
    """Do the same in Python, which holds the GIL."""
    started = time.thread_time()
    while time.thread_time() < started + ms / 1000:
        sum(range(1000))
    return time.thread_time() - started


def sleep(ms: float) -> float:
    time.sleep(ms / 1000)
    return ms / 1000


def compute_and_sleep(ms: float) -> float:
    return sum(compute(0.18 * ms) + sleep(0.02 * ms) for _ in range(5))


def in_pool(make_pool: Callable[[int], Executor], count: int, ms: float, work: Callable = compute) -> list:
    with make_pool(count) as pool:
        return list(pool.map(work, [ms] * count))


def by_turns(cores: int, ms: float, turns: int) -> float:
    with ThreadPoolExecutor(cores) as pool:
        return sum(compute(ms) + max(pool.map(compute, [ms] * cores)) for _ in range(turns))


threads = partial(in_pool, ThreadPoolExecutor)
processes = partial(in_pool, partial(ProcessPoolExecutor, mp_context=multiprocessing.get_context("fork")))

LOADS: dict[str, Callable[[int], float]] = {
    "Serial": lambda _: compute(400),
    "Sleeping": lambda _: sleep(400),
    "Fully parallel": lambda cores: max(threads(cores, 200)),
    "Four threads": lambda _: max(threads(4, 300)),
    "A tenth of the work is serial": lambda cores: compute(cores * 100 / 9) + max(threads(cores, 100)),
    "Threads that hold the GIL": lambda cores: sum(threads(cores, 30, interpret)),
    "Threads that live for 20 ms": lambda cores: sum(max(threads(cores, 20)) for _ in range(6)),
    "Processes that live for 50 ms": lambda cores: sum(max(processes(cores, 50)) for _ in range(3)),
    "Serial and parallel by turns of 20 ms": lambda cores: by_turns(cores, 20, 6),
    "By turns of 1 ms": lambda cores: by_turns(cores, 1, 120),
    "Threads that sleep a tenth of the time": lambda cores: max(threads(cores, 200, compute_and_sleep)),
}


def check(cores: int) -> None:
    # These are imported here so that a load starts quickly.
    from benchmarks.commands import run
    from benchmarks.measure import hardware

    print(f"{hardware()}\n\n{f'Seconds on {cores} cores':40}   Known  Projected  Ratio  At best")
    for name in LOADS:
        found = run(sys.executable, "-m", __spec__.name, "--load", name, "--cores", cores, cores=cores)
        known, projected, at_best = (
            float(found.output),
            found.ready.projected(cores),
            found.ready.at_best(cores),
        )
        print(f"{name:40}{known:8.2f}{projected:11.2f}{projected / known:7.2f}{at_best:9.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cores", type=int, default=16)
    parser.add_argument(
        "--load", choices=LOADS, metavar="NAME", help="run one load, and print its known time"
    )
    options = parser.parse_args()
    if options.load:
        starting = time.process_time()
        print(starting + LOADS[options.load](options.cores))
    else:
        check(options.cores)


if __name__ == "__main__":
    main()
