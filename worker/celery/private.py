"""A command's own Celery worker, which lives no longer than the command.

It serves only the jobs that the command waits for, so one command's exit never harms another's job.
The ledger modules are slow to import, so they are imported late: just before a fork, so that the worker
inherits them, or else after the worker is spawned, so that both processes import them in parallel.
"""

import tempfile
from typing import TYPE_CHECKING

from svmq.core.errors import SvmqError, UnreachableError
from svmq.host.children import Child
from svmq.host.settings import Settings
from svmq.host.tuning import may_fork
from svmq.worker.celery import breakdown
from svmq.worker.celery.launch import new_worker_name

if TYPE_CHECKING:
    from svmq.store.store import Store

MOST_FAILED_STARTS = 3


class PrivateWorker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._log = settings.home_folder() / "worker.log"
        self.name = ""
        self._child: Child | None = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._failed_starts = 0

    def start(self, kind: str) -> None:
        if self._child is not None:
            return
        if fork := may_fork():
            _prepare_what_both_need(kind)
        self.name = new_worker_name("command")
        # The worker is stopped with SIGKILL, so we remove its temporary files for it.
        self._scratch = tempfile.TemporaryDirectory(prefix="svmq-worker-", ignore_cleanup_errors=True)
        environment = self._settings.as_environment() | {"TMPDIR": self._scratch.name}
        with self._log.open("ab") as log:
            self._child = Child(
                "svmq.worker.celery.launch", self.name, kind, environment=environment, log=log, fork=fork
            )

    def serve(self, store: "Store", job_id: str) -> None:
        """Make sure that this job has a live worker. Call this repeatedly while waiting for the job."""
        from svmq.store.ledger import jobs, workers

        if self._child is not None and self._child.has_stopped():
            self._clear_up_after_crash(store, job_id)
        with store.database.read() as session:
            job = jobs.get_job(session, job_id)
            if (self._child is not None and job.served_by == self.name) or workers.is_served(session, job):
                return
        self.start(job.kind)
        with store.database.write() as session:
            jobs.get_job(session, job_id, lock=True).served_by = self.name

    def stop(self, store: "Store | None", crashed: bool = False) -> bool:
        """Kill the worker at once and return its tasks to the ledger. Say whether it had come up."""
        if (child := self._child) is None:
            return False
        self._child = None
        child.kill()
        if self._scratch is not None:
            self._scratch.cleanup()
        if store is None:
            return False
        from svmq.store.ledger import workers
        from svmq.store.ledger.outcomes import Failed, HandedBack

        outcome = Failed("Its worker died.") if crashed else HandedBack("Its worker was stopped.")
        return workers.retire(store.database, self._settings, self.name, outcome)

    def _clear_up_after_crash(self, store: "Store", job_id: str) -> None:
        """Retire a dead worker so that another can start, or raise if another would fare no better."""
        if fault := self._scratch and breakdown.read_note(self._scratch.name, breakdown.DATABASE_FAULT):
            raise UnreachableError(fault)
        cause = self._scratch and breakdown.read_note(self._scratch.name)
        self._failed_starts = 0 if self.stop(store, crashed=True) else self._failed_starts + 1
        if cause or self._failed_starts >= MOST_FAILED_STARTS:
            raise SvmqError(
                f"The worker cannot run tasks. {cause or 'It stops as soon as it starts.'} "
                f"Its log is {self._log}.\nOnce the cause is gone: svmq jobs wait {job_id}"
            )


def _prepare_what_both_need(kind: str) -> None:
    from svmq.worker.kinds.table import KINDS
    from svmq.worker.kinds.warming import warm_up_to_plan

    warm_up_to_plan(KINDS[kind])
