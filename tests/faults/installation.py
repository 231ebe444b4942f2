"""A whole installation to harm: its servers, its svmq processes, and a supervisor that restarts them."""

import os
import signal
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress

import pytest

from svmq.store.db.database import DatabaseOutageError
from svmq.worker.celery.broker import create_app
from tests.support.servers import Postgres, Redis, free_port
from tests.support.site import Site
from tests.support.waiting import wait_for
from tests.support.warehouse import Warehouse

LEASE_SECONDS = 2.5
SHARD_ROWS = 100
PIECE_MB = 0.005
DISK_MB = 64


class Service:
    """One svmq command that is started again whenever it ends."""

    def __init__(self, site, *args, **settings):
        self._start = lambda: site.start(*args, **settings)
        self._ready = f"{args[0]}_ready"
        self._killed = None
        self.crashes = []
        self.process = self._start()

    def supervise(self):
        if self.process.poll() is None:
            return
        log = self.process.log.read_text()
        refused_to_start = self._ready not in log and "The database is not available" in log
        if self.process is not self._killed and not refused_to_start:
            self.crashes.append(f"{self.process.log} ended with {self.process.returncode}: {log[-2000:]}")
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process = self._start()

    def is_ready(self):
        process = self.process
        return (
            process is not self._killed and process.poll() is None and self._ready in process.log.read_text()
        )

    def signal(self, number):
        """To all its processes at once, as when their host dies or stalls."""
        if number == signal.SIGKILL:
            self._killed = self.process
        os.killpg(self.process.pid, number)


class Installation:
    def __init__(self, folder, cluster):
        self._folder, self._cluster = folder, cluster
        self._stack = ExitStack()
        self.redis = self.postgres = None

    def __enter__(self):
        with self._stack:
            self._start()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def query(self, statement):
        """Rows of the ledger, or none while it is down."""
        return self._try_query(statement) or []

    def read(self, statement):
        """Rows of the ledger, once it answers. For checks, which must not take an outage for "none"."""
        return wait_for(lambda: (rows := self._try_query(statement)) is not None and [rows], "the ledger")[0]

    def client(self, in_pieces=False):
        sizes = {"piece_mb": PIECE_MB} if in_pieces else {}
        return self.site.client(url=f"http://127.0.0.1:{self._port}", api_key=self._key, **sizes)

    def crashes(self):
        return [crash for service in self._services for crash in service.crashes]

    def wait_until_whole(self):
        wait_for(lambda: all(service.is_ready() for service in self._services), "every process to be up")

    def _try_query(self, statement):
        with suppress(DatabaseOutageError), self.store.database.read() as session:
            return session.execute(statement).all()
        return None

    def _start(self):
        enter, self.files = self._stack.enter_context, self._folder / "files"
        self.has_own_disk = enter(small_disk(self.files))
        settings = {"lease_seconds": LEASE_SECONDS, "shard_rows": SHARD_ROWS, "storage_url": str(self.files)}
        if self._cluster:
            self.redis, self.postgres = enter(Redis()), enter(Postgres())
            settings |= {"broker_url": self.redis.url, "database_url": self.postgres.new_database()}
        self.warehouse = Warehouse(
            self.postgres.new_database() if self._cluster else f"sqlite:///{self._folder}/warehouse.db"
        )
        enter(pytest.MonkeyPatch.context()).setenv("SVMQ_CONNECTION_DW", self.warehouse.url)
        self.site = site = enter(Site(self._folder, **settings))
        self.store, self._key, self._port = site.store(), site.key(), free_port()
        self.app = enter(create_app(self.store.settings))
        # Slow tasks cost no processor time, and give the faults something to interrupt.
        site.order("crawl always")
        self.workers = [Service(site, "worker", workers=concurrency) for concurrency in (2, 1)]
        self.scheduler = Service(site, "scheduler", piece_mb=PIECE_MB)
        self.api = Service(site, "api", "--port", self._port, piece_mb=PIECE_MB)
        self._services = [*self.workers, self.scheduler, self.api]
        enter(self._supervising())
        self.wait_until_whole()

    @contextmanager
    def _supervising(self):
        ended = threading.Event()

        def supervise():
            while not ended.wait(0.05):
                for service in self._services:
                    service.supervise()

        thread = threading.Thread(target=supervise)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()


@contextmanager
def small_disk(folder):
    """Mount a file system that is safe to fill. Gives False where that is not allowed."""
    folder.mkdir()
    try:
        command = ["mount", "-t", "tmpfs", "-o", f"size={DISK_MB}m", "tmpfs", folder]
        mounted = subprocess.run(command, capture_output=True).returncode == 0
    except FileNotFoundError:
        mounted = False
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)
