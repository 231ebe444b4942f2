"""Tasks that do nothing, a second: through svmq's ledger, and through bare Celery on the same Redis.

    python -m benchmarks.ledger [--tasks 10000] [--history 1000000]

It starts its own Redis and PostgreSQL, which commits to disk. Both sides are timed from submitting to the
last result, with the same concurrency. Bare Celery keeps its results in Redis.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import psutil
from celery import Celery
from sqlalchemy import text

from benchmarks.commands import SVMQ, fresh_home
from benchmarks.measure import hardware
from svmq.core.specs.results import JobResult
from svmq.host.settings import Settings
from svmq.store.db.tables import Dataset, Job
from svmq.store.ledger import jobs
from svmq.store.ledger.outcomes import Done, JobDone, NewTask, Stage
from svmq.store.store import Store
from tests.support.servers import Postgres, Redis

CONCURRENCY = 4
POLL_SECONDS = 0.1


def bare_app() -> Celery:
    url = os.environ["SVMQ_BROKER_URL"]
    app = Celery("bare", broker=url, backend=url)
    app.task(name="nothing")(_nothing)
    return app


def _nothing() -> None:
    pass


def work(side: str) -> None:
    if side == "bare":
        bare_app().Worker(
            concurrency=CONCURRENCY, quiet=True, without_mingle=True, without_gossip=True
        ).start()
        return
    from svmq.worker.celery.launch import new_worker_name, run_worker
    from svmq.worker.kinds.table import KINDS

    steps = {"nothing": lambda _: Done({}), "end": lambda _: JobDone(JobResult.model_construct())}
    idle = replace(KINDS["score"].work(), steps=steps)
    KINDS["score"] = replace(KINDS["score"], work=lambda: idle)
    run_worker(Settings.load(workers=CONCURRENCY), new_worker_name("worker"))


@contextmanager
def running(*command: str) -> Iterator[None]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def bare_seconds(count: int) -> float:
    app, started = bare_app(), time.perf_counter()
    results = [app.send_task("nothing", ignore_result=False) for _ in range(count)]
    for result in results[-8 * CONCURRENCY :]:
        result.get()
    return time.perf_counter() - started


def ledger_seconds(store: Store, count: int) -> float:
    started = time.perf_counter()
    job = Job(
        kind="score",
        lane="scoring",
        priority=10,
        model="m",
        dataset_id="none",
        spec={},
        plan={},
        submitted_by="benchmark",
    )
    with store.database.write() as session:
        jobs.add_job(session, job, Stage([NewTask("nothing", "nothing")] * count, NewTask("end", "end")))
    while job.state != "succeeded":
        time.sleep(POLL_SECONDS)
        with store.database.read() as session:
            job = jobs.get_job(session, job.id)
    return time.perf_counter() - started


def add_history(store: Store, count: int) -> None:
    """Copies of the finished tasks, each with an attempt."""
    copied = "job_id, step, title, args, lane, priority, state, not_before, worker, token, failures, result"
    with store.database.write() as session:
        session.execute(
            text(
                f"WITH old AS (INSERT INTO tasks ({copied}) SELECT {copied} "
                "FROM (SELECT * FROM tasks LIMIT 1) one, generate_series(1, :count) RETURNING id) "
                "INSERT INTO attempts "
                "(task_id, token, worker, pid, message_id, started_at, ended_at, outcome) "
                "SELECT id, 1, 'old', 1, '', id, id, 'succeeded' FROM old"
            ),
            {"count": count},
        )
        session.execute(text("ANALYZE"))
        session.execute(text("CHECKPOINT"))


def cpu_seconds(server: Postgres) -> float:
    main = psutil.Process(server.process.pid)
    return sum(sum(process.cpu_times()[:4]) for process in (main, *main.children()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tasks", type=int, default=10_000)
    parser.add_argument("--history", type=int, default=1_000_000)
    parser.add_argument("--work", choices=("bare", "ledger"), help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        work(options.work)
        return
    worker, count = [sys.executable, "-m", "benchmarks.ledger", "--work"], options.tasks
    print(f"{hardware()}\n{count:,} tasks, {CONCURRENCY} processes\n")
    print(f"{'':36}a second   ratio  PostgreSQL CPU ms a task")
    with fresh_home(), Redis() as redis, Postgres() as postgres:
        os.environ.update(SVMQ_BROKER_URL=redis.url, SVMQ_DATABASE_URL=postgres.new_database())
        with running(*worker, "bare"):
            bare_seconds(100)
            bare = count / bare_seconds(count)
        print(f"{'bare Celery':36}{bare:8.0f}", flush=True)
        store = Store.open(Settings.load())
        with store.database.write() as session:
            session.add(
                Dataset(id="none", name="", sha256="", size=0, rows=0, layout={}, chunks=[], uploaded_by="")
            )
        for history in (0, options.history):
            if history:
                add_history(store, history)
            with running(*worker, "ledger"), running(*SVMQ, "scheduler"):
                ledger_seconds(store, 100)
                before = cpu_seconds(postgres)
                rate = count / ledger_seconds(store, count)
                cost_ms = 1000 * (cpu_seconds(postgres) - before) / count
            print(
                f"{f'svmq after {history:,} finished tasks':36}{rate:8.0f}{rate / bare:7.2f}x{cost_ms:10.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
