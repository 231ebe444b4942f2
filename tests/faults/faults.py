"""Every kind of fault. Each is a generator that does its harm, yields how long to hold it, and mends it.

One that finds nothing to harm returns without yielding, and is tried again.
"""

import errno
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import psutil
from sqlalchemy import exists, select

from svmq.core.specs.states import UNFINISHED_JOB
from svmq.store.db.database import now
from svmq.store.db.tables import Attempt, Job, Piece, Task, Worker
from svmq.worker.celery.broker import TASK_NAME, queue_of
from tests.faults.deliveries import kill_mid_delivery, repeat_delivery
from tests.faults.installation import DISK_MB, LEASE_SECONDS
from tests.support.junk import every_junk, push
from tests.support.waiting import wait_for

STORED_PARTS = (
    "scores",
    "encoded",
    "id_filter",
    "file",
    "texts",
    "index",
    "features",
    "outline",
    "preview",
    "bins",
    "extracts",
)
SHARD_STEPS = ("score", "evaluate", "outcomes")


def moment(rng):
    return rng.uniform(0.1, 0.5)


def past_the_lease(rng):
    return LEASE_SECONDS * rng.uniform(1.3, 1.6)


def busy_children(setup):
    return {row.pid for row in setup.query(select(Attempt.pid).where(Attempt.outcome.is_(None)))}


def children(worker):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(worker.process.pid).children() if worker.is_ready() else []
    return []


def busy_worker(setup, rng):
    busy = busy_children(setup)
    workers = [worker for worker in setup.workers if busy & {child.pid for child in children(worker)}]
    return rng.choice(workers) if workers else None


def kill_child(setup, rng, busy):
    pids = busy_children(setup)
    if found := [c for worker in setup.workers for c in children(worker) if (c.pid in pids) == busy]:
        try:
            rng.choice(found).kill()
        except psutil.NoSuchProcess:
            return
        yield moment(rng)


def kill_service(service):
    if service is not None and service.is_ready():
        service.signal(signal.SIGKILL)
        yield 0
        wait_for(service.is_ready, "a killed process to be back")


def freeze_worker(setup, rng):
    if worker := busy_worker(setup, rng):
        worker.signal(signal.SIGSTOP)
        yield past_the_lease(rng)
        worker.signal(signal.SIGCONT)


def flush_redis(setup, rng):
    setup.redis.client.flushall()
    yield moment(rng)


def freeze(server, seconds):
    with server.frozen():
        yield seconds


def restart(server, seconds):
    server.stop()
    yield seconds
    server.start()


def lock_sqlite(setup, rng):
    with setup.store.database.write() as session:
        now(session)
        yield past_the_lease(rng)


def empty_queues(setup, rng):
    for path in setup.store.settings.home_folder("broker/messages").glob("*.msg"):
        path.unlink(missing_ok=True)
    yield moment(rng)


def duplicate_messages(setup, rng):
    """Of the latest attempts, running or not: the very same message, and one sent to another worker."""
    latest = select(Attempt.task_id, Attempt.worker, Attempt.message_id).order_by(Attempt.started_at.desc())
    attempts, workers = setup.query(latest.limit(4)), setup.query(select(Worker.name))
    if attempts and workers:
        for task_id, worker, message_id in attempts:
            for name, same in ((worker, message_id), (rng.choice(workers).name, None)):
                # A connection of its own, as the last may have gone with a restart of Redis.
                with setup.app.connection_for_write() as connection:
                    options = {"task_id": same, "connection": connection, "ignore_result": True}
                    setup.app.send_task(TASK_NAME, [task_id], queue=queue_of(name), **options)
        yield moment(rng)


def inject_junk(setup, rng):
    if workers := setup.query(select(Worker.name)):
        for data in rng.sample(every_junk(), 4):
            push(setup.store.settings, rng.choice(workers).name, data)
        yield moment(rng)


