"""What a kind of job consists of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple

from svmq.core.errors import InputError, UsageError
from svmq.core.limits import RowLimit
from svmq.core.records import Json, Record
from svmq.core.specs.evidence import Standing
from svmq.core.specs.jobs import kind_name
from svmq.core.specs.results import JobResult
from svmq.core.specs.roles import Role
from svmq.core.specs.states import Lane
from svmq.store.db.database import Session
from svmq.store.db.tables import Dataset, Job
from svmq.store.ledger.outcomes import JobRefused, Outcome, Stage
from svmq.store.store import Store
from svmq.worker.context import TaskContext

if TYPE_CHECKING:
    import pyarrow as pa

Step = Callable[[TaskContext], Outcome]


class DoneAhead(Record):
    """The result of a shard that was worked on in the task that parsed its rows."""

    start: int
    stop: int
    result: Json


class Ahead(NamedTuple):
    """How a kind works on a piece of its input before the whole has been read: see `reading.py`.

    `suits` says whether one task has the time for so many rows. `run` takes their cells and the number of the
    first. `plan` takes the place of `plan_again`, and keeps what is still right of the work done.
    """

    suits: Callable[[TaskContext, int], bool]
    run: Callable[[TaskContext, "pa.Table", int], list[DoneAhead]]
    plan: Callable[[Store, Job, Dataset, Sequence[DoneAhead]], Stage]


@dataclass(frozen=True)
class Work:
    """The code of one kind of job.

    `plan` runs in the request: it refuses what it can, fills in the job's model and plan, and gives the first
    tasks. Each task names one of the `steps`, which a worker runs. `plan_again` plans a job that another
    release left unfinished, or that `plan` saw only the first rows of. From the old plan it takes only what
    the job is committed to, like its version.
    """

    plan: Callable[[Store, Job, Any, Dataset], Stage]
    plan_again: Callable[[Store, Job, Dataset], Stage]
    steps: Mapping[str, Step]
    leaderboard: Callable[[Session, Job], list[Standing]] | None = None
    ahead: Ahead | None = None


@dataclass(frozen=True, kw_only=True)
class Kind:
    """One kind of job. Its `role` may submit, stop or replay such a job, and see its customers' values.

    A lower `priority` goes first. `work` imports the kind's code, which most commands never need.
    """

    spec: type[Record]
    result: type[JobResult]
    role: Role
    lane: Lane
    priority: int
    work: Callable[[], Work]
    limit: RowLimit | None = None
    needs_a_file: bool = True

    @property
    def name(self) -> str:
        return kind_name(self.spec)


def refusing_as_the_request_would(
    step: Step,
) -> Step:
    """Decorate a step so that bad input fails the job, with no retry and the same error as at submission."""

    @wraps(step)
    def run(context: TaskContext) -> Outcome:
        try:
            return step(context)
        except InputError as error:
            return JobRefused(error.summary, str(error), "input")
        except UsageError as error:
            return JobRefused(str(error), refusal="usage")

    return run
