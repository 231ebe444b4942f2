"""The CPU time of two short commands and of an idle service, against release 0.1.0.

    SVMQ_TEST_DATA=... python -m benchmarks.start_up

The release is taken from this clone's history. Both score ten rows with a linear model.
"""

import ctypes
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchmarks.commands import fresh_home
from benchmarks.datasets import data_path
from benchmarks.measure import hardware
from tests.support.servers import free_port

RELEASE = "8f3f123"
ROOT = Path(__file__).parent.parent
REPEATS, IDLE_SECONDS = 7, 15
_ADOPT_ORPHANS = 36  # For prctl.


def cpu_seconds(command: list, environment: dict) -> float:
    """Of the command and all its descendants, also those that it leaves to die."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, env=environment, check=True, capture_output=True)
    while psutil.Process().children():
        os.wait()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def idle_share(svmq: list, environment: dict) -> float:
    ports = ["--port", str(free_port()), "--flower-port", str(free_port())]
    with psutil.Popen(
        [*svmq, "up", *ports], env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as up:
        waiting = {"worker_ready", "scheduler_ready", "flower_ready", "api_ready"}
        while waiting:
            line = next(up.stdout)
            waiting = {event for event in waiting if event not in line}
        time.sleep(IDLE_SECONDS / 3)
        family = [up, *up.children(recursive=True)]
        before = sum(sum(each.cpu_times()[:2]) for each in family)
        time.sleep(IDLE_SECONDS)
        used = sum(sum(each.cpu_times()[:2]) for each in family) - before
        up.terminate()
        up.communicate()
    return used / IDLE_SECONDS


def main() -> None:
    ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, 1, 0, 0, 0)
    svmq, lines = (
        [sys.executable, "-P", "-m", "svmq"],
        data_path("credit_default.csv").read_text().splitlines(True),
    )
    with fresh_home() as folder:
        (folder / "train.csv").write_text("".join(lines[:3001]))
        (folder / "ten.csv").write_text("".join(lines[:11]))
        subprocess.run(["git", "clone", "-q", ROOT, folder / "release"], check=True)
        subprocess.run(["git", "-C", folder / "release", "checkout", "-q", RELEASE], check=True)
        sides = [
            os.environ | {"PYTHONPATH": str(source), "SVMQ_HOME": str(folder / f"home-{source.name}")}
            for source in (ROOT, folder / "release")
        ]
        train = [
            "train",
            folder / "train.csv",
            "--target",
            "default",
            "--id",
            "ID",
            "--name",
            "m",
            "--kernel",
            "linear",
        ]
        commands = {
            "score, ten rows": ["score", "m", folder / "ten.csv", "-o", folder / "out.csv"],
            "models list": ["models", "list"],
        }
        for side in sides:
            cpu_seconds([*svmq, *train], side)
        print(f"{hardware()}\nThe least of {REPEATS}\n\n{'':18}  now  0.1.0  ratio")
        for name, command in commands.items():
            rounds = [[cpu_seconds([*svmq, *command], side) for side in sides] for _ in range(REPEATS)]
            now, then = map(min, zip(*rounds, strict=True))
            print(f"{name:18}{now:5.2f}{then:7.2f}{now / then:7.2f}", flush=True)
        now, then = (idle_share(svmq, side) for side in sides)
        print(f"{'up, idle':18}{now:5.1%}{then:7.1%}{now / then:7.2f}")


if __name__ == "__main__":
    main()
