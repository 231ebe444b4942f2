"""Users who keep asking for work through the API, and do what the manual says when it fails."""

import itertools
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime

from pandas.errors import DatabaseError
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from svmq.core.errors import NotFoundError, SvmqError, UnreachableError
from svmq.core.specs.states import UNFINISHED_JOB
from svmq.store.db.tables import Delivery
from tests.faults.orders import BOOK, NIGHT, SCORES, Night, Order
from tests.support.waiting import wait_for

HANG_SECONDS = 240
MOST_DEAD_LETTERS = 200
SCHEDULE = "nightly"
PASSING_ERRORS = ("The stored file", "ended while its input was arriving")
# The kinds that each user takes in turn. With a user for each, the urgent ones would starve the searches.
USERS = (("score", "parts", "adjust", "backtest"), ("train", "card", "search"), ("schedule",))


@dataclass
class Finished:
    """`spans` are the times during which the job was queued or running, or its run was not yet published."""

    order: Order
    id: str
    outcome: object = None
    dead_letters: int = 0
    spans: list = field(default_factory=list)


class Workload:
    """The users work within a `with` block, and leaving it waits for their last jobs."""

    def __init__(self, setup, orders):
        self._setup = setup
        self._turns = [itertools.cycle([order for order in orders if order.kind in kinds]) for kinds in USERS]
        self._ending, self._given_up = threading.Event(), False
        self.finished = []
        schedules = setup.client().schedules
        # With several slots a day, each run that is started by hand keeps its own rows in the table.
        timing = {"cron": "0 0,12 * * *", "settle_seconds": 0}
        schedules.add(SCHEDULE, "scheduled", input=BOOK, output=SCORES, **timing, **NIGHT)
        schedules.pause(SCHEDULE)

    def __enter__(self):
        self._ending.clear()
        self._pool = ThreadPoolExecutor()
        self._users = [self._pool.submit(self._keep_ordering, turns) for turns in self._turns]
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

    def has_done_every_kind(self):
        return {job.order.kind for job in self.finished} == set(itertools.chain(*USERS))

    def _keep_ordering(self, turns):
        clients = {in_pieces: self._setup.client(in_pieces) for in_pieces in (False, True)}
        for order in turns:
            see_through = self._see_run_through if isinstance(order, Night) else self._see_job_through
            self.finished.append(see_through(clients[order.in_pieces], order))
            if self._ending.is_set():
                return

    def _see_job_through(self, client, order):
        key = uuid.uuid4().hex
        job = self._insist(lambda: order.submit(client, idempotency_key=key), "a submission")
        record = self._finish(client, order, job)
        record.outcome = self._insist(lambda: self._collect(client, order, job), f"the result of {job.id}")
        return record

    def _see_run_through(self, client, order):
        def latest():
            return next(iter(client.schedules.runs(SCHEDULE, 1)), {"id": None})

        def started():
            """An earlier try may have gone through, and its answer been lost."""
            return latest()["id"] != before["id"] or client.schedules.run(SCHEDULE)

        def submitted():
            run = latest()
            assert run["job_id"] or run["state"] == "waiting", run
            return run["job_id"] and client.jobs.get(run["job_id"])

        def published():
            if (run := latest())["state"] == "failed":
                order.send_again(client)
            return run["state"] == "published"

        self._insist(lambda: order.load() or True, "the warehouse to take the book")
        before = self._insist(latest, "the last run")
        self._insist(started, "a run to start")
        since, job = time.time(), self._insist(submitted, "a run to read its book")
        record = self._finish(client, order, job)
        self._insist(published, f"the delivery of {job.id}")
        (arrival,) = self._setup.read(select(Delivery.ended_at).filter_by(job_id=job.id))
        record.spans.append((since, arrival.ended_at or time.time()))
        record.outcome = self._insist(lambda: self._collect(client, order, job), f"the rows of {job.id}")
        return record

    def _finish(self, client, order, job):
        record, since = Finished(order, job.id), _seconds(job.data["created_at"])
        while True:
            self._insist(lambda: job.refresh().state not in UNFINISHED_JOB, f"job {job.id}, which hangs")
            record.spans.append((since, _seconds(job.data["finished_at"])))
            if job.state == "succeeded":
                return record
            assert job.state == "failed", job.data
            assert job.data["tasks"]["dead"], job.data
            record.dead_letters += job.data["tasks"]["dead"]
            assert record.dead_letters < MOST_DEAD_LETTERS, f"No replay cures job {job.id}: {job.tasks()}"
            self._insist(lambda: self._replay(client, order, job), "a replay")
            since = time.time()

    def _replay(self, client, order, job):
        order.send_again(client)
        try:
            return client.dead_letters.replay(job=job.id)
        except NotFoundError:  # The last try went through, and its answer was lost.
            return True

    def _collect(self, client, order, job):
        try:
            return order.collect(client, job, self._setup.site.folder)
        except SvmqError:
            order.send_again(client)
            raise

    def _insist(self, action, what):
        def attempt():
            assert not self._given_up
            try:
                return action()
            except SvmqError as error:
                if not isinstance(error, UnreachableError) and not any(
                    cause in str(error) for cause in PASSING_ERRORS
                ):
                    raise
            except (SQLAlchemyError, DatabaseError):  # The warehouse is down.
                return None

        return wait_for(attempt, what, HANG_SECONDS, pause_seconds=0.2)


def _seconds(text):
    return datetime.fromisoformat(text).timestamp()
