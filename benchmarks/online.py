"""Single-row predictions under Locust on loopback, against Flask under gunicorn.

    SVMQ_TEST_DATA=... python -m benchmarks.online [--seconds 20] [--rbf]

svmq serves its default model of credit_default, and Flask a LightGBM one. With --rbf both have the textbook
RBF model. svmq has one process, and checks a key and logs each request. Flask has two workers. Locust shares
the host with them.
"""

import argparse
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import pandas as pd

from benchmarks.commands import SVMQ, TEXTBOOK, fresh_home, run
from benchmarks.measure import hardware
from benchmarks.peers.credit_model import TRAINING_ROWS, train_lightgbm, train_ours, train_rbf

USERS = 50
LOADS = {"520 a second": 520 / USERS, "flat out": 0}
GUNICORN = [sys.executable, "-m", "gunicorn", "--workers", "2", "benchmarks.peers.flask_server:app", "--bind"]


@contextmanager
def serving(command: list[str], address: str, log: Path, row: dict) -> Iterator[str]:
    """`address` is how the command's last option names a port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, headers = f"http://127.0.0.1:{port}", {"Authorization": f"Bearer {os.environ['API_KEY']}"}
    with (
        log.open("w") as file,
        subprocess.Popen([*command, address.format(port)], stdout=file, stderr=file) as server,
    ):
        try:
            with httpx.Client(transport=httpx.HTTPTransport(retries=8), timeout=60) as client:
                client.post(
                    f"{url}/v1/models/credit/predict", json={"rows": [row]}, headers=headers
                ).raise_for_status()
            time.sleep(3)  # For every worker to have loaded its model.
            yield url
        finally:
            server.terminate()


def load(url: str, rate_per_user: float, seconds: int, folder: Path) -> pd.Series:
    os.environ["RATE_PER_USER"] = str(rate_per_user)
    locust = [
        sys.executable,
        "-m",
        "locust",
        "-f",
        Path(__file__).with_name("locustfile.py"),
        "--headless",
        "-H",
        url,
    ]
    run(
        *locust,
        "-u",
        USERS,
        "-r",
        USERS,
        "-t",
        seconds,
        "--csv",
        folder / "load",
        "--only-summary",
        "--exit-code-on-error",
        0,
    )
    return pd.read_csv(folder / "load_stats.csv").iloc[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=int, default=20)
    parser.add_argument("--rbf", action="store_true")
    options = parser.parse_args()
    print(f"{hardware()}\n{USERS} users for {options.seconds} s\n\n{'':22}per second  errors  p50 ms  p99 ms")
    with fresh_home() as folder:
        table = train_ours(folder, TEXTBOOK if options.rbf else [])
        rows = table[TRAINING_ROWS:].drop(columns="default")
        rows.to_json(folder / "rows.json", orient="records")
        os.environ.update(
            ROWS_PATH=str(folder / "rows.json"),
            MODEL_PATH=str(train_rbf(table, folder) if options.rbf else train_lightgbm(folder)),
            API_KEY=run(*SVMQ, "keys", "create", "load", "--role", "score").output.strip(),
        )
        servers = {"svmq": ([*SVMQ, "api", "--port"], "{}"), "Flask": (GUNICORN, "127.0.0.1:{}")}
        for name, (command, address) in servers.items():
            with serving(command, address, folder / "log", rows[:1].to_dict("records")[0]) as url:
                for pace, rate in LOADS.items():
                    found = load(url, rate, options.seconds, folder)
                    figures = (found[column] for column in ("Failure Count", "50%", "99%"))
                    print(
                        f"{name:8}{pace:14}{found['Requests/s']:10.0f}",
                        *(f"{figure:7.0f}" for figure in figures),
                        flush=True,
                    )


if __name__ == "__main__":
    main()
