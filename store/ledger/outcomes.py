"""The outcomes that a task can report to the ledger when an attempt ends."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from svmq.core.records import Json
from svmq.core.specs.results import JobResult
from svmq.store.registry.versions import NewVersion
from svmq.store.storage.files import StoredFile


@dataclass(frozen=True)
class NewTask:
    """A task to add. One that has a `result` was done ahead by another task, and is recorded as succeeded."""

    step: str
    title: str
    args: Json = field(default_factory=dict)
    result: Json | None = None


@dataclass(frozen=True)
class Stage:
    """Tasks that run side by side, and the one that runs when all of them have succeeded."""

    tasks: Sequence[NewTask]
    closing: NewTask


class Replanned(NamedTuple):
    """The spec and the plan that a job's later tasks go by, in place of those that it had."""

    spec: Json
    plan: Json


@dataclass(frozen=True)
class Done:
    result: Json
    next_stage: Stage | None = None
    replanned: Replanned | None = None


@dataclass(frozen=True)
class Paused:
    """The task saved a checkpoint and continues in a new attempt, which does not count as a retry."""

    checkpoint: StoredFile


@dataclass(frozen=True)
class Redo:
    """A task found an older task's stored result damaged, and waits while that one runs again."""

    task_id: int
    summary: str


@dataclass(frozen=True)
class JobDone:
    result: JobResult
    version: NewVersion | None = None
    held: bool = False


@dataclass(frozen=True)
class JobRefused:
    """The job can never succeed as it was asked for, so there is nothing to replay.

    A `refusal` is the kind of error that the request would have raised, had it been able to see the fault.
    """

    summary: str
    detail: str | None = None
    refusal: Literal["input", "usage"] | None = None


@dataclass(frozen=True)
class Failed:
    summary: str
    detail: str | None = None
    permanent: bool = False


@dataclass(frozen=True)
class HandedBack:
    """The task was stopped through no fault of its own."""

    summary: str


@dataclass(frozen=True)
class Restarted:
    """Another svmq release planned the job, so it was planned again. `stage` replaces all its tasks."""

    stage: Stage
    replanned: Replanned


@dataclass(frozen=True)
class SetAside:
    """Another svmq release planned the job, so the task is cancelled.

    The job cannot be planned again while it has dead letters. Replaying them restarts it.
    """


Outcome: TypeAlias = Done | Paused | Redo | JobDone | JobRefused | Failed | HandedBack | Restarted | SetAside
