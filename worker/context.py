"""The context passed to each task: its job, storage, checkpoints and the results of earlier tasks."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from svmq.core.arrays import Array
from svmq.core.records import Json
from svmq.store.db.tables import Job, Task
from svmq.store.ledger.outcomes import Paused
from svmq.store.ledger.tasks import Finished, finished_tasks
from svmq.store.storage import bundles
from svmq.store.storage.files import DamagedFileError, StoredFile, job_folder
from svmq.store.store import Store

# A task starts to pause after this share of its time limit. The rest is for reaching and saving a checkpoint.
SLICE_SHARE = 0.5


class DamagedResultError(DamagedFileError):
    """An earlier task's stored result is damaged, which running that task again would mend."""

    def __init__(self, message: str, task_id: int) -> None:
        super().__init__(message)
        self.task_id = task_id


@contextmanager
def repairable(finished: Finished) -> Iterator[None]:
    try:
        yield
    except DamagedFileError as error:
        raise DamagedResultError(str(error), finished.id) from error


@dataclass
class TaskContext:
    """A running task. Its heartbeat publishes `progress`, and sets `lost` if it is cancelled or rescued.

    The heartbeat also keeps `cores` up to date, for as long as the task goes on asking for its `threads`.
    """

    store: Store
    job: Job
    task: Task
    cores: int
    progress: Json | None = None
    lost: bool = False
    asked_for_threads: bool = False
    _started: float = field(default_factory=time.monotonic)

    @property
    def threads(self) -> int:
        """Say how many threads the task may run now. Long work should ask again for each piece."""
        self.asked_for_threads = True
        return self.cores

    def should_pause(self) -> bool:
        return self.lost or time.monotonic() - self._started > SLICE_SHARE * self.store.settings.task_timeout

    def job_seconds(self) -> float:
        """Return the working time that the job has used so far."""
        return self.job.busy_seconds + time.monotonic() - self._started

    def save(self, header: Any, arrays: Mapping[str, Array]) -> StoredFile:
        return self.store.files.put(job_folder(self.job.id), bundles.pack(header, arrays))

    def load(self, stored: Json) -> tuple[Any, dict[str, Array]]:
        return bundles.unpack(self.store.files.get(StoredFile(**stored)))

    def pause(self, header: Any, arrays: Mapping[str, Array]) -> Paused:
        folder = f"{job_folder(self.job.id)}/checkpoints/{self.task.id}-{self.task.token}"
        return Paused(self.store.files.put(folder, bundles.pack(header, arrays)))

    def resume(self) -> tuple[Any, dict[str, Array]] | None:
        """Load the task's last checkpoint. If it has none or that is damaged, return None to start afresh."""
        try:
            return self.load(self.task.checkpoint) if self.task.checkpoint else None
        except DamagedFileError:
            return None

    def finished(self, step: str, **numbers: int | None) -> list[Finished]:
        with self.store.database.read() as session:
            return finished_tasks(session, self.job.id, step, **numbers)

    def load_result(self, finished: Finished) -> tuple[Any, dict[str, Array]]:
        with repairable(finished):
            return self.load(finished.result["file"])
