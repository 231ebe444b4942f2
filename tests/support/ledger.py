"""The ledger driven by hand, with no worker, to test each of its moves alone."""

from sqlalchemy import select, update

from svmq.store.db.database import Now
from svmq.store.db.tables import Attempt, Dataset, Job, Task, Worker
from svmq.store.ledger import attempts, dispatch, jobs, workers
from svmq.store.ledger.outcomes import NewTask, Stage
from svmq.worker.kinds.table import KINDS


class Ledger:
    def __init__(self, store):
        self.store = store
        self.dataset = Dataset(name="d", sha256="0", size=0, rows=0, layout={}, chunks=[], uploaded_by="me")
        self.do(lambda session: session.add(self.dataset))

    def do(self, action, *args, **options):
        with self.store.database.write() as session:
            return action(session, *args, **options)

    def add_job(self, tasks=1, kind="score", **values):
        job = Job(
            kind=kind,
            lane=KINDS[kind].lane,
            priority=KINDS[kind].priority,
            model="m",
            dataset_id=self.dataset.id,
            spec={"model": "m"},
            plan={},
            submitted_by="me",
            **values,
        )
        stage = Stage(
            [NewTask("work", f"{kind} {place}") for place in range(tasks)], NewTask("close", "close")
        )
        self.do(jobs.add_job, job, stage)
        return job.id

    def add_worker(self, name="w", concurrency=1, lease_seconds=60, **options):
        self.do(workers.announce, workers.Identity(name, concurrency, **options), lease_seconds)

    def add_unlike_worker(self, name, release=None):
        """One heartbeat of a worker of another release. Those before 0.3 name none."""
        beat = {"concurrency": 1, "private": False, "accepting": True, "alive_until": Now() + 60}
        self.do(lambda session: session.merge(Worker(name=name, release=release, **beat)))

    def feed(self, worker="w"):
        return self.do(dispatch.feed, worker)

    def claim(self, task_id, worker="w", pid=1, lease_seconds=60):
        return self.do(attempts.claim, task_id, attempts.Runner(worker, pid, "message"), lease_seconds)

    def take(self, worker="w", **options):
        """Send the next task to a worker, and claim it."""
        (message,) = self.feed(worker)
        return self.claim(message.task_id, worker, **options)

    def conclude(self, task, outcome):
        return self.do(attempts.conclude, task, outcome, self.store.settings)

    def skip_waiting(self):
        """As if every back-off had passed and every message were overdue."""
        self.do(lambda session: session.execute(update(Task).values(not_before=0)))
        self.do(lambda session: session.execute(update(Task).filter_by(state="sent").values(deadline=0)))

    def job(self, job_id):
        return self.do(jobs.get_job, job_id)

    def tasks(self):
        return self.do(lambda session: session.scalars(select(Task).order_by(Task.id)).all())

    def attempts(self):
        return self.do(lambda session: session.scalars(select(Attempt).order_by(Attempt.token)).all())
