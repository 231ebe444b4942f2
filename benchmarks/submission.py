"""What a large training submission costs the API's process, and the predictions that it serves meanwhile.

    SVMQ_TEST_DATA=... python -m benchmarks.submission [--rows 2000000]

The file is credit_default, resampled. One caller asks for predictions throughout, one after another.
"""

import argparse
import itertools
import os
import threading
import time
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil

import svmq
from benchmarks.commands import SVMQ, fresh_home, run
from benchmarks.datasets import data_path
from benchmarks.measure import hardware
from benchmarks.online import serving

IDLE_SECONDS = 5
PAUSE_SECONDS = 0.005


class Caller(threading.Thread):
    """It notes each request's latency, and the API's memory after it."""

    def __init__(self, url: str, row: dict, api: psutil.Process) -> None:
        super().__init__(daemon=True)
        self._url, self._row, self._api = f"{url}/v1/models/credit/predict", row, api
        self.phase: str | None = "idle"
        self.seen: list[tuple[str, float, float]] = []

    def run(self) -> None:
        with httpx.Client(headers={"Authorization": f"Bearer {os.environ['API_KEY']}"}) as http:
            while phase := self.phase:
                started = time.perf_counter()
                http.post(self._url, json={"rows": [self._row]}).raise_for_status()
                self.seen.append((phase, time.perf_counter() - started, self._api.memory_info().rss / 2**20))
                time.sleep(PAUSE_SECONDS)


def write_file(table: pd.DataFrame, rows: int, path: Path) -> Path:
    header, *lines = table.drop(columns="ID").to_csv(index=False).splitlines(keepends=True)
    picks = np.random.default_rng(0).integers(len(lines), size=rows)
    with path.open("w") as file:
        file.writelines(itertools.chain([f"ID,{header}"], (f"{n},{lines[at]}" for n, at in enumerate(picks))))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    rows, table = parser.parse_args().rows, pd.read_csv(data_path("credit_default.csv"))
    print(hardware())
    with fresh_home() as folder:
        book, row = write_file(table, rows, folder / "book.csv"), table[:1].to_dict("records")[0]
        with svmq.Client() as local:
            local.train(table[:3000], "default", name="credit", id="ID").wait()
            os.environ["API_KEY"] = local.keys.create("benchmark", "admin")["key"]
        worker = psutil.Popen([*SVMQ, "worker"], stderr=(folder / "worker.log").open("w"))
        try:
            with serving([*SVMQ, "api", "--port"], "{}", folder / "api.log", row) as url:
                measure(url, row, book)
        finally:
            worker.terminate()
            worker.wait()


def measure(url: str, row: dict, book: Path) -> None:
    (api,) = (child for child in psutil.Process().children() if "api" in child.cmdline())
    caller, remote = Caller(url, row, api), {"url": url, "api_key": os.environ["API_KEY"]}
    caller.start()
    time.sleep(IDLE_SECONDS)
    caller.phase = "submitting"
    train = ("train", book, "--target", "default", "--id", "ID", "--name", "large", "--detach", "--json")
    submitted = run(*SVMQ, *train, **remote)
    caller.phase, started = "preparing", time.perf_counter()
    with svmq.Client(**remote) as client:
        job = client.jobs.get(submitted.json()["id"])
        while not any("fold 1" in task["title"] for task in job.tasks()):
            assert job.refresh().state != "failed", job.data
            time.sleep(0.5)
        caller.phase, seconds = (
            None,
            {"submitting": submitted.seconds, "preparing": time.perf_counter() - started},
        )
        attempts = [
            attempt
            for task in job.cancel().tasks()
            for attempt in task["attempts"]
            if attempt["outcome"] == "succeeded"
        ]
    caller.join()
    seen = pd.DataFrame(caller.seen, columns=["phase", "latency", "mb"]).groupby("phase", sort=False)
    idle = seen.get_group("idle")
    print("| While | Seconds | API's added MB | Median ms | p99 ms | Median against idle |")
    for phase, part in seen:
        median, p99 = 1000 * part.latency.quantile([0.5, 0.99])
        added, ratio = part.mb.max() - idle.mb.iloc[0], part.latency.median() / idle.latency.median()
        lasted = seconds.get(phase, IDLE_SECONDS)
        print(f"| {phase} | {lasted:.1f} | {added:.0f} | {median:.1f} | {p99:.1f} | {ratio:.2f} |")
    took = pd.to_datetime([a["ended_at"] for a in attempts]) - pd.to_datetime(
        [a["started_at"] for a in attempts]
    )
    print(f"The longest of {len(took)} preparing tasks took {took.max().total_seconds():.1f} seconds.")


if __name__ == "__main__":
    main()
