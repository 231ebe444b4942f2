"""Running whole commands as a user would, with their time and memory."""

import json
import os
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.ready_threads import SAMPLE_SECONDS, ReadyThreads, count_ready, thread_settings

PYTHON = [sys.executable, "-m"]
SVMQ = [*PYTHON, "svmq"]
# The model of the solver's reference answer, which scikit-learn can fit too.
TEXTBOOK = ["--kernel", "rbf", "--loss", "hinge", "--scale", "standard", "--class-weight", "none"]
REPEATS = 3
WEIGH_SECONDS = 0.2


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_mb: float  # Of the largest process.
    output: str
    ready: ReadyThreads | None

    def json(self):
        return json.loads(self.output)


@contextmanager
def fresh_home() -> Iterator[Path]:
    """A scratch folder that also holds svmq's home folder, for this process and its children."""
    with tempfile.TemporaryDirectory(prefix="svmq-bench-") as folder:
        for name in [name for name in os.environ if name.startswith("SVMQ_") and name != "SVMQ_TEST_DATA"]:
            del os.environ[name]
        os.environ["SVMQ_HOME"] = f"{folder}/home"
        yield Path(folder)


def run(*command: object, cores: int | None = None, **settings: object) -> Measured:
    """Run a command with these svmq settings. With `cores`, run it for a projection onto so many."""
    environment = os.environ | (thread_settings(cores) if cores else {})
    environment |= {f"SVMQ_{name.upper()}": str(value) for name, value in settings.items()}
    peak_mb, ready = 0.0, ReadyThreads()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = sampled = weighed = time.perf_counter()
        process = psutil.Popen([*map(str, command)], env=environment, stdout=output, stderr=errors)
        with os.fdopen(os.pidfd_open(process.pid)) as ended:
            while not select.select([ended], [], [], SAMPLE_SECONDS if cores else WEIGH_SECONDS)[0]:
                now = time.perf_counter()
                ready.seconds[count_ready()] += now - sampled
                sampled = now
                if now >= weighed + WEIGH_SECONDS:
                    peak_mb, weighed = max(peak_mb, _peak_of_family(process)), now
        seconds = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if process.wait():
            raise subprocess.SubprocessError(errors.read())
        return Measured(seconds, peak_mb, output.read(), ready if cores else None)


def median_run(command: list, repeats: int = REPEATS, **settings: object) -> Measured:
    runs = [run(*command, **settings) for _ in range(repeats)]
    return sorted(runs, key=lambda found: found.seconds)[repeats // 2]


def _peak_of_family(process: psutil.Process) -> float:
    peak_kb = 0
    for member in (process, *process.children(recursive=True)):
        with suppress(OSError, IndexError):  # It has just ended.
            status = Path(f"/proc/{member.pid}/status").read_text()
            peak_kb = max(peak_kb, int(status.partition("VmHWM:")[2].split()[0]))
    return peak_kb / 1024
