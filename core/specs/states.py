"""The states of jobs, tasks and attempts. docs/how-it-works.md draws the moves between them."""

from enum import StrEnum


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    HELD = "held"
    FAILED = "failed"
    CANCELLED = "cancelled"


class TaskState(StrEnum):
    WAITING = "waiting"  # For every other task of its job to succeed.
    READY = "ready"
    SENT = "sent"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    DEAD = "dead"
    DISCARDED = "discarded"
    CANCELLED = "cancelled"


class AttemptOutcome(StrEnum):
    SUCCEEDED = "succeeded"
    CONTINUED = "continued"
    HANDED_BACK = "handed back"
    FAILED = "failed"
    CANCELLED = "cancelled"


class RunState(StrEnum):
    """Of one slot of a schedule."""

    WAITING = "waiting"  # For its file.
    RUNNING = "running"
    PUBLISHED = "published"
    SUPERSEDED = "superseded"  # A later slot had already written its output's path.
    HELD = "held"
    FAILED = "failed"
    MISSED = "missed"
    CANCELLED = "cancelled"


class Lane(StrEnum):
    SCORING = "scoring"
    TRAINING = "training"


UNFINISHED_JOB = (JobState.QUEUED, JobState.RUNNING)
ASSIGNED_TASK = (TaskState.SENT, TaskState.RUNNING)
ACTIVE_TASK = (TaskState.READY, *ASSIGNED_TASK)
DELIVERED_RUN = (RunState.PUBLISHED, RunState.SUPERSEDED)
