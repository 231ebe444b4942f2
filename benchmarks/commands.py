"""Running whole commands as a user would, with their time and memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

SVMQ = [sys.executable, "-m", "svmq"]
# The model of the solver's reference answer, which scikit-learn can fit too.
TEXTBOOK = ["--kernel", "rbf", "--loss", "hinge", "--scale", "standard", "--class-weight", "none"]
REPEATS = 3


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_mb: float  # Of the largest process.
    output: str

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


def run(*command: object, **settings: object) -> Measured:
    environment = os.environ | {f"SVMQ_{name.upper()}": str(value) for name, value in settings.items()}
    peak_mb, started = 0.0, time.perf_counter()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen([*map(str, command)], env=environment, stdout=output, stderr=errors)
        while True:
            with suppress(psutil.TimeoutExpired):
                code = process.wait(0.2)
                break
            peak_mb = max(peak_mb, _peak_of_family(process))
        seconds = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if code:
            raise subprocess.SubprocessError(errors.read())
        return Measured(seconds, peak_mb, output.read())


def median_run(command: list, repeats: int = REPEATS, **settings: object) -> Measured:
    runs = [run(*command, **settings) for _ in range(repeats)]
    return sorted(runs, key=lambda found: found.seconds)[repeats // 2]


def _peak_of_family(process: psutil.Process) -> float:
    peak_kb = 0
    with suppress(psutil.Error, OSError, IndexError):
        for member in (process, *process.children(recursive=True)):
            status = Path(f"/proc/{member.pid}/status").read_text()
            peak_kb = max(peak_kb, int(status.partition("VmHWM:")[2].split()[0]))
    return peak_kb / 1024
