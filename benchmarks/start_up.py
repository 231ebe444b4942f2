"""The time of three short commands, and the CPU share of an idle service, against the last release.

SVMQ_TEST_DATA=... python -m benchmarks.start_up
"""

import subprocess
import time

import psutil

from benchmarks.commands import SVMQ, fresh_home, run
from benchmarks.datasets import data_path
from benchmarks.measure import hardware
from benchmarks.peers.release import VERSION, release_command
from tests.support.servers import free_port

REPEATS, IDLE_SECONDS = 7, 15


def seconds(command: list) -> float:
    return run(*command).seconds


def idle_share(svmq: list) -> float:
    ports = ["--port", str(free_port()), "--flower-port", str(free_port())]
    with psutil.Popen(
        [*svmq, "up", *ports], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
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
    german = data_path("german_credit.csv")
    train = ["train", german, "--target", "creditability", "--positive", "bad", "--name", "m", "--fresh"]
    with fresh_home() as folder:
        (folder / "ten.csv").write_text("".join(german.read_text().splitlines(True)[:11]))
        sides = [SVMQ, release_command(folder)]
        commands = {
            "train German credit": train,
            "score ten rows": ["score", "m", folder / "ten.csv", "-o", folder / "out.csv"],
            "models list": ["models", "list"],
        }
        print(f"{hardware()}\nThe least of {REPEATS}\n\n{'':20}  now  {VERSION}  ratio")
        for name, command in commands.items():
            rounds = [[seconds([*svmq, *command]) for svmq in sides] for _ in range(REPEATS)]
            now, then = map(min, zip(*rounds, strict=True))
            print(f"{name:20}{now:5.2f}{then:7.2f}{now / then:7.2f}", flush=True)
        now, then = map(idle_share, sides)
        print(f"{'up, idle':20}{now:5.1%}{then:7.1%}{now / then:7.2f}")


if __name__ == "__main__":
    main()
