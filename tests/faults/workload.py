"""Users who keep submitting jobs through the API, and do what the manual says when one fails."""

import itertools
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime

from svmq.client.connection import route
from svmq.core.errors import NotFoundError, SvmqError, UnreachableError
from svmq.core.specs.states import UNFINISHED_JOB
from tests.support.data import blobs, save
from tests.support.waiting import wait_for

HANG_SECONDS = 240
SEARCH = {
    "kernel": "rbf",
    "C": [0.1, 1, 10],
    "gamma": [0.1, 1],
    "loss": "hinge",
    "scale": "standard",
    "cv": 3,
    "seed": 1,
    "id": "id",
}


@dataclass(frozen=True)
class Order:
    kind: str
    path: object

    def submit(self, client, **options):
        if self.kind == "score":
            return client.score("unruly", self.path, id="id", **options)
        return client.search(self.path, "label", name="searched", **SEARCH, **options)

    def collect(self, job, folder):
        """What must be the same, whatever befell the job."""
        if self.kind == "search":
            return {name: job.result[name] for name in ("params", "metrics", "candidates")}
        path = folder / f"{job.id}.csv"
        try:
            job.download(path)
        except SvmqError:
            assert not path.exists(), "A download that failed left a file."
            raise
        return path.read_bytes()


def write_orders(folder):
    """Different files, so that rows that strayed from one job into another would show."""
    orders = []
    for seed, (kind, rows) in enumerate([("score", 730), ("score", 850), ("search", 150), ("search", 180)]):
        frame = blobs(rows, seed=seed).assign(id=[f"{seed}-{row}" for row in range(rows)])
        orders.append(Order(kind, save(frame, folder / f"{kind}-{seed}.csv")))
    return orders


@dataclass
class Finished:
    """`spans` are the times during which the job was queued or running."""

    order: Order
    id: str
    outcome: object = None
    dead_letters: int = 0
    spans: list = field(default_factory=list)


class Workload:
    """One user for each kind of job. Leaving the block waits for their last jobs."""

    def __init__(self, setup, orders):
        self._setup, self._orders = setup, orders
        self._ending, self._given_up = threading.Event(), False
        self._pool = ThreadPoolExecutor()
        self.finished = []

    def __enter__(self):
        self._users = [self._pool.submit(self._keep_ordering, kind) for kind in ("score", "search")]
        return self

    def __exit__(self, error, *_):
        self._given_up = error is not None
        self._ending.set()
        self._pool.shutdown()
        if error is None:
            self.check()

    def check(self):
        for user in self._users:
            if user.done():
                user.result()

    def _keep_ordering(self, kind):
        client = self._setup.client()
        for order in itertools.cycle(order for order in self._orders if order.kind == kind):
            self.finished.append(self._see_through(client, order))
            if self._ending.is_set():
                return

    def _see_through(self, client, order):
        key = uuid.uuid4().hex
        job = self._insist(lambda: order.submit(client, idempotency_key=key), "a submission")
        record, since = Finished(order, job.id), _seconds(job.data["created_at"])
        while True:
            self._insist(lambda: job.refresh().state not in UNFINISHED_JOB, f"job {job.id}, which hangs")
            record.spans.append((since, _seconds(job.data["finished_at"])))
            if job.state == "succeeded":
                break
            assert job.state == "failed", job.data
            assert job.data["tasks"]["dead"], job.data
            record.dead_letters += job.data["tasks"]["dead"]
            self._insist(lambda: self._replay(client, order, job), "a replay")
            since = time.time()
        record.outcome = self._insist(lambda: self._collect(client, order, job), f"the result of {job.id}")
        return record

    def _replay(self, client, order, job):
        _send_again(client, order)
        try:
            return client.dead_letters.replay(job=job.id)
        except NotFoundError:  # The last try went through, and its answer was lost.
            return True

    def _collect(self, client, order, job):
        try:
            return order.collect(job, self._setup.site.folder)
        except SvmqError:
            _send_again(client, order)
            raise

    def _insist(self, action, what):
        def attempt():
            assert not self._given_up
            self._ending.wait(0.2)  # Spares the API, until there is a hurry.
            try:
                return action()
            except SvmqError as error:
                if not isinstance(error, UnreachableError) and "The stored file" not in str(error):
                    raise

        return wait_for(attempt, what, HANG_SECONDS)


def _send_again(client, order):
    """This mends a damaged input."""
    upload = {"params": {"name": order.path.name}, "content": order.path.read_bytes()}
    client._connection.request("POST", route("datasets"), **upload)


def _seconds(text):
    return datetime.fromisoformat(text).timestamp()