def fill_disk(setup, rng):
    assert os.path.ismount(setup.files), "Only the test's own small disk may be filled."
    ballast = setup.files / "ballast"
    with ballast.open("wb", buffering=0) as file:
        try:
            for _ in range(DISK_MB + 1):
                file.write(bytes(2**20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
    yield rng.uniform(0.5, 2)
    ballast.unlink()


def corrupt(setup, rng, keys):
    if not keys:
        return
    path = setup.files / rng.choice(sorted(keys))
    try:
        size, way = path.stat().st_size, rng.choice(["overwrite", "cut", "delete"])
        with path.open("r+b") as file:
            file.seek(size // 2)
            if way == "overwrite":
                file.write(rng.randbytes(min(16, size // 2)))
            elif way == "cut":
                file.truncate()
            else:
                path.unlink()
    except FileNotFoundError:
        return
    yield moment(rng)


def corrupt_result(setup, rng):
    done = select(Task.result).join(Job).where(Job.state.in_(UNFINISHED_JOB), Task.state == "succeeded")
    results = [row.result for row in setup.query(done)]
    results += [shard["result"] for piece in results for shard in piece.get("ahead", ())]
    parts = [result[part] for result in results for part in STORED_PARTS if result.get(part)]
    files = [file for part in parts for file in (part if isinstance(part, list) else [part])]
    return corrupt(setup, rng, {file["key"] for file in files})


def corrupt_input(setup, rng):
    """Only of an input that was read whole, since that alone can be mended without another job."""
    whole = select(Task.args).join(Job).where(~exists().where(Piece.dataset_id == Job.dataset_id))
    due = setup.query(whole.where(Task.step.in_(SHARD_STEPS), Task.state == "ready"))
    return corrupt(setup, rng, {chunk["file"]["key"] for row in due for chunk in row.args["chunks"]})


@dataclass(frozen=True)
class Fault:
    """Two faults with one `target` never overlap. Those that cost a restart have less `weight`."""

    name: str
    target: str
    weight: float
    inject: Callable
    outage: bool = False


def applicable_faults(setup):
    redis, postgres = setup.redis, setup.postgres
    faults = [
        Fault("kill a busy child", "children", 3, lambda setup, rng: kill_child(setup, rng, busy=True)),
        Fault("kill an idle child", "children", 1, lambda setup, rng: kill_child(setup, rng, busy=False)),
        Fault("kill a worker", "workers", 2, lambda setup, rng: kill_service(busy_worker(setup, rng))),
        Fault("freeze a worker", "workers", 2, freeze_worker),
        Fault("kill the scheduler", "scheduler", 2, lambda setup, _: kill_service(setup.scheduler)),
        Fault("kill the scheduler in a delivery", "scheduler", 1.5, kill_mid_delivery),
        Fault("repeat a delivery", "deliveries", 2, repeat_delivery),
        Fault("kill the API", "api", 1.5, lambda setup, _: kill_service(setup.api)),
        Fault("duplicate messages", "broker", 6, duplicate_messages),
        Fault("inject junk", "broker", 6, inject_junk),
        Fault("corrupt a result", "files", 7, corrupt_result),
        Fault("corrupt an input", "files", 2, corrupt_input),
    ]
    if setup.has_own_disk:
        faults.append(Fault("fill the disk", "files", 3, fill_disk))
    if redis is None:
        return [
            *faults,
            Fault("empty the queues", "broker", 3, empty_queues, outage=True),
            Fault("lock SQLite", "database", 1, lock_sqlite, outage=True),
        ]
    return [
        *faults,
        Fault("flush Redis", "broker", 4, flush_redis, outage=True),
        Fault("freeze Redis", "broker", 1, lambda _, rng: freeze(redis, past_the_lease(rng)), outage=True),
        Fault("restart Redis", "broker", 1, lambda _, rng: restart(redis, rng.uniform(0, 2)), outage=True),
        Fault("freeze PostgreSQL", "database", 1, lambda _, rng: freeze(postgres, past_the_lease(rng)), True),
        Fault("restart PostgreSQL", "database", 1, lambda _, rng: restart(postgres, rng.uniform(0, 3)), True),
    ]
