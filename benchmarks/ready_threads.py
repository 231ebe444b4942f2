"""Projecting a command's time onto more cores than this machine has.

Start the command with as many processes or threads as it would have on the larger machine. About every
millisecond we ask Linux how many threads are running or waiting for a core. A moment in which eight were
ready and two could run would pass four times as fast on eight cores or more. A moment in which none was
ready counts in full.

The count is of the whole machine, so it includes servers and threads that live for only a moment, and nothing
else may run meanwhile. Memory bandwidth and networks are ignored, and so is a wait for a disk or a timer
while other threads keep the cores busy. `python -m benchmarks.known_loads` shows how far off it can be.
"""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

SAMPLE_SECONDS = 0.001


def count_ready() -> int:
    """Count the threads that are running or waiting for a core, apart from the one that asks."""
    return max(0, int(Path("/proc/loadavg").read_bytes().split()[3].partition(b"/")[0]) - 1)


def thread_settings(cores: int) -> dict[str, str]:
    """Return the environment in which svmq and its peers work as they would on so many cores.

    OpenMP's idle threads are told to sleep, because a thread that spins would look busy.
    """
    counts = dict.fromkeys(("SVMQ_WORKERS", "POLARS_MAX_THREADS", "OMP_NUM_THREADS"), str(cores))
    return counts | {"OMP_WAIT_POLICY": "passive"}


@dataclass(frozen=True)
class ReadyThreads:
    """How many seconds were spent with each number of threads ready, on a machine of `real_cores`."""

    seconds: Counter[int] = field(default_factory=Counter)
    real_cores: int = os.cpu_count() or 1

    def cpu_seconds(self) -> float:
        return sum(seconds * min(ready, self.real_cores) for ready, seconds in self.seconds.items())

    def projected(self, cores: int, when: range | None = None) -> float:
        """Return the seconds on so many cores. `when` keeps only the moments with those numbers ready."""
        return sum(
            seconds * min(ready, self.real_cores) / min(ready, cores) if ready else seconds
            for ready, seconds in self.seconds.items()
            if when is None or ready in when
        )

    def at_best(self, cores: int) -> float:
        """Return the seconds if every moment with several threads ready could use all the cores.

        Threads with very short pieces of work finish one after another here, so `projected` undercounts
        them. This bound gives a peer the benefit of that doubt.
        """
        alone = self.seconds[0] + self.seconds[1]
        return alone + (self.cpu_seconds() - self.seconds[1]) / cores
